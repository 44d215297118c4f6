#include "policy/rules/query.h"

#include "policy/dialect/scanner.h"
#include "policy/match/lookalike.h"

#include <ctype.h>

struct rewriter {
    struct scanner scanner;
    bool doubles_percent; /* "%%" is "%" everywhere, as it is to Python's drivers */
    struct buffer *out;
    struct strings *names;
};

static char at(struct slice text, size_t index)
{
    if (index >= text.size)
        return '\0';
    return text.data[index];
}

static bool starts_word(char c)
{
    return isalpha((unsigned char)c) || c == '_' || (c & 0x80);
}

static bool in_word(char c)
{
    return starts_word(c) || isdigit((unsigned char)c);
}

static size_t word_end(struct slice text, size_t from)
{
    while (in_word(at(text, from)))
        from++;
    return from;
}

static size_t percent_binding_size(struct slice text, struct slice *name)
{
    size_t end = 2;

    if (!slice_starts(text, "%(") || !starts_word(at(text, end)))
        return 0;
    while (in_word(at(text, end)) || at(text, end) == '.' || at(text, end) == '-')
        end++;
    *name = (struct slice){text.data + 2, end - 2};
    return slice_starts(slice_after(text, end), ")s") ? end + 2 : 0;
}

static size_t binding_size(struct slice text, enum dialect dialect, struct slice *name)
{
    if (dialect != DIALECT_SQLITE || at(text, 0) != ':' || !starts_word(at(text, 1)))
        return percent_binding_size(text, name);
    *name = (struct slice){text.data + 1, word_end(text, 1) - 1};
    return name->size + 1;
}

static void put_text(struct rewriter *rewriter, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        buffer_put_u8(rewriter->out, (uint8_t)text.data[i]);
        i += rewriter->doubles_percent && slice_starts(slice_after(text, i), "%%");
    }
}

static bool put_parameter(struct rewriter *rewriter, struct slice name, struct slice after,
                          struct error *error)
{
    struct strings *names = rewriter->names;
    struct slice before = buffer_slice(rewriter->out);
    size_t index = 0;

    while (index < names->count && !slice_is(name, names->items[index]))
        index++;
    if (index == names->count && !strings_add(names, name))
        return error_no_memory(error);
    buffer_printf(rewriter->out, "%s$%zu%s", in_word(at(before, before.size - 1)) ? " " : "",
                  index + 1, in_word(at(after, 0)) ? " " : "");
    return true;
}

/* Such a query would run, find nothing, and so satisfy `expect: absent` for any value. */
static bool quotes_binding(const struct lexeme *lexeme)
{
    struct slice token = lexeme->text;
    struct slice name;

    if (!lexeme_is_string(lexeme) && lexeme->kind != LEXEME_QUOTED)
        return false;
    if (lexeme->kind == LEXEME_STRING &&
        lookalike_is_binding_name(lookalike_whole(lexeme_name(lexeme))))
        return true;
    for (size_t i = 0; i < token.size; i++) {
        if (slice_starts(slice_after(token, i), "%%"))
            i++;
        else if (percent_binding_size(slice_after(token, i), &name))
            return true;
    }
    return false;
}

/* A placeholder in another style, or one that is mistyped. */
static bool is_foreign_placeholder(struct slice text, enum dialect dialect)
{
    if (slice_starts(text, "%("))
        return starts_word(at(text, 2));
    if (slice_starts(text, "%s"))
        return !in_word(at(text, 2));
    if (at(text, 0) == '$')
        return isdigit((unsigned char)at(text, 1));
    /* To MySQL it is a variable, and so NULL. */
    if (at(text, 0) == '@' && dialect == DIALECT_MYSQL)
        return slice_is((struct slice){text.data, word_end(text, 1)}, "@value") ||
               slice_starts(text, "@ctx.") || slice_starts(text, "@arg.");
    return slice_starts(text, "{value}") || (at(text, 0) == '?' && dialect != DIALECT_POSTGRES) ||
           (slice_starts(text, ":value") && dialect == DIALECT_MYSQL);
}

static bool rewrite_lexeme(struct rewriter *rewriter, struct error *error)
{
    struct scanner *scanner = &rewriter->scanner;
    struct lexeme lexeme = scanner->current;
    struct slice rest = {lexeme.text.data, (size_t)(scanner->end - lexeme.text.data)};
    struct slice name;
    size_t size = binding_size(rest, scanner->dialect, &name);

    put_text(rewriter, lexeme.gap);
    if (size) { /* a binding is not SQL, so the scan starts afresh behind it */
        *scanner = scanner_on(scanner->dialect, slice_after(rest, size));
        return put_parameter(rewriter, name, slice_after(rest, size), error);
    }
    if (quotes_binding(&lexeme)) {
        error_set(error, SQLSTATE_SYNTAX, "query has a binding inside quotes");
        return error_hint(error, "Write it bare, as in id = %%(value)s.");
    }
    if (is_foreign_placeholder(rest, scanner->dialect)) {
        error_set(error, SQLSTATE_SYNTAX, "query has a placeholder that is not a binding");
        return error_hint(error, "Write %%(name)s for a binding, and %%%% for a percent sign.");
    }
    scanner_advance(scanner);
    if (slice_starts(rest, "%%"))
        lexeme.text.size += scanner_take(scanner).text.size;
    put_text(rewriter, lexeme.text);
    return true;
}

bool query_rewrite(struct slice query, enum dialect dialect, struct buffer *out,
                   struct strings *names, struct error *error)
{
    struct rewriter rewriter = {
        .scanner = scanner_on(dialect, query),
        .doubles_percent = dialect != DIALECT_SQLITE || memmem(query.data, query.size, "%(", 2),
        .out = out,
        .names = names,
    };

    while (rewriter.scanner.current.kind != LEXEME_END)
        if (!rewrite_lexeme(&rewriter, error))
            return false;
    put_text(&rewriter, rewriter.scanner.current.gap);
    return !out->failed || error_no_memory(error);
}
