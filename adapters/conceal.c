#include "adapters/conceal.h"

#include <ctype.h>
#include <stdio.h>

/* Servers cut long names short, so this much of a value counts as the whole. */
enum {
    TELLING_BYTES = 16,
};

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || !isascii(c);
}

/* How much of the text's start is the value, or the host of a HOST:PORT or [HOST]:PORT. */
static size_t quoted_size(const char *text, const char *value)
{
    size_t size = 0;
    value += *value == '[' && *text != '[';
    while (value[size] && text[size] == value[size])
        size++;
    bool whole = strchr(":]", value[size]) && !is_in_word(text[size]);
    return whole || size >= TELLING_BYTES ? size : 0;
}

/* The Source's own name stays, even if its database has the same: every client knows it. */
static struct slice take_piece(const struct source *source, const char **text)
{
    const char *start = *text;
    const char *written = nullptr;
    size_t longest = 0;
    for (size_t i = 0; i < source->concealed.count; i++) {
        size_t size = quoted_size(start, source->concealed.items[i].name);
        if (size > longest && !slice_is((struct slice){start, size}, source->name)) {
            longest = size;
            written = source->concealed.items[i].value;
        }
    }
    if (written) {
        *text += longest;
        return slice_of(written);
    }
    while (is_in_word(*(*text)++) && is_in_word(**text))
        continue;
    return (struct slice){start, (size_t)(*text - start)};
}

static void conceal(const struct source *source, char *text, size_t room)
{
    struct buffer out = {};
    for (const char *rest = text; *rest;)
        buffer_put(&out, take_piece(source, &rest));
    (void)snprintf(text, room, "%.*s", SLICE_ARGS(buffer_slice(&out)));
    buffer_clear(&out);
}

void conceal_settings(const struct source *source, struct error *error)
{
    if (!source->concealed.count)
        return;
    conceal(source, error->message, sizeof error->message);
    conceal(source, error->detail, sizeof error->detail);
    conceal(source, error->hint, sizeof error->hint);
}
