/* Values between PostgreSQL's text and binary forms. No error message quotes a value. */
#pragma once

#include "protocol/bind.h"
#include "protocol/result.h"
#include "protocol/values/type.h"

/* Appends the text that PostgreSQL would print for a binary value (DateStyle ISO, zone UTC). */
[[nodiscard]] bool codec_to_text(struct buffer *out, uint32_t type, struct slice binary,
                                 struct error *error);

/* Appends the binary form of a text value. */
[[nodiscard]] bool codec_to_binary(struct buffer *out, uint32_t type, struct slice text,
                                   struct error *error);

/*
 * Appends a DataRow of text values, each in its column's format. A value that does not fit its
 * column's type fails in either format, and nothing is appended. Text comes out as PostgreSQL
 * prints it: "1" in a boolean column is "t", and "2026-03-01T10:00Z" is "2026-03-01 10:00:00+00".
 */
[[nodiscard]] bool codec_put_row(struct buffer *out, const struct column *columns,
                                 const struct slice *values, size_t count, struct error *error);

/*
 * Appends a bound parameter as text, whichever format it came in; `type` is used for binary ones.
 * NULL appends nothing and sets `is_null`. `values` walks bind->values, so take them in order.
 */
[[nodiscard]] bool codec_read_parameter(struct buffer *out, const struct bind *bind,
                                        struct cursor *values, size_t index, uint32_t type,
                                        bool *is_null, struct error *error);
