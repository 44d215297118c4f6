/*
 * The one reader of wire bytes. A read past the end yields zero or an empty slice and marks the
 * cursor as failed, so a decoder reads all its fields and then asks cursor_finished() once.
 */
#pragma once

#include "protocol/slice.h"

#include <endian.h>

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

/* Slices point into the input. */
static inline struct slice cursor_bytes(struct cursor *cursor, size_t size)
{
    cursor->failed |= size > cursor->rest.size;
    if (cursor->failed || size == 0)
        return SLICE("");
    struct slice bytes = {cursor->rest.data, size};
    cursor->rest.data += size;
    cursor->rest.size -= size;
    return bytes;
}

/* An integer of up to eight bytes, in network order. */
static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    struct slice bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;

    if (cursor->failed)
        return 0;
    memcpy(&value, bytes.data, size);
    return be64toh(value) >> (64 - 8 * size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_integer(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_integer(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_integer(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_integer(cursor, 8);
}

/* Up to a NUL, which is skipped; so the data is also a C string. */
struct slice cursor_string(struct cursor *cursor);
/* A length and that many bytes, as in Bind and DataRow. The length -1 gives a NULL slice. */
struct slice cursor_value(struct cursor *cursor);
