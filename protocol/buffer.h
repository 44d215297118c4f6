/*
 * A growing queue of bytes. A zeroed buffer is valid and empty. It remembers a failed allocation
 * and ignores writes from then on, so a writer checks `failed` once, at the end.
 */
#pragma once

#include "protocol/slice.h"

struct buffer {
    char *data;
    size_t start; /* the contents are data[start..end) */
    size_t end;
    size_t capacity;
    bool failed;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* The contents, borrowed until the next write. Never a NULL slice. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data + buffer->start : "", buffer_size(buffer)};
}

/* For buffer_reserve(). */
bool buffer_grow(struct buffer *buffer, size_t size);

/* Room for `size` more bytes, or NULL. The caller adds what it wrote to `end`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    bool fits = !buffer->failed && buffer->data && buffer->capacity - buffer->end >= size;
    return fits || buffer_grow(buffer, size) ? buffer->data + buffer->end : nullptr;
}

static inline void buffer_put(struct buffer *buffer, struct slice bytes)
{
    char *room = bytes.size ? buffer_reserve(buffer, bytes.size) : nullptr;

    if (!room)
        return;
    memcpy(room, bytes.data, bytes.size);
    buffer->end += bytes.size;
}

/* The bytes and a NUL. */
void buffer_put_string(struct buffer *buffer, struct slice text);
/* Integers are written in network order. */
void buffer_put_u8(struct buffer *buffer, uint8_t value);
void buffer_put_u16(struct buffer *buffer, uint16_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* Two lower-case digits for each byte. */
void buffer_put_hex(struct buffer *buffer, struct slice bytes);
[[gnu::format(printf, 2, 3)]]
void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Overwrites four bytes at `offset` from the start of the contents. */
void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value);

/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Keeps the first `size` bytes. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Empties the buffer and forgets a failure, but keeps the memory. */
void buffer_reset(struct buffer *buffer);
/* The same, unless the memory is more than is worth keeping. */
void buffer_recycle(struct buffer *buffer);
/* Frees the memory. */
void buffer_clear(struct buffer *buffer);

/* Clears the buffer and returns its text for the caller to free, or NULL if it had failed. */
char *buffer_take_string(struct buffer *buffer);
