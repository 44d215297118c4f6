#include "policy/guard/lexer.h"

#include "policy/guard/names.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80);
}

static bool is_alphanumeric(char c)
{
    return is_letter(c) || is_digit(c);
}

static bool continues_word(char c)
{
    return is_alphanumeric(c) || c == '$';
}

static bool continues_number(char c)
{
    return is_alphanumeric(c) || c == '.';
}

static bool continues_line(char c)
{
    return c != '\n' && c != '\r';
}

/* To a server that does not skip a vertical tab, it is a syntax error. */
static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f' || c == '\v';
}

static bool is_operator(char c)
{
    return c && strchr("~!@#^&|`?+-*/%<>=", c);
}

static const char *span(const struct lexer *lexer, const char *at, bool (*accepts)(char))
{
    while (at < lexer->end && accepts(*at))
        at++;
    return at;
}

static char peek(const struct lexer *lexer, size_t ahead)
{
    if ((size_t)(lexer->end - lexer->at) <= ahead)
        return '\0';
    return lexer->at[ahead];
}

static bool looks_at(const struct lexer *lexer, const char pair[2])
{
    return peek(lexer, 0) == pair[0] && peek(lexer, 1) == pair[1];
}

static bool is_postgres(const struct lexer *lexer)
{
    return lexer->dialect == DIALECT_POSTGRES || lexer->dialect == DIALECT_NONE;
}

static void count_in_run(struct lexer *lexer)
{
    if (lexer->at >= lexer->run_end) {
        lexer->run_end = span(lexer, lexer->at, is_operator);
        lexer->run = 0;
    }
    if (++lexer->run > lexer->longest_run)
        lexer->longest_run = lexer->run;
}

static bool at_line_comment(const struct lexer *lexer)
{
    if (lexer->dialect != DIALECT_MYSQL)
        return looks_at(lexer, "--");
    return peek(lexer, 0) == '#' || (looks_at(lexer, "--") && (unsigned char)peek(lexer, 2) <= ' ');
}

static void skip_line(struct lexer *lexer)
{
    do
        lexer->at = span(lexer, lexer->at + 1, continues_line);
    while (!is_postgres(lexer) && peek(lexer, 0) == '\r');
}

/* Skips white space and line comments, and says whether a line ended among them. */
static bool skip_blanks(struct lexer *lexer)
{
    bool new_line = false;

    for (;;) {
        if (is_space(peek(lexer, 0)))
            new_line |= !continues_line(*lexer->at++);
        else if (at_line_comment(lexer))
            skip_line(lexer);
        else
            return new_line;
    }
}

static bool skip_block_comment(struct lexer *lexer)
{
    size_t depth = 0;

    while (lexer->at < lexer->end) {
        if (looks_at(lexer, "/*") && (depth == 0 || is_postgres(lexer))) {
            count_in_run(lexer);
            lexer->at += 2;
            depth++;
        } else if (looks_at(lexer, "*/")) {
            lexer->at += 2;
            if (--depth == 0)
                return true;
        } else {
            lexer->at++;
        }
    }
    return false;
}

/* From an opening quote to just past the closing one. */
static bool skip_quoted(struct lexer *lexer, char quote, bool escapes)
{
    for (lexer->at++; lexer->at < lexer->end;) {
        char c = *lexer->at++;

        if (c == quote && peek(lexer, 0) != quote)
            return true;
        if ((c == quote || (escapes && c == '\\')) && lexer->at < lexer->end)
            lexer->at++;
    }
    return false;
}

/* A string goes on, with the same escapes, where another follows it on a later line. */
static enum token_kind read_string(struct lexer *lexer, bool escapes)
{
    while (skip_quoted(lexer, '\'', escapes)) {
        const char *closed = lexer->at;

        if (!skip_blanks(lexer) || peek(lexer, 0) != '\'') {
            lexer->at = closed;
            return TOKEN_STRING;
        }
    }
    return TOKEN_UNCLOSED;
}

static enum token_kind read_dollar(struct lexer *lexer)
{
    const char *start = lexer->at;
    const char *tag_end = span(lexer, start + 1, is_alphanumeric);

