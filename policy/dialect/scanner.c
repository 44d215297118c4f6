#include "policy/dialect/scanner.h"

#include "policy/document/text.h"

#include <ctype.h>

/* What SQLite and MySQL read as one symbol, longest first. */
static const char *const operators[] = {
    "->>", "<=>", "->", "::", "<=", ">=", "<>", "!=", "==", "||", "&&", "<<", ">>", ":=",
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80);
}

static inline bool is_alphanumeric(char c)
{
    return is_letter(c) || is_digit(c);
}

static inline bool continues_word(char c)
{
    return is_alphanumeric(c) || c == '$';
}

static inline bool continues_number(char c)
{
    return is_alphanumeric(c) || c == '.';
}

/* To a server that does not skip a vertical tab, it is a syntax error. */
static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_operator(char c)
{
    return c && strchr("~!@#^&|`?+-*/%<>=", c);
}

static inline const char *span(const struct scanner *scanner, const char *at, bool (*accepts)(char))
{
    while (at < scanner->end && accepts(*at))
        at++;
    return at;
}

static struct slice rest_of(const struct scanner *scanner)
{
    return (struct slice){scanner->at, (size_t)(scanner->end - scanner->at)};
}

static char peek(const struct scanner *scanner, size_t ahead)
{
    if (rest_of(scanner).size <= ahead)
        return '\0';
    return scanner->at[ahead];
}

static bool looks_at(const struct scanner *scanner, const char pair[2])
{
    return peek(scanner, 0) == pair[0] && peek(scanner, 1) == pair[1];
}

static bool is_postgres(const struct scanner *scanner)
{
    return !dialect_is_foreign(scanner->dialect);
}

static void count_in_run(struct scanner *scanner)
{
    if (scanner->at >= scanner->run_end) {
        scanner->run_end = span(scanner, scanner->at, is_operator);
        scanner->run = 0;
    }
    if (++scanner->run > scanner->longest_run)
        scanner->longest_run = scanner->run;
}

static bool ends_line(const struct scanner *scanner, char c)
{
    return c == '\n' || (c == '\r' && is_postgres(scanner));
}

static bool skip_line_comment(struct scanner *scanner)
{
    bool opens = looks_at(scanner, "--");

    if (scanner->dialect == DIALECT_MYSQL) {
        unsigned char third = (unsigned char)peek(scanner, 2);
        opens = peek(scanner, 0) == '#' || (opens && (third == ' ' || iscntrl(third)));
    }
    while (opens && scanner->at < scanner->end && !ends_line(scanner, *scanner->at))
        scanner->at++;
    return opens;
}

static bool at_executable(const struct scanner *scanner)
{
    return scanner->dialect == DIALECT_MYSQL &&
           (slice_starts(rest_of(scanner), "/*!") || slice_starts_folded(rest_of(scanner), "/*M!"));
}

/* One that never ends, or that MySQL would run, is left to be read as a lexeme. */
static bool skip_block_comment(struct scanner *scanner)
{
    const char *start = scanner->at;
    size_t depth = 0;

    if (!looks_at(scanner, "/*") || at_executable(scanner))
        return false;
    while (scanner->at < scanner->end) {
        if (looks_at(scanner, "/*") && (depth == 0 || is_postgres(scanner))) {
            count_in_run(scanner);
            scanner->at += 2;
            depth++;
        } else if (looks_at(scanner, "*/")) {
            scanner->at += 2;
            if (--depth == 0)
                return true;
        } else {
            scanner->at++;
        }
    }
    scanner->at = start;
    return false;
}

static bool skip_byte_order_mark(struct scanner *scanner)
{
    if (is_postgres(scanner) || !slice_starts(rest_of(scanner), BYTE_ORDER_MARK))
        return false;
    scanner->at += strlen(BYTE_ORDER_MARK);
    return true;
}

/* Skips what is neither white space nor a lexeme. */
static bool skip_comment(struct scanner *scanner)
{
    char c = peek(scanner, 0);

    if (c == '-' || c == '#')
        return skip_line_comment(scanner);
    if (c == '/')
        return skip_block_comment(scanner);
    return c == BYTE_ORDER_MARK[0] && skip_byte_order_mark(scanner);
}

