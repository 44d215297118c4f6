#include "protocol/buffer.h"

#include <assert.h>
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 24,
    KEPT_CAPACITY = 4 << 10,
};

static void compact(struct buffer *buffer)
{
    if (!buffer->data || buffer->start == 0)
        return;
    memmove(buffer->data, buffer->data + buffer->start, buffer_size(buffer));
    buffer->end -= buffer->start;
    buffer->start = 0;
}

static bool make_room(struct buffer *buffer, size_t size)
{
    /* Sliding down is enough only if it frees as much as it copies; that keeps writes linear. */
    bool worthwhile = buffer->start >= buffer_size(buffer);

    compact(buffer);
    if (worthwhile && buffer->data && buffer->capacity - buffer->end >= size)
        return true;
    if (size > SIZE_MAX / 2 - buffer->end)
        return false;

    size_t capacity = buffer->data ? 2 * buffer->end : FIRST_CAPACITY;
    if (capacity < buffer->end + size)
        capacity = buffer->end + size;
    if (capacity <= buffer->capacity)
        return true;
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->failed = buffer->failed || !make_room(buffer, size);
    return !buffer->failed;
}

void buffer_put_string(struct buffer *buffer, struct slice text)
{
    buffer_put(buffer, text);
    buffer_put_u8(buffer, 0);
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    buffer_put(buffer, (struct slice){(const char *)&value, sizeof value});
}

void buffer_put_u16(struct buffer *buffer, uint16_t value)
{
    value = htobe16(value);
    buffer_put(buffer, (struct slice){(const char *)&value, sizeof value});
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    value = htobe32(value);
    buffer_put(buffer, (struct slice){(const char *)&value, sizeof value});
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    value = htobe64(value);
    buffer_put(buffer, (struct slice){(const char *)&value, sizeof value});
}

void buffer_put_hex(struct buffer *buffer, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *room = buffer_reserve(buffer, 2 * bytes.size);

    if (!room)
        return;
    for (size_t i = 0; i < bytes.size; i++) {
        room[2 * i] = digits[(unsigned char)bytes.data[i] >> 4];
        room[2 * i + 1] = digits[bytes.data[i] & 0xf];
    }
    buffer->end += 2 * bytes.size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    /* If the text does not fit in what is free, the first pass has measured it. */
    for (size_t needed = 1; buffer_reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->end;
        va_list arguments;

        va_start(arguments, format);
        int size = vsnprintf(buffer->data + buffer->end, room, format, arguments);
        va_end(arguments);
        buffer->failed = size < 0;
        if (size >= 0 && (size_t)size < room) {
            buffer->end += (size_t)size;
            return;
        }
        needed = (size_t)size + 1;
    }
}

void buffer_patch_u32(struct buffer *buffer, size_t offset, uint32_t value)
{
    if (buffer->failed)
        return;
    assert(offset + sizeof value <= buffer_size(buffer));
    value = htobe32(value);
    memcpy(buffer->data + buffer->start + offset, &value, sizeof value);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer_size(buffer));
    buffer->start += size;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer_size(buffer))
        buffer->end = buffer->start + size;
}

void buffer_reset(struct buffer *buffer)
{
    buffer->start = buffer->end = 0;
    buffer->failed = false;
}

void buffer_recycle(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY)
        buffer_clear(buffer);
    buffer_reset(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}

char *buffer_take_string(struct buffer *buffer)
{
    char *text = buffer->failed ? nullptr : slice_copy(buffer_slice(buffer));

    buffer_clear(buffer);
    return text;
}
