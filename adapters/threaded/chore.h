/* One request as a link's thread sees it: a copy of the question, and the answer being encoded. */
#pragma once

#include "adapters/request.h"
#include "policy/dialect/infer.h"
#include "policy/dialect/native.h"
#include "protocol/result.h"

#define SQLSTATE_TYPE_MISMATCH "42804"

enum {
    CHORE_CHUNK_BYTES = 64 << 10 /* replies leave once there are this many */
};

struct parameter {
    struct native_value value;
    struct slice bytes;
};

struct cell {
    struct shape shape;
    struct buffer room; /* for the driver to put a value in */
};

/* Its memory is kept from one request to the next. */
struct chore {
    enum request_goal goal;
    enum dialect dialect;
    uint32_t row_limit;
    bool starved; /* the copy failed */
    bool flushed; /* replies have left */
    uint64_t rows;

    /* All in `copy`. */
    struct parameter_type *types;
    size_t parameter_count;
    const uint16_t *placeholders;
    size_t placeholder_count;
    struct slice text;
    struct slice native;
    struct bind bind;

    struct parameter *parameters; /* after chore_read_parameters() */

    /* After chore_set_width(). The driver sets names and shapes, and each row's values. */
    size_t width;
    struct column *columns;
    struct cell *cells;
    struct slice *values;
    size_t most_width;

    struct buffer copy;
    struct buffer parameter_array;
    struct buffer parameter_bytes;
    struct buffer scratch;
    struct buffer out;
};

/* For the link. */
void chore_copy(struct chore *chore, enum dialect dialect, const struct request *request);
[[nodiscard]] bool chore_begin(struct chore *chore, struct error *error);
[[nodiscard]] bool chore_finish(struct chore *chore, struct error *error);
/* Frees what an unusually large request or value took. */
void chore_trim(struct chore *chore);
/* Empties a buffer, and keeps its memory unless that is large. */
void chore_recycle(struct buffer *buffer);
void chore_clear(struct chore *chore);

/* For the driver, in this order. The first needs the `peer`s, and gives a Describe only NULLs. */
[[nodiscard]] bool chore_read_parameters(struct chore *chore, struct error *error);
[[nodiscard]] bool chore_set_width(struct chore *chore, size_t width, struct error *error);
/* The columns' names are borrowed until the last row. */
void chore_describe(struct chore *chore);
bool chore_wants_row(const struct chore *chore);
/* May wait for the client. Fails if the request has been abandoned. */
[[nodiscard]] bool chore_put_row(struct chore *chore, struct error *error);

/* Sets one value of the row to the text form of a bytea. */
void chore_set_bytes(struct chore *chore, size_t index, struct slice bytes);

/* The type that a parameter's value is read as. */
uint32_t parameter_type_meant(const struct parameter_type *type);

/* Between chore.c, parameters.c and rows.c. */
void chore_describe_parameters(struct chore *chore);
void chore_free_columns(struct chore *chore);
