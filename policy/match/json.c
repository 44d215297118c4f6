/* Getting at the values in parsed JSON. */
#include "policy/match/json.h"

#include "protocol/values/scan.h"

enum {
    INDEX_DIGITS = 9,
    KEY_BYTES = 1024,
};

struct slice exact_json_text(struct json_object *value)
{
    const int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    enum json_type type = json_object_get_type(value);
    struct slice text = {};

    if (type == json_type_string)
        return (struct slice){json_object_get_string(value),
                              (size_t)json_object_get_string_len(value)};
    if ((type == json_type_int || type == json_type_double) && json_object_get_userdata(value))
        return slice_of(json_object_get_userdata(value));
    if (value)
        text.data = json_object_to_json_string_length(value, flags, &text.size);
    return text;
}

static bool step_into_array(struct json_object *array, struct slice name, struct json_object **item)
{
    int64_t index = 0;

    if (!scan_number(&name, 1, INDEX_DIGITS, &index) || name.size ||
        (size_t)index >= json_object_array_length(array))
        return false;
    *item = json_object_array_get_idx(array, (size_t)index);
    return true;
}

static bool step(struct json_object *parent, struct slice name, struct json_object **child)
{
    char key[KEY_BYTES];

    if (json_object_is_type(parent, json_type_array))
        return step_into_array(parent, name, child);
    if (name.size >= sizeof key)
        return false;
    memcpy(key, name.data, name.size);
    key[name.size] = '\0';
    return json_object_object_get_ex(parent, key, child);
}

/* Tries each dot as the end of a key, and returns how many places the path leads to. */
static size_t follow(struct json_object *parent, const char *path, struct json_object **found)
{
    size_t places = 0;

    for (const char *end = strchrnul(path, '.');; end = strchrnul(end + 1, '.')) {
        struct json_object *child = nullptr;
        bool there = step(parent, (struct slice){path, (size_t)(end - path)}, &child);
        if (*end == '\0') {
            *found = there ? child : *found;
            return places + there;
        }
        if (there)
            places += follow(child, end + 1, found);
    }
}

bool exact_json_find(struct json_object *root, const char *path, struct json_object **found)
{
    *found = nullptr;
    return follow(root, path, found) == 1;
}
