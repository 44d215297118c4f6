/*
 * Reads the grammar of RFC 8259. json-c's own parser is lenient even when it is told to be strict,
 * clamps long integers, keeps the last of two equal keys, and takes running out of memory for null.
 */
#include "policy/match/json.h"

#include "policy/document/surrogates.h"
#include "protocol/buffer.h"
#include "protocol/values/scan.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

struct reader {
    struct slice rest;
    size_t size; /* of the whole text */
    struct exact_json_limits limits;
    struct exact_json_limits used;
    int depth;
    struct buffer strings; /* a stack: the key of each open member, then the string being read */
    struct error *error;
};

static bool read_value(struct reader *reader, struct json_object **value);

static bool malformed(const struct reader *reader)
{
    if (reader->rest.size == 0)
        return error_set(reader->error, SQLSTATE_BAD_TEXT, "invalid JSON: the text ends too soon");
    return error_set(reader->error, SQLSTATE_BAD_TEXT, "invalid JSON at byte %zu",
                     reader->size - reader->rest.size + 1);
}

static void skip_space(struct slice *rest)
{
    while (scan_char(rest, ' ') || scan_char(rest, '\n') || scan_char(rest, '\r') ||
           scan_char(rest, '\t'))
        continue;
}

static bool take(struct reader *reader, char mark)
{
    skip_space(&reader->rest);
    return scan_char(&reader->rest, mark);
}

static bool scan_exactly(struct slice *rest, struct slice word)
{
    if (rest->size < word.size || memcmp(rest->data, word.data, word.size) != 0)
        return false;
    *rest = slice_after(*rest, word.size);
    return true;
}

static void put_utf8(struct buffer *out, uint32_t character)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    buffer_put_u8(out, (uint8_t)(leads[following] | character >> 6 * following));
    while (following-- > 0)
        buffer_put_u8(out, (uint8_t)(0x80 | (character >> 6 * following & 0x3f)));
}

static bool read_escape(struct reader *reader)
{
    static const char meanings[UINT8_MAX + 1] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    struct slice *rest = &reader->rest;
    uint32_t character = 0;

    /* Half a pair is what JavaScript leaves when it cuts a string short, so it is not an error. */
    if (surrogates_scan(rest, &character)) {
        put_utf8(&reader->strings, is_surrogate(character) ? REPLACEMENT_CHARACTER : character);
        return true;
    }
    if (!scan_char(rest, '\\') || rest->size == 0 || !meanings[(uint8_t)rest->data[0]])
        return malformed(reader);
    buffer_put_u8(&reader->strings, (uint8_t)meanings[(uint8_t)rest->data[0]]);
    *rest = slice_after(*rest, 1);
    return true;
}

static struct slice scan_unescaped(struct slice *rest)
{
    struct slice run = {rest->data, 0};

    while (run.size < rest->size && (uint8_t)run.data[run.size] >= ' ' &&
           run.data[run.size] != '"' && run.data[run.size] != '\\')
        run.size++;
    *rest = slice_after(*rest, run.size);
    return run;
}

/* Pushes the string whose opening quote has been taken, and a NUL. */
static bool push_string(struct reader *reader)
{
    for (;;) {
        buffer_put(&reader->strings, scan_unescaped(&reader->rest));
        if (scan_char(&reader->rest, '"'))
            break;
        if (!read_escape(reader))
            return false;
    }
    buffer_put_u8(&reader->strings, 0);
    return !reader->strings.failed || error_no_memory(reader->error);
}

/* What has been pushed since the stack had the size `mark`. It lasts until the next push. */
static struct slice pop_string(struct reader *reader, size_t mark)
{
    struct slice pushed = slice_after(buffer_slice(&reader->strings), mark);

    buffer_truncate(&reader->strings, mark);
    return (struct slice){pushed.data, pushed.size - 1};
}

static bool made(const struct reader *reader, const struct json_object *value)
{
    return value || error_no_memory(reader->error);
}

static bool read_string(struct reader *reader, struct json_object **value)
{
    size_t mark = buffer_size(&reader->strings);

    if (!push_string(reader))
        return false;
    struct slice text = pop_string(reader, mark);
    *value = text.size < INT_MAX ? json_object_new_string_len(text.data, (int)text.size) : nullptr;
    return made(reader, *value);
}

/* Takes the text, which is what the number will print as. */
static struct json_object *number_from(char *text)
{
    char *end = nullptr;

    errno = 0;
    int64_t integer = strtoll(text, &end, 10);
    struct json_object *number = *end || errno ? json_object_new_double(strtod(text, nullptr))
                                               : json_object_new_int64(integer);
    if (number)
        json_object_set_serializer(number, json_object_userdata_to_json_string, text,
                                   json_object_free_userdata);
    else
        free(text);
    return number;
}

