#include "policy/guard/guard.h"
#include "policy/guard/lexer.h"

static bool is_literal(struct lexeme lexeme, enum dialect dialect)
{
    /* People who write for SQLite and MySQL put strings in double quotes too. */
    if (lexeme.kind == LEXEME_QUOTED)
        return *lexeme.text.data == '"' && (dialect == DIALECT_SQLITE || dialect == DIALECT_MYSQL);
    return lexeme.kind == LEXEME_STRING || lexeme.kind == LEXEME_NUMBER ||
           lexeme.kind == LEXEME_UNCLOSED;
}

/* In 'O'Brien' and 'it\'s', the writer's string goes on where the lexer's has ended. */
static bool may_go_on(struct lexeme literal, struct lexeme next)
{
    const char *end = literal.text.data + literal.text.size;

    if (next.kind == LEXEME_END)
        return false;
    return end[-2] == '\\' || (next.text.data == end && next.kind != LEXEME_SYMBOL);
}

/* A quote that is never closed shows that an earlier one was missed, but not which. */
static bool is_unbalanced(struct lexer lexer)
{
    struct lexeme lexeme;

    do
        lexeme = lexer_next(&lexer);
    while (lexeme.kind != LEXEME_END && lexeme.kind != LEXEME_UNCLOSED);
    return lexeme.kind == LEXEME_UNCLOSED;
}

void guard_redact(struct buffer *out, struct slice text, enum dialect dialect)
{
    struct lexer lexer = lexer_start(text, dialect);
    bool unbalanced = is_unbalanced(lexer);
    struct lexeme lexeme = lexer_next(&lexer);

    while (lexeme.kind != LEXEME_END) {
        const char *end = lexer.at;
        struct lexeme next = lexer_next(&lexer);
        bool literal = is_literal(lexeme, dialect);

        buffer_put(out, literal ? SLICE("?") : lexeme.text);
        if (literal && lexeme.kind != LEXEME_NUMBER && (unbalanced || may_go_on(lexeme, next)))
            return;
        if (next.kind != LEXEME_END && next.text.data != end)
            buffer_put_u8(out, ' ');
        lexeme = next;
    }
}
