/* Puts a lookup's values into the holes of templates. */
#pragma once

#include "policy/match/json.h"

/* What {name} stands for, borrowed from `values`: a string, a number or a boolean; or else NULL. */
struct json_object *fill_value(struct json_object *values, struct slice name, struct error *error);

/*
 * Parses JSON and fills its strings; keys are left alone. A string that is one hole and nothing
 * else takes the value's type. The result borrows nothing; release it with json_object_put().
 */
[[nodiscard]] bool fill_json(const char *template, struct json_object *values,
                             struct json_object **result, struct error *error);
