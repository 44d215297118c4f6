/*
 * The one reader of wire bytes. A read past the end yields zero or an empty slice and marks the
 * cursor as failed, so a decoder reads all its fields and then asks cursor_finished() once.
 */
#pragma once

#include "protocol/slice.h"

struct cursor {
    struct slice rest;
    bool failed;
};

static inline struct cursor cursor_on(struct slice bytes)
{
    return (struct cursor){.rest = bytes};
}

/* Every read succeeded and nothing is left. */
static inline bool cursor_finished(const struct cursor *cursor)
{
    return !cursor->failed && cursor->rest.size == 0;
}

/* Integers are read in network order. Slices point into the input. */
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
struct slice cursor_bytes(struct cursor *cursor, size_t size);
/* Up to a NUL, which is skipped; so the data is also a C string. */
struct slice cursor_string(struct cursor *cursor);
/* A length and that many bytes, as in Bind and DataRow. The length -1 gives a NULL slice. */
struct slice cursor_value(struct cursor *cursor);
