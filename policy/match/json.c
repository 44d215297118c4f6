#include "policy/match/json.h"

#include "protocol/buffer.h"

#include <limits.h>
#include <stdlib.h>

#define DIGITS "0123456789"
/* json-c clamps a long integer, but keeps the text of any number that has an exponent. */
#define DISGUISE "E+000"

enum {
    SAFE_INTEGER_BYTES = 18,
    KEY_BYTES = 1024,
};

/* A pass over the text before json-c's, which is lenient even when it is told to be strict. */
struct screening {
    struct buffer text;
    size_t members;
    bool string_has_nul;
};

static size_t span(struct slice text, size_t at, const char *set)
{
    while (at < text.size && text.data[at] && strchr(set, text.data[at]))
        at++;
    return at;
}

static size_t skip_one(struct slice text, size_t at, const char *set)
{
    return span((struct slice){text.data, at < text.size ? at + 1 : at}, at, set);
}

/* Where a fraction or an exponent ends; at its start if it is not there or has no digits. */
static size_t skip_part(struct slice text, size_t at, const char *markers, const char *signs)
{
    size_t marked = skip_one(text, at, markers);
    size_t digits = skip_one(text, marked, signs);
    size_t end = span(text, digits, DIGITS);

    return marked > at && end > digits ? end : at;
}

/* Each of these copies the token at the start of `rest`, and returns its size or 0. */
static size_t screen_number(struct screening *screening, struct slice rest)
{
    size_t first = skip_one(rest, 0, "-");
    size_t whole = span(rest, first, DIGITS);
    size_t end = skip_part(rest, skip_part(rest, whole, ".", ""), "eE", "+-");

    if (whole == first || (rest.data[first] == '0' && whole > first + 1) ||
        skip_one(rest, end, "-") > end)
        return 0;
    buffer_put(&screening->text, (struct slice){rest.data, end});
    if (end == whole && end > SAFE_INTEGER_BYTES)
        buffer_put(&screening->text, SLICE(DISGUISE));
    return end;
}

static size_t screen_string(struct screening *screening, struct slice rest)
{
    screening->string_has_nul = false;
    for (size_t at = 1; at < rest.size && (unsigned char)rest.data[at] >= ' '; at++) {
        if (rest.data[at] == '"') {
            buffer_put(&screening->text, (struct slice){rest.data, at + 1});
            return at + 1;
        }
        if (rest.data[at] == '\\')
            screening->string_has_nul |= slice_starts(slice_after(rest, ++at), "u0000");
    }
    return 0;
}

static size_t screen_token(struct screening *screening, struct slice rest)
{
    if (rest.data[0] == '"')
        return screen_string(screening, rest);
    if (rest.data[0] == ':') {
        /* json-c would cut the key short, and so turn it into another. */
        if (screening->string_has_nul)
            return 0;
        screening->members++;
    }
    size_t size = rest.data[0] == ':' ? 1 : span(rest, 0, "{}[], \t\r\n");
    if (slice_starts(rest, "true") || slice_starts(rest, "null"))
        size = strlen("true");
    else if (slice_starts(rest, "false"))
        size = strlen("false");
    buffer_put(&screening->text, (struct slice){rest.data, size});
    return size ? size : screen_number(screening, rest);
}

static bool screen(struct screening *screening, struct slice text, struct error *error)
{
    if (!slice_is_utf8(text))
        return error_set(error, SQLSTATE_BAD_ENCODING, "invalid JSON: the text is not UTF-8");
    for (size_t at = 0, size = 0; at < text.size; at += size) {
        size = screen_token(screening, slice_after(text, at));
        if (size == 0)
            return error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON at byte %zu", at + 1);
    }
    buffer_put_u8(&screening->text, 0);
    if (screening->text.failed || buffer_size(&screening->text) > INT_MAX)
        return error_no_memory(error);
    return true;
}

static bool build(struct slice text, struct json_object **value, struct error *error)
{
    struct json_tokener *tokener = json_tokener_new_ex(EXACT_JSON_DEPTH + 1);

    if (!tokener)
        return error_no_memory(error);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *value = json_tokener_parse_ex(tokener, text.data, (int)text.size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (fault == json_tokener_error_depth)
        return error_set(error, SQLSTATE_PAST_LIMIT, "JSON is nested more than %d levels deep",
                         EXACT_JSON_DEPTH);
    return fault == json_tokener_success ||
           error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON: %s", json_tokener_error_desc(fault));
}

/* Takes the disguise off numbers, and returns how many members all the objects have. */
static size_t restore(struct json_object *value)
{
    size_t members = 0;

    if (json_object_is_type(value, json_type_double)) {
        char *text = json_object_get_userdata(value);
        char *exponent = text ? strchr(text, 'E') : NULL;
        if (exponent && strcmp(exponent, DISGUISE) == 0)
            *exponent = '\0';
    } else if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            members += restore(json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        const struct lh_entry *entry = lh_table_head(json_object_get_object(value));
        for (; entry; entry = lh_entry_next(entry))
            members += 1 + restore(lh_entry_v(entry));
    }
    return members;
}

bool exact_json_parse(struct slice text, struct json_object **value, struct error *error)
{
    struct screening screening = {0};

    *value = NULL;
    bool ok = screen(&screening, text, error) && build(buffer_slice(&screening.text), value, error);
    buffer_clear(&screening.text);
    if (!ok || restore(*value) == screening.members)
        return ok;
    json_object_put(*value);
    *value = NULL;
    return error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON: an object has the same key twice");
}

struct slice exact_json_text(struct json_object *value)
{
    const int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    struct slice text = {0};

    if (json_object_is_type(value, json_type_string))
        return (struct slice){json_object_get_string(value),
                              (size_t)json_object_get_string_len(value)};
    if (value)
        text.data = json_object_to_json_string_length(value, flags, &text.size);
    return text;
}

static bool step(struct json_object *parent, struct slice name, struct json_object **child)
{
    char key[KEY_BYTES];

    if (name.size >= sizeof key)
        return false;
    memcpy(key, name.data, name.size);
    key[name.size] = '\0';
    if (!json_object_is_type(parent, json_type_array))
        return json_object_object_get_ex(parent, key, child);

    size_t index = strtoul(key, NULL, 10);
    if (name.size == 0 || span(name, 0, DIGITS) < name.size ||
        index >= json_object_array_length(parent))
        return false;
    *child = json_object_array_get_idx(parent, index);
    return true;
}

/* Tries each dot as the end of a key, and returns how many places the path leads to. */
static size_t follow(struct json_object *parent, const char *path, struct json_object **found)
{
    size_t places = 0;

    for (const char *end = strchrnul(path, '.');; end = strchrnul(end + 1, '.')) {
        struct json_object *child = NULL;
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
    *found = NULL;
    return follow(root, path, found) == 1;
}
