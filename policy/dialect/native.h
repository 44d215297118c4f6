/* A PostgreSQL value, as a parameter or as a cast literal, in terms that SQLite and MySQL have. */
#pragma once

#include "policy/guard/statement.h"
#include "protocol/buffer.h"
#include "protocol/values/type.h"

#define SQLSTATE_OUT_OF_RANGE "22003"

/* The collation under which SQLite compares two ISO times as instants, however they are spelt. */
#define NATIVE_INSTANT_COLLATION "instant"

enum native_kind {
    NATIVE_NULL,
    NATIVE_INTEGER,
    NATIVE_REAL,
    NATIVE_DECIMAL, /* only MySQL has them */
    NATIVE_TEXT,    /* also times, in UTC and without a zone */
    NATIVE_BYTES,
};

struct native_value {
    enum native_kind kind;
    int64_t integer;
    double real;
};

/*
 * Checks `text` against its type, and appends its bytes; for a number, its digits. A value that
 * the dialect cannot hold is an error. `text` must not point into `out`.
 */
[[nodiscard]] bool native_read(struct buffer *out, enum dialect dialect, uint32_t type,
                               struct slice text, struct native_value *value, struct error *error);

static inline bool native_is_time(uint32_t type)
{
    return type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ || type == TYPE_TIME;
}
