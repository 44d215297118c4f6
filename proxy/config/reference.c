#include "proxy/config/reference.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define REFERENCE_START "${env:"

static size_t name_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && (isalnum((unsigned char)text.data[size]) || text.data[size] == '_'))
        size++;
    return size;
}

/* The NAME of text that starts with `start`, NAME and "}"; otherwise an empty slice. */
static struct slice name_after(struct slice text, const char *start)
{
    struct slice rest = slice_after(text, strlen(start));
    size_t size = name_size(rest);
    bool whole = slice_starts_folded(text, start) && slice_starts(slice_after(rest, size), "}");
    return (struct slice){rest.data, whole ? size : 0};
}

static const char *variable(struct faults *faults, unsigned line, struct slice name)
{
    if (!name.size) {
        faults_add(faults, line,
                   "malformed reference: write ${env:NAME}, with letters, digits or _");
        return nullptr;
    }
    char *key = slice_copy(name);
    const char *value = key ? getenv(key) : nullptr;
    if (!key)
        faults_no_memory(faults);
    else if (!value)
        faults_add(faults, line,
                   "environment variable \"%s\" is not set; a running proxy sees a new one only "
                   "after a restart",
                   key);
    free(key);
    return value;
}

char *reference_expand(struct faults *faults, unsigned line, struct slice text,
                       reference_writer *put)
{
    /* Taken literally, it would make a password that anyone can guess. */
    struct slice bare = name_after(text, "${");
    if (bare.size && bare.size + strlen("${}") == text.size) {
        faults_add(faults, line, "a reference to a variable is written ${env:NAME}, not ${NAME}");
        return nullptr;
    }
    size_t known = faults->count;
    struct buffer out = {};
    while (text.size) {
        if (!slice_starts_folded(text, REFERENCE_START)) {
            buffer_put_u8(&out, (uint8_t)*text.data);
            text = slice_after(text, 1);
            continue;
        }
        struct slice name = name_after(text, REFERENCE_START);
        put(&out, slice_of(variable(faults, line, name)));
        text = slice_after(text, strlen(REFERENCE_START "}") + name.size);
    }
    char *expanded = faults->count == known ? buffer_take_string(&out) : nullptr;
    if (!expanded && faults->count == known)
        faults_no_memory(faults);
    buffer_clear(&out);
    return expanded;
}

bool reference_within(const struct node *written)
{
    return written && written->text && strcasestr(written->text, REFERENCE_START);
}

bool reference_ends(struct slice text)
{
    const char *last = memrchr(text.data, '$', text.size);
    struct slice tail = slice_after(text, last ? (size_t)(last - text.data) : text.size);
    struct slice name = name_after(tail, REFERENCE_START);
    return name.size && name.size + strlen(REFERENCE_START "}") == tail.size;
}

bool reference_ends_misspelt(struct slice text)
{
    static const struct {
        const char *open;
        const char *close;
    } spellings[] = {
        {"$", ""},    {"${", "}"},   {"$(", ")"},    {"%", "%"},
        {"env:", ""}, {"$env:", ""}, {"{env:", "}"}, {"$(env:", ")"},
    };
    const char *space = memrchr(text.data, ' ', text.size);
    struct slice word = slice_after(text, space ? (size_t)(space + 1 - text.data) : 0);

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct slice rest = slice_after(word, strlen(spellings[i].open));
        size_t size = name_size(rest);
        if (slice_starts_folded(word, spellings[i].open) && size &&
            !isdigit((unsigned char)*rest.data) &&
            slice_is(slice_after(rest, size), spellings[i].close))
            return true;
    }
    return false;
}

const char *reference_shown(const struct node *written, const char *value)
{
    return reference_within(written) ? written->text : value;
}

void reference_conceal(const struct node *written, struct error *error)
{
    const struct error plain = *error;
    const char *shown = reference_shown(written, nullptr);
    const char *open = strchr(plain.message, '"');
    if (shown && open)
        (void)snprintf(error->message, sizeof(error->message), "%.*s\"%s%s",
                       (int)(open - plain.message), plain.message, shown, strrchr(open, '"'));
}