    if (is_digit(peek(lexer, 1))) {
        lexer->at = tag_end;
        return TOKEN_PARAMETER;
    }
    if (tag_end == lexer->end || *tag_end != '$') {
        lexer->at++;
        return TOKEN_SYMBOL;
    }

    size_t size = (size_t)(tag_end + 1 - start);
    for (const char *at = tag_end + 1; (size_t)(lexer->end - at) >= size; at++)
        if (*at == '$' && at[size - 1] == '$' && memcmp(at, start, size) == 0) {
            lexer->at = at + size;
            return TOKEN_STRING;
        }
    lexer->at = lexer->end;
    return TOKEN_UNCLOSED;
}

/* The character that closes an identifier which opens with this one, or NUL. */
static char closing_quote(const struct lexer *lexer, char c)
{
    if (c == '"' || (c == '`' && !is_postgres(lexer)))
        return c;
    return c == '[' && lexer->dialect == DIALECT_SQLITE ? ']' : '\0';
}

static enum token_kind read_token(struct lexer *lexer)
{
    char c = *lexer->at;
    char quote = closing_quote(lexer, c);

    if (looks_at(lexer, "E'") || looks_at(lexer, "e'")) {
        lexer->at++;
        return read_string(lexer, true);
    }
    if (is_letter(c)) {
        lexer->at = span(lexer, lexer->at, continues_word);
        return TOKEN_WORD;
    }
    if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1)))) {
        lexer->at = span(lexer, lexer->at, continues_number);
        return TOKEN_NUMBER;
    }
    if (c == '\'')
        return read_string(lexer, false);
    if (c == '$')
        return read_dollar(lexer);
    if (quote)
        return skip_quoted(lexer, quote, false) ? TOKEN_QUOTED : TOKEN_UNCLOSED;
    if (is_operator(c))
        count_in_run(lexer);
    lexer->at++;
    return TOKEN_SYMBOL;
}

struct lexer lexer_start(struct slice text, enum dialect dialect)
{
    const char *at = text.data ? text.data : "";

    return (struct lexer){.at = at, .end = at + text.size, .dialect = dialect, .run_end = at};
}

struct token lexer_next(struct lexer *lexer)
{
    enum token_kind kind = TOKEN_UNCLOSED;
    const char *start;

    do {
        skip_blanks(lexer);
        start = lexer->at;
        if (!looks_at(lexer, "/*")) {
            kind = start < lexer->end ? read_token(lexer) : TOKEN_END;
            break;
        }
    } while (skip_block_comment(lexer));
    return (struct token){kind, {start, (size_t)(lexer->at - start)}};
}

bool lexer_split(struct slice *rest, struct slice *text)
{
    struct lexer lexer = lexer_start(*rest, DIALECT_POSTGRES);
    const char *start = lexer.at;
    struct token token = lexer_next(&lexer);

    for (; token_is(token, ";"); token = lexer_next(&lexer))
        start = lexer.at;
    if (token.kind == TOKEN_END)
        return false;
    while (token.kind != TOKEN_END && !token_is(token, ";"))
        token = lexer_next(&lexer);
    *text = (struct slice){start, (size_t)(token.text.data - start)};
    *rest = (struct slice){lexer.at, (size_t)(lexer.end - lexer.at)};
    return true;
}

bool token_is(struct token token, const char *text)
{
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) &&
           slice_is_folded(token.text, text);
}

bool token_among(struct token token, const char *list)
{
    char word[NAME_BYTES + 1];

    if (token.kind != TOKEN_WORD)
        return false;
    token_name(token, word);
    return names_have(list, word);
}

void token_name(struct token token, char name[NAME_BYTES + 1])
{
    bool quoted = token.kind == TOKEN_QUOTED;
    const char *at = token.text.data + quoted;
    const char *end = token.text.data + token.text.size - quoted;
    size_t size = 0;

    for (; at < end && size < NAME_BYTES; at += 1 + (*at == '"'))
        name[size++] = (char)(!quoted && *at >= 'A' && *at <= 'Z' ? *at + ('a' - 'A') : *at);
    /* A name is cut between characters. */
    for (; at < end && (*at & 0xc0) == 0x80 && size > 0; at--)
        size--;
    name[size] = '\0';
}
