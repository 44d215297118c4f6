#include "policy/dialect/scanner.h"

#include <ctype.h>
#include <strings.h>

static const struct lexis {
    const char *name_quotes;
    bool hash_comments;
    bool dashes_need_space;
    bool executable_comments;
} lexes[] = {
    [DIALECT_SQLITE] = {.name_quotes = "\"`["},
    [DIALECT_MYSQL] = {.name_quotes = "\"`",
                       .hash_comments = true,
                       .dashes_need_space = true,
                       .executable_comments = true},
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Longest first. */
static const char *const operators[] = {
    "->>", "<=>", "->", "::", "<=", ">=", "<>", "!=", "==", "||", "&&", "<<", ">>", ":=",
};

static unsigned char byte_at(struct slice text, size_t at)
{
    return at < text.size ? (unsigned char)text.data[at] : 0;
}

static bool is_word_byte(unsigned char byte)
{
    return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

static size_t skip_digits(struct slice text, size_t at)
{
    while (isdigit(byte_at(text, at)))
        at++;
    return at;
}

static size_t skip_word(struct slice text, size_t at)
{
    while (is_word_byte(byte_at(text, at)))
        at++;
    return at;
}

static bool starts_line_comment(const struct lexis *lexis, struct slice text)
{
    unsigned char third = byte_at(text, 2);

    if (byte_at(text, 0) == '#')
        return lexis->hash_comments;
    return slice_starts(text, "--") &&
           (!lexis->dashes_need_space || third == ' ' || iscntrl(third));
}

static bool starts_executable(const struct lexis *lexis, struct slice text)
{
    return lexis->executable_comments &&
           (slice_starts(text, "/*!") || slice_starts_folded(text, "/*M!"));
}

/* 0 if it never ends. Neither dialect nests them. */
static size_t block_comment_size(struct slice text)
{
    for (size_t at = 3; at < text.size; at++) {
        if (text.data[at] == '/' && text.data[at - 1] == '*')
            return at + 1;
    }
    return 0;
}

/* The size of the comment at the start of `text`, or 0 if none there can be skipped. */
static size_t comment_size(const struct lexis *lexis, struct slice text)
{
    if (starts_line_comment(lexis, text)) {
        const char *end = memchr(text.data, '\n', text.size);
        return end ? (size_t)(end - text.data) : text.size;
    }
    if (slice_starts(text, "/*") && !starts_executable(lexis, text))
        return block_comment_size(text);
    return slice_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

static void skip_gap(struct scanner *scanner, struct lexeme *lexeme)
{
    lexeme->gap = scanner->rest;
    for (size_t size = 1; size;) {
        while (isspace(byte_at(scanner->rest, 0)))
            scanner->rest = slice_after(scanner->rest, 1);
        size = comment_size(&lexes[scanner->dialect], scanner->rest);
        lexeme->commented |= size > 0;
        scanner->rest = slice_after(scanner->rest, size);
    }
    lexeme->gap.size -= scanner->rest.size;
}

static struct lexeme measured(enum lexeme_kind kind, struct slice text, size_t size)
{
    return (struct lexeme){kind, {text.data, size}};
}

static struct lexeme scan_quoted(enum lexeme_kind kind, struct slice text)
{
    size_t open = kind == LEXEME_ESCAPED ? 1 : 0;
    int close = text.data[open] == '[' ? ']' : text.data[open];

    for (size_t at = open + 1; at < text.size; at++) {
        bool doubled = text.data[at] == close && close != ']' && byte_at(text, at + 1) == close;
        if (doubled || (kind == LEXEME_ESCAPED && text.data[at] == '\\'))
            at++;
        else if (text.data[at] == close)
            return measured(kind, text, at + 1);
    }
    return measured(LEXEME_UNTERMINATED, text, text.size);
}

/* Letters that follow start a word of their own, because MySQL reads 1.0INTO that way. */
static struct lexeme scan_number(struct slice text)
{
    size_t end = skip_digits(text, 0);

    if (slice_starts_folded(text, "0x") && isxdigit(byte_at(text, 2)))
        return measured(LEXEME_NUMBER, text, skip_word(text, 0));
    if (byte_at(text, end) == '.')
        end = skip_digits(text, end + 1);
    if (tolower(byte_at(text, end)) == 'e') {
        unsigned char sign = byte_at(text, end + 1);
        size_t digits = end + (sign == '+' || sign == '-' ? 2 : 1);
        if (isdigit(byte_at(text, digits)))
            end = skip_digits(text, digits);
    }
    return measured(LEXEME_NUMBER, text, end);
}

static struct lexeme scan_word(struct slice text)
{
    size_t end = skip_word(text, 0);
    bool parameter = text.data[0] == '$' && end > 1 && skip_digits(text, 1) == end;

    if (end == 1 && tolower(byte_at(text, 0)) == 'e' && byte_at(text, 1) == '\'')
        return scan_quoted(LEXEME_ESCAPED, text);
    return measured(parameter ? LEXEME_PARAMETER : LEXEME_WORD, text, end);
}

static struct lexeme scan_symbol(const struct lexis *lexis, struct slice text)
{
    if (slice_starts(text, "/*")) {
        /* skip_gap() has taken every other comment. */
        bool executable = starts_executable(lexis, text);
        return measured(executable ? LEXEME_EXECUTABLE : LEXEME_UNTERMINATED, text, text.size);
    }
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (text.data[0] == operators[i][0] && slice_starts(text, operators[i]))
            return measured(LEXEME_SYMBOL, text, strlen(operators[i]));
    }
    return measured(LEXEME_SYMBOL, text, 1);
}

static struct lexeme scan(const struct lexis *lexis, struct slice text)
{
    unsigned char first = byte_at(text, 0);

    if (text.size == 0)
        return measured(LEXEME_END, text, 0);
    if (first == '\'')
        return scan_quoted(LEXEME_STRING, text);
    if (first && strchr(lexis->name_quotes, first))
        return scan_quoted(LEXEME_QUOTED, text);
    if (isdigit(first) || (first == '.' && isdigit(byte_at(text, 1))))
        return scan_number(text);
    return is_word_byte(first) ? scan_word(text) : scan_symbol(lexis, text);
}

struct scanner scanner_on(enum dialect dialect, struct slice text)
{
    struct scanner scanner = {.dialect = dialect, .rest = text};

    scanner_take(&scanner);
    return scanner;
}

struct lexeme scanner_take(struct scanner *scanner)
{
    struct lexeme taken = scanner->current;
    struct lexeme before = {0};

    skip_gap(scanner, &before);
    scanner->current = scan(&lexes[scanner->dialect], scanner->rest);
    scanner->current.gap = before.gap;
    scanner->current.commented = before.commented;
    scanner->rest = slice_after(scanner->rest, scanner->current.text.size);
    return taken;
}

/* Takes the first item off a list whose items have one space between them. */
static struct slice take_item(const char **list)
{
    struct slice item = {*list, strcspn(*list, " ")};

    *list += item.size + (item.data[item.size] ? 1 : 0);
    return item;
}

static bool is_bare(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_WORD || lexeme->kind == LEXEME_SYMBOL;
}

bool scanner_accept(struct scanner *scanner, const char *phrase)
{
    struct scanner ahead = *scanner;

    while (*phrase) {
        if (!is_bare(&ahead.current) || !name_equal(ahead.current.text, take_item(&phrase)))
            return false;
        scanner_take(&ahead);
    }
    *scanner = ahead;
    return true;
}

bool lexeme_is(const struct lexeme *lexeme, const char *text)
{
    return is_bare(lexeme) && slice_is_folded(lexeme->text, text);
}

bool lexeme_among(const struct lexeme *lexeme, const char *list)
{
    return is_bare(lexeme) && name_among(lexeme->text, list);
}

struct slice lexeme_name(const struct lexeme *lexeme)
{
    if (lexeme->kind != LEXEME_QUOTED && lexeme->kind != LEXEME_STRING)
        return lexeme->text;
    return (struct slice){lexeme->text.data + 1, lexeme->text.size - 2};
}

uint16_t lexeme_parameter(const struct lexeme *lexeme)
{
    unsigned number = 0;

    for (size_t at = 1; at < lexeme->text.size && number <= UINT16_MAX; at++)
        number = number * 10 + (unsigned)(lexeme->text.data[at] - '0');
    return number <= UINT16_MAX ? (uint16_t)number : 0;
}

bool name_among(struct slice name, const char *list)
{
    while (*list) {
        if (name_equal(name, take_item(&list)))
            return true;
    }
    return false;
}

bool name_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || strncasecmp(a.data, b.data, a.size) == 0);
}
