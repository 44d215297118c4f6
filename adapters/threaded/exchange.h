/* One request as a link's thread sees it: a copy of the question, and the answer being encoded. */
#pragma once

#include "adapters/request.h"
#include "policy/dialect/infer.h"
#include "policy/dialect/native.h"
#include "protocol/result.h"

#define SQLSTATE_TYPE_MISMATCH "42804"

struct parameter {
    struct native_value value;
    struct slice bytes;
};

struct cell {
    struct shape shape;
    struct buffer room; /* for the driver to put a value in */
};

/* Its memory is kept from one request to the next. */
struct exchange {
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

    struct parameter *parameters; /* after exchange_read_parameters() */

    /* After exchange_set_width(). The driver sets names and shapes, and each row's values. */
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
void exchange_copy(struct exchange *exchange, enum dialect dialect, const struct request *request);
MUST_CHECK bool exchange_begin(struct exchange *exchange, struct error *error);
MUST_CHECK bool exchange_finish(struct exchange *exchange, struct error *error);
/* Frees what an unusually large request or value took. */
void exchange_trim(struct exchange *exchange);
/* Empties a buffer, and keeps its memory unless that is large. */
void exchange_recycle(struct buffer *buffer);
void exchange_clear(struct exchange *exchange);

/* For the driver, in this order, once each parameter has its `peer`. For a Describe all are NULL.
 */
MUST_CHECK bool exchange_read_parameters(struct exchange *exchange, struct error *error);
MUST_CHECK bool exchange_set_width(struct exchange *exchange, size_t width, struct error *error);
/* The columns' names are borrowed until the last row. */
void exchange_describe(struct exchange *exchange);
bool exchange_wants_row(const struct exchange *exchange);
/* May wait for the client. Fails if the request has been abandoned. */
MUST_CHECK bool exchange_put_row(struct exchange *exchange, struct error *error);

/* Sets one value of the row to the text form of a bytea. */
void exchange_set_bytes(struct exchange *exchange, size_t index, struct slice bytes);

/* The type that a parameter's value is read as. */
uint32_t parameter_type_meant(const struct parameter_type *type);
