#include "policy/guard/guard.h"
#include "policy/guard/lexer.h"

static bool is_literal(struct token token, enum dialect dialect)
{
    /* People who write for SQLite and MySQL put strings in double quotes too. */
    if (token.kind == TOKEN_QUOTED)
        return *token.text.data == '"' && (dialect == DIALECT_SQLITE || dialect == DIALECT_MYSQL);
    return token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER || token.kind == TOKEN_UNCLOSED;
}

/* In 'O'Brien' and 'it\'s', the writer's string goes on where the lexer's has ended. */
static bool may_go_on(struct token literal, struct token next)
{
    const char *end = literal.text.data + literal.text.size;

    if (next.kind == TOKEN_END)
        return false;
    return end[-2] == '\\' || (next.text.data == end && next.kind != TOKEN_SYMBOL);
}

/* A quote that is never closed shows that an earlier one was missed, but not which. */
static bool is_unbalanced(struct lexer lexer)
{
    struct token token;

    do
        token = lexer_next(&lexer);
    while (token.kind != TOKEN_END && token.kind != TOKEN_UNCLOSED);
    return token.kind == TOKEN_UNCLOSED;
}

static size_t count_pairs(const char *at, const char *end, const char pair[2])
{
    size_t count = 0;

    for (; (at = memmem(at, (size_t)(end - at), pair, 2)); at += 2)
        count++;
    return count;
}

/* Where comments do not nest, the writer's may go on after the lexer's, which began at `gap`. */
static bool may_be_comment(const struct lexer *lexer, const char *gap, struct token token)
{
    const char *start = token.text.data;

    return (lexer->dialect == DIALECT_SQLITE || lexer->dialect == DIALECT_MYSQL) &&
           count_pairs(gap, start, "/*") > count_pairs(gap, start, "*/") &&
           count_pairs(start, lexer->end, "*/") > 0;
}

/* Where a token stands. In a SET, even a bare word is a value. */
enum place {
    PLACE_BETWEEN, /* a semicolon, or before the first token */
    PLACE_ELSEWHERE,
    PLACE_SET,
    PLACE_DOT,
    PLACE_DOTTED_NAME,
    PLACE_ASSIGNMENT,
    PLACE_VALUE,
};

static enum place place_after(enum place last, struct token token)
{
    if (token_is(token, ";"))
        return PLACE_BETWEEN;
    if (last == PLACE_BETWEEN)
        return token_is(token, "set") ? PLACE_SET : PLACE_ELSEWHERE;
    if (last == PLACE_ELSEWHERE)
        return PLACE_ELSEWHERE;
    if (last == PLACE_ASSIGNMENT || last == PLACE_VALUE)
        return PLACE_VALUE;
    if (last == PLACE_DOT)
        return PLACE_DOTTED_NAME;
    if (token_is(token, "=") || token_is(token, "to"))
        return PLACE_ASSIGNMENT;
    if (token_is(token, "."))
        return PLACE_DOT;
    return last == PLACE_DOTTED_NAME ? PLACE_VALUE : PLACE_SET;
}

void guard_redact(struct buffer *out, struct slice text, enum dialect dialect)
{
    struct lexer lexer = lexer_start(text, dialect);
    bool unbalanced = is_unbalanced(lexer);
    const char *start = lexer.at;
    const char *gap = start;
    enum place last = PLACE_BETWEEN;

    for (struct token token = lexer_next(&lexer); token.kind != TOKEN_END;) {
        enum place place = place_after(last, token);
        bool literal = is_literal(token, dialect);
        bool doubtful = may_be_comment(&lexer, gap, token);

        if (place != PLACE_VALUE || last != PLACE_VALUE) {
            if (gap != start && gap != token.text.data)
                buffer_put_u8(out, ' ');
            buffer_put(out, literal || doubtful || place == PLACE_VALUE ? SLICE("?") : token.text);
        }
        gap = lexer.at;
        struct token next = lexer_next(&lexer);
        if (doubtful ||
            (literal && token.kind != TOKEN_NUMBER && (unbalanced || may_go_on(token, next))))
            return;
        last = place;
        token = next;
    }
}
