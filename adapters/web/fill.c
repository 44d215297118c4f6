#include "adapters/web/fill.h"

#include "policy/rules/template.h"
#include "protocol/buffer.h"
#include "protocol/limits.h"

#include <json-c/json_visit.h>
#include <stdlib.h>

struct filling {
    struct json_object *values;
    struct json_object *root;
    size_t bytes; /* of all the values so far */
    struct error *error;
};

struct json_object *fill_value(struct json_object *values, struct slice name, struct error *error)
{
    char *key = slice_copy(name);
    struct json_object *value = nullptr;

    if (!key) {
        error_no_memory(error);
        return nullptr;
    }
    json_object_object_get_ex(values, key, &value);
    free(key);
    /* To many APIs a null means "any", and an object is an operator. */
    if (value && !json_object_is_type(value, json_type_object) &&
        !json_object_is_type(value, json_type_array))
        return value;
    error_set(error, SQLSTATE_BAD_PARAMETER, "there is no value for {%.*s}", SLICE_ARGS(name));
    error_hint(error, "Pass an argument of that name that is a string, a number or a boolean.");
    return nullptr;
}

static struct json_object *take_value(struct filling *filling, struct slice name)
{
    struct json_object *value = fill_value(filling->values, name, filling->error);

    filling->bytes += exact_json_text(value).size;
    if (filling->bytes <= LIMIT_HELD_BYTES)
        return value;
    error_set(filling->error, SQLSTATE_PAST_LIMIT, "request is larger than the limit of %d bytes",
              LIMIT_HELD_BYTES);
    return nullptr;
}

/* Not a shared reference: the result may be released on another thread than the values. */
static struct json_object *copy_value(struct filling *filling, struct slice name)
{
    struct json_object *value = take_value(filling, name);
    struct json_object *copy = nullptr;

    if (value && json_object_deep_copy(value, &copy, nullptr) < 0)
        error_no_memory(filling->error);
    return copy;
}

static bool put_text(struct filling *filling, struct buffer *out, struct slice template)
{
    for (struct template_part part; template_next(&template, &part);) {
        struct json_object *value = part.is_name ? take_value(filling, part.text) : nullptr;
        if (part.is_name && !value)
            return false;
        buffer_put(out, value ? exact_json_text(value) : part.text);
    }
    return !out->failed || error_no_memory(filling->error);
}

/* A new reference, or NULL on failure. */
static struct json_object *fill_string(struct filling *filling, struct slice template)
{
    struct slice rest = template;
    struct template_part part;

    if (template_next(&rest, &part) && part.is_name && rest.size == 0)
        return copy_value(filling, part.text);

    struct buffer text = {};
    struct json_object *string = nullptr;
    if (put_text(filling, &text, template)) {
        string = json_object_new_string_len(buffer_slice(&text).data, (int)buffer_size(&text));
        if (!string)
            error_no_memory(filling->error);
    }
    buffer_clear(&text);
    return string;
}

static int visit(struct json_object *node, int, struct json_object *parent, const char *key,
                 size_t *index, void *argument)
{
    struct filling *filling = argument;

    if (!json_object_is_type(node, json_type_string))
        return JSON_C_VISIT_RETURN_CONTINUE;
    struct json_object *filled = fill_string(filling, exact_json_text(node));
    if (!filled)
        return JSON_C_VISIT_RETURN_ERROR;

    /* Replacing allocates nothing, so it cannot fail. It frees `node`, which must be skipped. */
    if (key) {
        json_object_object_add(parent, key, filled);
    } else if (parent) {
        json_object_array_put_idx(parent, *index, filled);
    } else {
        json_object_put(node);
        filling->root = filled;
    }
    return JSON_C_VISIT_RETURN_SKIP;
}

bool fill_json(const char *template, struct json_object *values, struct json_object **result,
               struct error *error)
{
    struct filling filling = {.values = values, .error = error};

    *result = nullptr;
    if (!exact_json_parse(slice_of(template), &filling.root, error))
        return false;
    if (json_c_visit(filling.root, 0, visit, &filling) < 0) {
        json_object_put(filling.root);
        return false;
    }
    *result = filling.root;
    return true;
}
