/* Descriptions of columns and parameters, and counts of rows. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/cursor.h"

struct column {
    struct slice name;
    uint32_t type; /* an OID */
    bool binary;
};

/* Reads one column of a RowDescription, after its 16-bit count. The name is borrowed. */
struct column result_read_column(struct cursor *cursor);

/* A RowDescription, or NoData for no columns. */
void result_put_columns(struct buffer *out, const struct column *columns, size_t count);

/* A ParameterDescription of the `declared` OIDs, and at least `count`. A gap gets `fallback`. */
void result_put_parameters(struct buffer *out, struct slice declared, size_t count,
                           uint32_t fallback);

/* The CommandComplete of a query. */
void result_put_count(struct buffer *out, uint64_t rows);
