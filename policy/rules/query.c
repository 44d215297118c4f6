#include "policy/rules/query.h"

#include "policy/match/lookalike.h"

#include <ctype.h>

struct rewriter {
    struct slice rest;
    enum dialect dialect;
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

/* The index after the next `mark`, or the end. */
static size_t past(struct slice text, size_t from, struct slice mark)
{
    struct slice rest = slice_after(text, from);
    const char *found = memmem(rest.data, rest.size, mark.data, mark.size);

    return found ? (size_t)(found - text.data) + mark.size : text.size;
}

static size_t nested_comment_size(struct slice text)
{
    size_t size = 2;

    for (size_t depth = 1; depth > 0 && size < text.size;) {
        bool opens = slice_starts(slice_after(text, size), "/*");
        bool closes = slice_starts(slice_after(text, size), "*/");
        depth = depth + opens - closes;
        size += opens || closes ? 2 : 1;
    }
    return size;
}

/* Each of these gives the size of such a token at the front of the text, or 0. */
static size_t comment_size(struct slice text, enum dialect dialect)
{
    bool mysql = dialect == DIALECT_MYSQL;

    if (slice_starts(text, "/*"))
        return dialect == DIALECT_POSTGRES ? nested_comment_size(text) : past(text, 2, SLICE("*/"));
    if ((slice_starts(text, "--") && (!mysql || isspace((unsigned char)at(text, 2)))) ||
        (mysql && at(text, 0) == '#'))
        return past(text, 1, SLICE("\n"));
    return 0;
}

static size_t escape_string_size(struct slice text)
{
    if (!slice_starts_folded(text, "e'"))
        return 0;
    for (size_t i = 2; i < text.size; i++) {
        if (text.data[i] == '\\' || slice_starts(slice_after(text, i), "''"))
            i++;
        else if (text.data[i] == '\'')
            return i + 1;
    }
    return text.size;
}

static size_t dollar_string_size(struct slice text)
{
    size_t end = starts_word(at(text, 1)) ? word_end(text, 1) : 1;

    if (at(text, 0) != '$' || at(text, end) != '$')
        return 0;
    return past(text, end + 1, (struct slice){text.data, end + 1});
}

/* A string or a quoted name. A doubled quote reads as two of them, to the same effect. */
static size_t quoted_size(struct slice text, enum dialect dialect)
{
    char first = at(text, 0);

    if (first == '\'' || first == '"' || (first == '`' && dialect != DIALECT_POSTGRES))
        return past(text, 1, (struct slice){text.data, 1});
    if (first == '[' && dialect == DIALECT_SQLITE)
        return past(text, 1, SLICE("]"));
    if (dialect != DIALECT_POSTGRES)
        return 0;
    return first == '$' ? dollar_string_size(text) : escape_string_size(text);
}

/* A word, a cast's two colons, a doubled percent sign, or else one byte. */
static size_t plain_size(struct slice text)
{
    size_t size = 1;

    if (slice_starts(text, "::") || slice_starts(text, "%%"))
        return 2;
    while (starts_word(at(text, 0)) && (in_word(at(text, size)) || at(text, size) == '$'))
        size++;
    return size;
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

static struct slice take(struct rewriter *rewriter, size_t size)
{
    struct slice token = {rewriter->rest.data, size};

    rewriter->rest = slice_after(rewriter->rest, size);
    return token;
}

static void put_text(struct rewriter *rewriter, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        buffer_put_u8(rewriter->out, (uint8_t)text.data[i]);
        i += rewriter->doubles_percent && slice_starts(slice_after(text, i), "%%");
    }
}

static bool put_parameter(struct rewriter *rewriter, struct slice name, struct error *error)
{
    struct strings *names = rewriter->names;
    struct slice before = buffer_slice(rewriter->out);
    size_t index = 0;

    while (index < names->count && !slice_is(name, names->items[index]))
        index++;
    if (index == names->count && !strings_add(names, name))
        return error_no_memory(error);
    buffer_printf(rewriter->out, "%s$%zu%s", in_word(at(before, before.size - 1)) ? " " : "",
                  index + 1, in_word(at(rewriter->rest, 0)) ? " " : "");
    return true;
}

/* Such a query would run, find nothing, and so satisfy `expect: absent` for any value. */
static bool quotes_binding(struct slice token)
{
    struct slice name;

    if (at(token, 0) == '\'' && token.size > 2 &&
        lookalike_is_binding_name(lookalike_whole((struct slice){token.data + 1, token.size - 2})))
        return true;
    for (size_t i = 0; i < token.size; i++) {
        if (slice_starts(slice_after(token, i), "%%"))
            i++;
        else if (percent_binding_size(slice_after(token, i), &name))
            return true;
    }
    return false;
}

static bool put_quoted(struct rewriter *rewriter, struct slice token, struct error *error)
{
    if (quotes_binding(token)) {
        error_set(error, SQLSTATE_SYNTAX, "query has a binding inside quotes");
        return error_hint(error, "Write it bare, as in id = %%(value)s.");
    }
    put_text(rewriter, token);
    return true;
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

static bool rewrite_token(struct rewriter *rewriter, struct error *error)
{
    struct slice text = rewriter->rest;
    struct slice name;
    size_t size = binding_size(text, rewriter->dialect, &name);

    if (size) {
        take(rewriter, size);
        return put_parameter(rewriter, name, error);
    }
    size = quoted_size(text, rewriter->dialect);
    if (size)
        return put_quoted(rewriter, take(rewriter, size), error);
    if (is_foreign_placeholder(text, rewriter->dialect)) {
        error_set(error, SQLSTATE_SYNTAX, "query has a placeholder that is not a binding");
        return error_hint(error, "Write %%(name)s for a binding, and %%%% for a percent sign.");
    }
    size = comment_size(text, rewriter->dialect);
    put_text(rewriter, take(rewriter, size ? size : plain_size(text)));
    return true;
}

bool query_rewrite(struct slice query, enum dialect dialect, struct buffer *out,
                   struct strings *names, struct error *error)
{
    struct rewriter rewriter = {
        .rest = query,
        .dialect = dialect,
        .doubles_percent = dialect != DIALECT_SQLITE || memmem(query.data, query.size, "%(", 2),
        .out = out,
        .names = names,
    };

    while (rewriter.rest.size)
        if (!rewrite_token(&rewriter, error))
            return false;
    return !out->failed || error_no_memory(error);
}
