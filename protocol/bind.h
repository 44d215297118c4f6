/* The part of a Bind message after its two names: parameter values, and the result's formats. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/cursor.h"
#include "protocol/error.h"

/* Borrows the message. */
struct bind {
    struct slice wire; /* all of it, to be forwarded as it came */
    struct slice parameter_formats;
    struct slice values; /* `count` items for cursor_value() */
    struct slice result_formats;
    uint16_t count;
};

/* No parameters, and text results. */
extern const struct bind bind_nothing;

[[nodiscard]] bool bind_decode(struct slice wire, struct bind *bind, struct error *error);

/* Whether it fits a statement with that many parameters, or a result with that many columns. */
[[nodiscard]] bool bind_check_count(const struct bind *bind, size_t parameters,
                                    struct error *error);
[[nodiscard]] bool bind_check_width(const struct bind *bind, size_t columns, struct error *error);
/* A cursor whose next value is that parameter's. */
struct cursor bind_values_from(const struct bind *bind, size_t index);
/* Writes what bind_decode() reads, for text values and text results. */
void bind_put_text(struct buffer *out, const struct slice *values, size_t count);

/* Looks up one item in either list of formats. */
bool bind_is_binary(struct slice formats, size_t index);

/* The type that a Parse message's array of OIDs gives a parameter, or 0. */
uint32_t bind_declared_type(struct slice types, size_t index);
