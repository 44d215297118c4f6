#include "policy/match/json.h"

#include "protocol/buffer.h"
#include "protocol/values/scan.h"

#include <limits.h>

/* json-c clamps a long integer, but keeps the text of any number that has an exponent. */
#define DISGUISE "E+000"

enum {
    SAFE_INTEGER_BYTES = 18,
    INDEX_DIGITS = 9,
    KEY_BYTES = 1024,
};

/* A pass over the text before json-c's, which is lenient even when it is told to be strict. */
struct screening {
    struct buffer text;
    size_t members;
    size_t containers;
    size_t commas;
    bool string_has_nul;
};

/* Each of these copies the token at the start of `rest`, and returns its size or 0. */
static size_t screen_number(struct screening *screening, struct slice rest)
{
    struct slice number = scan_while(&rest, "0123456789+-.eE");
    struct slice part = number;

    scan_char(&part, '-');
    if (!scan_char(&part, '0') && !scan_digits(&part).size)
        return 0;
    bool integer = part.size == 0;
    if (scan_char(&part, '.') && !scan_digits(&part).size)
        return 0;
    if (scan_word(&part, "e")) {
        scan_sign(&part);
        if (!scan_digits(&part).size)
            return 0;
    }
    buffer_put(&screening->text, number);
    if (integer && number.size > SAFE_INTEGER_BYTES)
        buffer_put(&screening->text, SLICE(DISGUISE));
    return part.size ? 0 : number.size;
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

static size_t screen_mark(struct screening *screening, char mark)
{
    screening->members += mark == ':';
    screening->containers += mark == '{' || mark == '[';
    screening->commas += mark == ',';
    buffer_put_u8(&screening->text, (uint8_t)mark);
    /* json-c would cut a key short at its NUL, and so turn it into another. */
    return mark == ':' && screening->string_has_nul ? 0 : 1;
}

static size_t screen_token(struct screening *screening, struct slice rest)
{
    static const char *const words[] = {"true", "false", "null"};

    if (rest.data[0] == '"')
        return screen_string(screening, rest);
    if (strchr("{}[]:, \t\r\n", rest.data[0]))
        return screen_mark(screening, rest.data[0]);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_starts(rest, words[i])) {
            buffer_put(&screening->text, slice_of(words[i]));
            return strlen(words[i]);
        }
    }
    return screen_number(screening, rest);
}

static bool screen(struct screening *screening, struct slice text, struct error *error)
{
    if (!slice_is_utf8(text))
        return error_set(error, SQLSTATE_BAD_ENCODING, "invalid JSON: the text is not UTF-8");
    buffer_reserve(&screening->text, text.size + 1);
    for (size_t at = 0, size = 0; at < text.size; at += size) {
        size = screen_token(screening, slice_after(text, at));
        if (size == 0)
            return error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON at byte %zu", at + 1);
    }
    if (screening->containers > EXACT_JSON_CONTAINERS || screening->commas >= EXACT_JSON_ITEMS)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "JSON has more than %d objects and arrays, or more than %d items",
                         EXACT_JSON_CONTAINERS, EXACT_JSON_ITEMS);
    buffer_put_u8(&screening->text, 0);
    if (screening->text.failed || buffer_size(&screening->text) > INT_MAX)
        return error_no_memory(error);
    return true;
}

static bool build(const struct screening *screening, struct json_object **value,
                  struct error *error)
{
    struct slice text = buffer_slice(&screening->text);
    /* json-c allocates for the whole depth at once. */
    int depth =
        screening->containers < EXACT_JSON_DEPTH ? (int)screening->containers : EXACT_JSON_DEPTH;
    struct json_tokener *tokener = json_tokener_new_ex(depth + 1);

    if (!tokener)
        return error_no_memory(error);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *value = json_tokener_parse_ex(tokener, text.data, (int)text.size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (fault == json_tokener_error_depth)
        return error_set(error, SQLSTATE_PAST_LIMIT, "JSON is nested more than %d levels deep",
                         EXACT_JSON_DEPTH);
    if (fault != json_tokener_success)
        return error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON: %s",
                         json_tokener_error_desc(fault));
    /* json-c reports success when it runs out of memory. */
    return *value || slice_starts(slice_trim(text), "null") || error_no_memory(error);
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
    bool ok = screen(&screening, text, error) && build(&screening, value, error);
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