/* From an opening quote to just past the closing one. */
static bool skip_quoted(struct scanner *scanner, char quote, bool escapes)
{
    for (scanner->at++; scanner->at < scanner->end;) {
        char c = *scanner->at++;

        if (c == quote && (quote == ']' || peek(scanner, 0) != quote))
            return true;
        if ((c == quote || (escapes && c == '\\')) && scanner->at < scanner->end)
            scanner->at++;
    }
    return false;
}

/* In PostgreSQL a string goes on, with the same escapes, where another follows on a later line. */
static bool skip_to_continuation(struct scanner *scanner)
{
    const char *closed = scanner->at;
    bool new_line = false;

    do {
        while (is_space(peek(scanner, 0)))
            new_line |= ends_line(scanner, *scanner->at++);
    } while (skip_line_comment(scanner));
    if (new_line && peek(scanner, 0) == '\'')
        return true;
    scanner->at = closed;
    return false;
}

static enum lexeme_kind read_string(struct scanner *scanner, enum lexeme_kind kind)
{
    do {
        if (!skip_quoted(scanner, '\'', kind == LEXEME_ESCAPED))
            return LEXEME_UNTERMINATED;
    } while (is_postgres(scanner) && skip_to_continuation(scanner));
    return kind;
}

static enum lexeme_kind read_postgres_dollar(struct scanner *scanner)
{
    const char *start = scanner->at;
    const char *tag_end = span(scanner, start + 1, is_alphanumeric);

    if (is_digit(peek(scanner, 1))) {
        scanner->at = tag_end;
        return LEXEME_PARAMETER;
    }
    if (tag_end == scanner->end || *tag_end != '$') {
        scanner->at++;
        return LEXEME_SYMBOL;
    }

    size_t size = (size_t)(tag_end + 1 - start);
    const char *close = memmem(tag_end + 1, (size_t)(scanner->end - tag_end - 1), start, size);
    scanner->at = close ? close + size : scanner->end;
    return close ? LEXEME_DOLLARS : LEXEME_UNTERMINATED;
}

static enum lexeme_kind read_foreign_dollar(struct scanner *scanner)
{
    const char *digits_end = span(scanner, scanner->at + 1, is_digit);
    bool numbered = digits_end > scanner->at + 1;

    scanner->at = span(scanner, digits_end, continues_word);
    return numbered && scanner->at == digits_end ? LEXEME_PARAMETER : LEXEME_WORD;
}

/* Letters that follow start a word of their own, because MySQL reads 1.0INTO that way. */
static void skip_foreign_number(struct scanner *scanner)
{
    if ((looks_at(scanner, "0x") || looks_at(scanner, "0X")) &&
        isxdigit((unsigned char)peek(scanner, 2))) {
        scanner->at = span(scanner, scanner->at, continues_word);
        return;
    }
    scanner->at = span(scanner, scanner->at, is_digit);
    if (peek(scanner, 0) == '.')
        scanner->at = span(scanner, scanner->at + 1, is_digit);

    size_t digits = peek(scanner, 1) == '+' || peek(scanner, 1) == '-' ? 2 : 1;
    if ((peek(scanner, 0) == 'e' || peek(scanner, 0) == 'E') && is_digit(peek(scanner, digits)))
        scanner->at = span(scanner, scanner->at + digits, is_digit);
}

static enum lexeme_kind read_number(struct scanner *scanner)
{
    if (is_postgres(scanner))
        scanner->at = span(scanner, scanner->at, continues_number);
    else
        skip_foreign_number(scanner);
    return LEXEME_NUMBER;
}

static size_t foreign_symbol_size(const struct scanner *scanner)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (looks_at(scanner, operators[i]) && slice_starts(rest_of(scanner), operators[i]))
            return strlen(operators[i]);
    return 1;
}