static bool read_number(struct reader *reader, struct json_object **value)
{
    struct slice from = reader->rest;

    if (!scan_json_number(&reader->rest))
        return malformed(reader);
    char *text = slice_copy((struct slice){from.data, from.size - reader->rest.size});
    *value = text ? number_from(text) : nullptr;
    return made(reader, *value);
}

static bool read_element(struct reader *reader, struct json_object *array)
{
    struct json_object *value = nullptr;
    bool ok = read_value(reader, &value) &&
              (json_object_array_add(array, value) == 0 || error_no_memory(reader->error));

    if (!ok)
        json_object_put(value);
    return ok;
}

/* Takes the value only if it succeeds. */
static bool add_member(struct json_object *object, struct slice key, struct json_object *value,
                       struct error *error)
{
    /* json-c would cut the key short, and so turn it into another. */
    if (strlen(key.data) != key.size)
        return error_set(error, SQLSTATE_BAD_TEXT, "invalid JSON: a key contains a NUL");
    if (json_object_object_get_ex(object, key.data, nullptr))
        return error_set(error, SQLSTATE_BAD_TEXT,
                         "invalid JSON: an object has the same key twice");
    return json_object_object_add_ex(object, key.data, value, JSON_C_OBJECT_ADD_KEY_IS_NEW) == 0 ||
           error_no_memory(error);
}

static bool read_member(struct reader *reader, struct json_object *object)
{
    size_t mark = buffer_size(&reader->strings);
    struct json_object *value = nullptr;
    bool ok = (take(reader, '"') || malformed(reader)) && push_string(reader) &&
              (take(reader, ':') || malformed(reader)) && read_value(reader, &value) &&
              add_member(object, pop_string(reader, mark), value, reader->error);

    if (!ok)
        json_object_put(value);
    return ok;
}

/* Fills an object or an array whose opening mark has been taken. */
static bool read_items(struct reader *reader, struct json_object *container, char closing,
                       bool (*read_item)(struct reader *, struct json_object *))
{
    if (++reader->depth > EXACT_JSON_DEPTH)
        return error_set(reader->error, SQLSTATE_PAST_LIMIT,
                         "JSON is nested more than %d levels deep", EXACT_JSON_DEPTH);
    if (++reader->used.containers > reader->limits.containers)
        return error_set(reader->error, SQLSTATE_PAST_LIMIT,
                         "JSON has more than %zu objects and arrays", reader->limits.containers);
    for (bool first = true; !take(reader, closing); first = false) {
        if (!first && !take(reader, ','))
            return malformed(reader);
        if (++reader->used.items > reader->limits.items)
            return error_set(reader->error, SQLSTATE_PAST_LIMIT, "JSON has more than %zu items",
                             reader->limits.items);
        if (!read_item(reader, container))
            return false;
    }
    reader->depth--;
    return true;
}

/* Even on failure, `value` may have to be released. */
static bool read_value(struct reader *reader, struct json_object **value)
{
    if (take(reader, '"'))
        return read_string(reader, value);
    if (take(reader, '{')) {
        *value = json_object_new_object();
        return made(reader, *value) && read_items(reader, *value, '}', read_member);
    }
    if (take(reader, '[')) {
        *value = json_object_new_array_ext(1);
        return made(reader, *value) && read_items(reader, *value, ']', read_element);
    }
    bool truth = scan_exactly(&reader->rest, SLICE("true"));
    if (truth || scan_exactly(&reader->rest, SLICE("false"))) {
        *value = json_object_new_boolean(truth);
        return made(reader, *value);
    }
    return scan_exactly(&reader->rest, SLICE("null")) || read_number(reader, value);
}

bool exact_json_parse_within(struct slice text, struct exact_json_limits limits,
                             struct json_object **value, struct error *error)
{
    struct reader reader = {.rest = text, .size = text.size, .limits = limits, .error = error};

    *value = nullptr;
    if (!slice_is_utf8(text))
        return error_set(error, SQLSTATE_BAD_ENCODING, "invalid JSON: the text is not UTF-8");
    bool ok = read_value(&reader, value);
    buffer_clear(&reader.strings);
    skip_space(&reader.rest);
    if (ok && (reader.rest.size == 0 || malformed(&reader)))
        return true;
    json_object_put(*value);
    *value = nullptr;
    return false;
}

bool exact_json_parse(struct slice text, struct json_object **value, struct error *error)
{
    const struct exact_json_limits limits = {EXACT_JSON_CONTAINERS, EXACT_JSON_ITEMS};

    return exact_json_parse_within(text, limits, value, error);
}
