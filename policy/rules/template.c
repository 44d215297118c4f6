#include "policy/rules/template.h"

#include "policy/match/json.h"
#include "policy/match/lookalike.h"

#include <json-c/json_visit.h>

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

bool template_next(struct slice *rest, struct template_part *part)
{
    if (rest->size == 0)
        return false;
    size_t size = hole_size(*rest);
    if (size > 0) {
        *part = (struct template_part){{rest->data + 1, size - 2}, true};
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

static bool refuse_spelling(const char *what, const char *advice, struct error *error)
{
    error_set(error, SQLSTATE_BAD_PARAMETER, "\"%s\" takes only bindings of the form {name}", what);
    return error_hint(error, "Write {value}, {ctx.NAME} or {arg.NAME}.%s", advice);
}

bool template_vet_path(struct slice path, struct error *error)
{
    return !lookalike_within(path, "/?&=,;") ||
           refuse_spelling("path", " Percent-encode a sign that stands for itself.", error);
}

static int find_lookalike(struct json_object *node, int, struct json_object *, const char *,
                          size_t *, void *context)
{
    if (!json_object_is_type(node, json_type_string) ||
        !lookalike_within(exact_json_text(node), ""))
        return JSON_C_VISIT_RETURN_CONTINUE;
    *(bool *)context = true;
    return JSON_C_VISIT_RETURN_STOP;
}

bool template_vet_json(const char *json, const char *what, struct error *error)
{
    struct json_object *root = nullptr;
    bool found = false;

    if (!exact_json_parse(slice_of(json), &root, error))
        return false;
    json_c_visit(root, 0, find_lookalike, &found);
    json_object_put(root);
    return !found || refuse_spelling(what, "", error);
}
