/* Statements as the audit log shows them. */
#include "policy/dialect/scanner.h"
#include "policy/guard/guard.h"

static bool is_unterminated(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_UNTERMINATED || lexeme->kind == LEXEME_EXECUTABLE;
}

static bool is_quoted_value(const struct lexeme *lexeme, enum dialect dialect)
{
    /* People who write for SQLite and MySQL put strings in double quotes too. */
    if (lexeme->kind == LEXEME_QUOTED)
        return *lexeme->text.data == '"' && dialect_is_foreign(dialect);
    return lexeme_is_string(lexeme) || is_unterminated(lexeme);
}

/* In 'O'Brien' and 'it\'s', the writer's string goes on where the scanner's has ended. */
static bool may_go_on(const struct lexeme *literal, const struct lexeme *next)
{
    if (next->kind == LEXEME_END)
        return false;
    return literal->text.data[literal->text.size - 2] == '\\' ||
           (next->gap.size == 0 && next->kind != LEXEME_SYMBOL);
}

/* A quote that is never closed shows that an earlier one was missed, but not which. */
static bool is_unbalanced(struct scanner scanner)
{
    while (scanner.current.kind != LEXEME_END && !is_unterminated(&scanner.current))
        scanner_advance(&scanner);
    return scanner.current.kind != LEXEME_END;
}

static size_t count_pairs(const char *at, const char *end, const char pair[2])
{
    size_t count = 0;

    for (; (at = memmem(at, (size_t)(end - at), pair, 2)); at += 2)
        count++;
    return count;
}

/* The writer may mean PostgreSQL's nested comment or dollar quote, where the dialect has none. */
static bool may_be_hidden(const struct scanner *scanner, const struct lexeme *lexeme)
{
    const char *gap = lexeme->gap.data;
    const char *start = lexeme->text.data;

    if (!dialect_is_foreign(scanner->dialect))
        return false;
    if (*start == '$' && memchr(start + 1, '$', lexeme->text.size - 1))
        return true;
    return lexeme->commented && count_pairs(gap, start, "/*") > count_pairs(gap, start, "*/") &&
           memmem(start, (size_t)(scanner->end - start), "*/", 2);
}

/* Where a lexeme stands. In a SET, even a bare word is a value. */
enum place {
    PLACE_BETWEEN, /* a semicolon, or before the first lexeme */
    PLACE_ELSEWHERE,
    PLACE_SET,
    PLACE_DOT,
    PLACE_DOTTED_NAME,
    PLACE_ASSIGNMENT,
    PLACE_VALUE,
};

static enum place place_after(enum place last, const struct lexeme *lexeme)
{
    if (lexeme_is(lexeme, ";"))
        return PLACE_BETWEEN;
    if (last == PLACE_BETWEEN)
        return lexeme_is(lexeme, "set") ? PLACE_SET : PLACE_ELSEWHERE;
    if (last == PLACE_ELSEWHERE)
        return PLACE_ELSEWHERE;
    if (last == PLACE_ASSIGNMENT || last == PLACE_VALUE)
        return PLACE_VALUE;
    if (last == PLACE_DOT)
        return PLACE_DOTTED_NAME;
    if (lexeme_among(lexeme, "= := to"))
        return PLACE_ASSIGNMENT;
    if (lexeme_is(lexeme, "."))
        return PLACE_DOT;
    return last == PLACE_DOTTED_NAME ? PLACE_VALUE : PLACE_SET;
}

/* Letters that cling to a number are part of the value, as in 7f3a. */
static struct lexeme take_whole(struct scanner *scanner)
{
    struct lexeme lexeme = scanner_take(scanner);

    while (lexeme.kind == LEXEME_NUMBER && scanner->current.kind == LEXEME_WORD &&
           scanner->current.gap.size == 0 && !may_be_hidden(scanner, &scanner->current))
        scanner_advance(scanner);
    return lexeme;
}

void guard_redact(struct buffer *out, struct slice text, enum dialect dialect)
{
    struct scanner scanner = scanner_on(dialect, text);
    bool unbalanced = is_unbalanced(scanner);
    enum place last = PLACE_BETWEEN;

    for (bool first = true; scanner.current.kind != LEXEME_END; first = false) {
        struct lexeme lexeme = take_whole(&scanner);
        enum place place = place_after(last, &lexeme);
        bool quoted = is_quoted_value(&lexeme, dialect);
        bool doubtful = may_be_hidden(&scanner, &lexeme);
        bool secret = quoted || doubtful || lexeme.kind == LEXEME_NUMBER || place == PLACE_VALUE;

        if (place != PLACE_VALUE || last != PLACE_VALUE) {
            if (!first && lexeme.gap.size)
                buffer_put_u8(out, ' ');
            buffer_put(out, secret ? SLICE("?") : lexeme.text);
        }
        if (doubtful || (quoted && (unbalanced || may_go_on(&lexeme, &scanner.current))))
            return;
        last = place;
    }
}
