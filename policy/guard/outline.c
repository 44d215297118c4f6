/*
 * Drivers such as psycopg2 write values into the text, so no two are alike. An outline is the text
 * with "1" for each number and '' for each string, and without the repeats that this leaves in a
 * list. It is SQL too, and a plain query gets the verdict that its outline would.
 */
#include "policy/dialect/scanner.h"
#include "policy/guard/guard.h"
#include "policy/guard/names.h"

struct outline {
    struct buffer *out;
    const char *copied; /* the text before this has been dealt with */
    bool listing;       /* among the items of IN (...) or ARRAY[...], before any other bracket */
    size_t last_item;   /* where the last two start in `out` */
    size_t item;
};

static void copy_until(struct outline *outline, const char *end)
{
    buffer_put(outline->out, (struct slice){outline->copied, (size_t)(end - outline->copied)});
    outline->copied = end;
}

static void replace(struct outline *outline, struct slice literal, struct slice blank)
{
    copy_until(outline, literal.data);
    buffer_put(outline->out, blank);
    outline->copied += literal.size;
}

/* Digits, with at most one point among them. */
static bool is_plain_number(struct slice text)
{
    size_t points = 0;

    for (size_t i = 0; i < text.size; i++)
        if ((text.data[i] < '0' || text.data[i] > '9') && (text.data[i] != '.' || !i || points++))
            return false;
    return true;
}

/* No verdict depends on it. One with a line's end may be two strings that are joined. */
static bool is_plain_string(struct slice text)
{
    return !memchr(text.data, '\n', text.size) && !memchr(text.data, '\r', text.size) &&
           slice_is_utf8(text) && !names_tell_time(text);
}

/* As in X'1f' and U&"a" UESCAPE '!'. */
static bool has_prefix(const struct lexeme *last, const struct lexeme *quoted)
{
    return quoted->gap.size == 0 && (last->kind != LEXEME_SYMBOL || lexeme_is(last, "&"));
}

/* Each item ends with its comma, so the one that ends a list is always kept. */
static void end_item(struct outline *outline)
{
    struct slice items = slice_after(buffer_slice(outline->out), outline->last_item);
    struct slice item = slice_after(items, outline->item - outline->last_item);

    if (slice_equal(item, (struct slice){items.data, items.size - item.size})) {
        buffer_truncate(outline->out, outline->item);
    } else {
        outline->last_item = outline->item;
        outline->item = buffer_size(outline->out);
    }
}

static void add_symbol(struct outline *outline, const char *symbol)
{
    if (*symbol == ',' && outline->listing) {
        copy_until(outline, symbol + 1);
        end_item(outline);
    } else if (outline->listing && strchr("()[];", *symbol)) {
        outline->listing = false;
    }
}

/* Moves on to the bracket. After a dot, IN names a function; and a word may begin a query. */
static void open_list(struct outline *outline, struct scanner *scanner, const struct lexeme *last)
{
    struct scanner ahead = *scanner;

    if (lexeme_is(last, ".") ||
        (!scanner_accept(&ahead, "in (") && !scanner_accept(&ahead, "array [")))
        return;
    scanner_advance(scanner);
    copy_until(outline, ahead.current.gap.data);
    outline->listing = ahead.current.kind != LEXEME_WORD;
    outline->last_item = outline->item = buffer_size(outline->out);
}

/* Returns false for any but the simplest forms, which leave no doubt where a literal is. */
static bool add_lexeme(struct outline *outline, struct scanner *scanner, const struct lexeme *last)
{
    const struct lexeme *lexeme = &scanner->current;

    switch (lexeme->kind) {
    case LEXEME_SYMBOL:
        add_symbol(outline, lexeme->text.data);
        return true;
    case LEXEME_WORD:
        if (lexeme_is(lexeme, "in") || lexeme_is(lexeme, "array"))
            open_list(outline, scanner, last);
        return true;
    case LEXEME_NUMBER:
        replace(outline, lexeme->text, SLICE("1"));
        return is_plain_number(lexeme->text);
    case LEXEME_STRING:
        if (is_plain_string(lexeme->text))
            replace(outline, lexeme->text, SLICE("''"));
        return !has_prefix(last, lexeme);
    case LEXEME_QUOTED:
        return !has_prefix(last, lexeme);
    default:
        return lexeme->kind == LEXEME_PARAMETER;
    }
}

bool guard_outline(struct buffer *out, struct slice text, const struct guard_options *options)
{
    if (options->dialect != DIALECT_POSTGRES)
        return false;

    struct scanner scanner = scanner_on(DIALECT_POSTGRES, text);
    struct outline outline = {.out = out, .copied = scanner.current.gap.data};

    for (struct lexeme last = {}; scanner.current.kind != LEXEME_END; last = scanner_take(&scanner))
        if (!add_lexeme(&outline, &scanner, &last))
            return false;
    copy_until(&outline, scanner.end);
    return !out->failed;
}
