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

void guard_redact(struct buffer *out, struct slice text, enum dialect dialect)
{
    struct lexer lexer = lexer_start(text, dialect);
    bool unbalanced = is_unbalanced(lexer);
    struct token token = lexer_next(&lexer);

    while (token.kind != TOKEN_END) {
        const char *end = lexer.at;
        struct token next = lexer_next(&lexer);
        bool literal = is_literal(token, dialect);

        buffer_put(out, literal ? SLICE("?") : token.text);
        if (literal && token.kind != TOKEN_NUMBER && (unbalanced || may_go_on(token, next)))
            return;
        if (next.kind != TOKEN_END && next.text.data != end)
            buffer_put_u8(out, ' ');
        token = next;
    }
}
