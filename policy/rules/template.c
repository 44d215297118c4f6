#include "policy/rules/template.h"

static bool starts_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_name(char c)
{
    return starts_name(c) || (c >= '0' && c <= '9') || c == '-' || c == '.';
}

/* The size of the "{name}" that the text starts with, or 0. */
static size_t hole_size(struct slice text)
{
    if (text.size < 3 || text.data[0] != '{' || !starts_name(text.data[1]))
        return 0;
    size_t end = 2;
    while (end < text.size && continues_name(text.data[end]))
        end++;
    return end < text.size && text.data[end] == '}' ? end + 1 : 0;
}

/* The size of the "{{name}}" that the text starts with, or 0. */
static size_t escape_size(struct slice text)
{
    size_t inner = slice_starts(text, "{") ? hole_size(slice_after(text, 1)) : 0;
    return inner > 0 && slice_starts(slice_after(text, inner + 1), "}") ? inner + 2 : 0;
}

bool template_next(struct slice *rest, struct template_part *part)
{
    if (rest->size == 0)
        return false;
    size_t hole = hole_size(*rest);
    size_t size = hole > 0 ? hole : escape_size(*rest);
    if (size > 0) {
        *part = (struct template_part){{rest->data + 1, size - 2}, hole > 0};
    } else {
        const char *brace = memchr(rest->data + 1, '{', rest->size - 1);
        size = brace ? (size_t)(brace - rest->data) : rest->size;
        *part = (struct template_part){{rest->data, size}, false};
    }
    *rest = slice_after(*rest, size);
    return true;
}

bool template_names(struct slice text, struct strings *names)
{
    struct template_part part;
    while (template_next(&text, &part)) {
        if (part.is_name && !strings_contain(names, part.text) && !strings_add(names, part.text))
            return false;
    }
    return true;
}
