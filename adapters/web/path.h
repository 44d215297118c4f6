/* What follows base_url in a request: a path, and perhaps a query. */
#pragma once

#include "policy/match/json.h"
#include "protocol/buffer.h"

enum {
    PATH_LIMIT_BYTES = 16 << 10
};

/* Whether a template stays under base_url, as far as can be told without its values. */
[[nodiscard]] bool path_check(struct slice template, struct error *error);

/* Checks a template, and appends it with its values escaped. The result starts with "/". */
[[nodiscard]] bool path_fill(struct buffer *out, struct slice template, struct json_object *values,
                             struct error *error);

/* Whether two templates differ only in the names of their holes, or by a leading "/". */
bool path_same_shape(struct slice a, struct slice b);
