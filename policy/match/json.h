/* JSON as json-c's objects, without the ways in which it loses digits or guesses. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

#include <json-c/json.h>

/* In json-c, the two bytes of an empty object become some 800. */
enum {
    EXACT_JSON_DEPTH = 200,
    EXACT_JSON_CONTAINERS = 250000,
    EXACT_JSON_ITEMS = 2000000,
};

struct exact_json_limits {
    size_t containers; /* objects and arrays */
    size_t items;      /* their members and elements */
};

/*
 * Parses one whole JSON text; JSON's null gives NULL. Release `value` with json_object_put().
 * Refuses repeated keys, NaN and bad UTF-8, in a message that quotes nothing. Every number prints
 * as it was written. An integer too long for 64 bits has the type json_type_double.
 */
[[nodiscard]] bool exact_json_parse(struct slice text, struct json_object **value,
                                    struct error *error);
[[nodiscard]] bool exact_json_parse_within(struct slice text, struct exact_json_limits limits,
                                           struct json_object **value, struct error *error);

/*
 * A string's bytes, or any other value as JSON, followed by a NUL; a NULL slice for null, and
 * without memory. Borrowed from `value`.
 */
struct slice exact_json_text(struct json_object *value);

/*
 * Follows a dotted path, with numbers for array positions; a key may itself hold dots. `found` is
 * borrowed, and NULL for null. Fails if the path leads nowhere, or to more than one place.
 */
[[nodiscard]] bool exact_json_find(struct json_object *root, const char *path,
                                   struct json_object **found);
