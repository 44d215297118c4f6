/*
 * Works out the types of a query's columns and parameters, which SQLite does not know and MySQL
 * knows only in part. It reads any text, and calls unknown what it does not understand: it decides
 * how values are described, never what may run.
 */
#pragma once

#include "policy/dialect/scanner.h"
#include "policy/dialect/shape.h"
#include "protocol/buffer.h"

struct inference;

struct parameter_type {
    uint32_t declared; /* by the client's Parse message, or 0 */
    uint32_t cast;     /* by "::", or 0 */
    uint32_t peer;     /* of what it is compared or combined with, or 0 */
};

struct schema {
    /* Calls infer_add_column() for each column of a table, which is named as SQL would name it. */
    void (*list)(struct schema *schema, struct slice table, struct inference *inference);
};

void infer_add_column(struct inference *inference, struct slice name, struct shape shape);

/*
 * Appends a `struct shape` to `shapes` for each column that it finds, and sets each parameter's
 * `peer`. Its work is bounded, whatever the text. Fails only without memory.
 */
[[nodiscard]] bool infer_query(struct scanner text, struct schema *schema,
                               struct parameter_type *parameters, size_t parameter_count,
                               struct buffer *shapes);