static enum lexeme_kind read_symbol(struct scanner *scanner)
{
    if (looks_at(scanner, "/*")) {
        bool executable = at_executable(scanner);

        scanner->at = scanner->end;
        return executable ? LEXEME_EXECUTABLE : LEXEME_UNTERMINATED;
    }
    if (is_postgres(scanner) && is_operator(*scanner->at))
        count_in_run(scanner);
    scanner->at += is_postgres(scanner) ? 1 : foreign_symbol_size(scanner);
    return LEXEME_SYMBOL;
}

/* The character that closes an identifier which opens with this one, or NUL. */
static char closing_quote(const struct scanner *scanner, char c)
{
    if (c == '"' || (c == '`' && !is_postgres(scanner)))
        return c;
    return c == '[' && scanner->dialect == DIALECT_SQLITE ? ']' : '\0';
}

static enum lexeme_kind read_lexeme(struct scanner *scanner)
{
    char c = *scanner->at;

    if (c == ',' || c == '(' || c == ')') { /* the commonest symbols, which begin nothing longer */
        scanner->at++;
        return LEXEME_SYMBOL;
    }
    if (is_digit(c) || (c == '.' && is_digit(peek(scanner, 1))))
        return read_number(scanner);
    if ((c == 'E' || c == 'e') && peek(scanner, 1) == '\'') {
        scanner->at++;
        return read_string(scanner, LEXEME_ESCAPED);
    }
    if (is_letter(c)) {
        scanner->at = span(scanner, scanner->at, continues_word);
        return LEXEME_WORD;
    }
    if (c == '\'')
        return read_string(scanner, LEXEME_STRING);
    if (c == '$')
        return is_postgres(scanner) ? read_postgres_dollar(scanner) : read_foreign_dollar(scanner);

    char quote = closing_quote(scanner, c);
    if (quote)
        return skip_quoted(scanner, quote, false) ? LEXEME_QUOTED : LEXEME_UNTERMINATED;
    return read_symbol(scanner);
}

void scanner_advance(struct scanner *scanner)
{
    const char *gap = scanner->at;
    bool commented = false;

    for (;; commented = true) {
        scanner->at = span(scanner, scanner->at, is_space);
        if (!skip_comment(scanner))
            break;
    }
    const char *start = scanner->at;
    enum lexeme_kind kind = start < scanner->end ? read_lexeme(scanner) : LEXEME_END;

    scanner->current = (struct lexeme){
        kind, commented, {start, (size_t)(scanner->at - start)}, {gap, (size_t)(start - gap)}};
}

struct scanner scanner_on(enum dialect dialect, struct slice text)
{
    const char *at = text.data ? text.data : "";
    struct scanner scanner = {.dialect = dialect, .at = at, .end = at + text.size, .run_end = at};

    scanner_advance(&scanner);
    return scanner;
}

static bool leads(const struct scanner *scanner, const char *phrase)
{
    return lexeme_is_bare(&scanner->current) && name_leads(scanner->current.text, phrase);
}

bool scanner_accept(struct scanner *scanner, const char *phrase)
{
    if (!leads(scanner, phrase))
        return !*phrase;

    struct scanner ahead = *scanner;
    do {
        phrase += ahead.current.text.size;
        scanner_advance(&ahead);
    } while (*phrase && leads(&ahead, ++phrase));
    if (!*phrase)
        *scanner = ahead;
    return !*phrase;
}

bool scanner_sees(const struct scanner *scanner, const char *phrase)
{
    if (!leads(scanner, phrase))
        return !*phrase;

    struct scanner ahead = *scanner;
    return scanner_accept(&ahead, phrase);
}

bool scanner_split(enum dialect dialect, struct slice *rest, struct slice *text)
{
    struct scanner scanner = scanner_on(dialect, *rest);

    while (lexeme_is(&scanner.current, ";"))
        scanner_advance(&scanner);
    if (scanner.current.kind == LEXEME_END)
        return false;

    const char *start = scanner.current.gap.data;
    if (!memchr(start, ';', (size_t)(scanner.end - start)))
        scanner.at = scanner.end; /* there is nothing to look for */
    while (scanner.current.kind != LEXEME_END && !lexeme_is(&scanner.current, ";"))
        scanner_advance(&scanner);
    *text = (struct slice){start, (size_t)(scanner.current.text.data - start)};
    *rest = rest_of(&scanner);
    return true;
}
