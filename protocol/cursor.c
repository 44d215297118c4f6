#include "protocol/cursor.h"

struct slice cursor_bytes(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->rest.size) {
        cursor->failed = true;
        return SLICE("");
    }
    if (size == 0)
        return SLICE("");
    struct slice bytes = {cursor->rest.data, size};
    cursor->rest.data += size;
    cursor->rest.size -= size;
    return bytes;
}

static uint64_t read_integer(struct cursor *cursor, size_t size)
{
    struct slice bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (unsigned char)bytes.data[i];
    return value;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)read_integer(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)read_integer(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)read_integer(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return read_integer(cursor, 8);
}

struct slice cursor_string(struct cursor *cursor)
{
    size_t size = cursor->rest.size ? strnlen(cursor->rest.data, cursor->rest.size) : 0;
    struct slice text = cursor_bytes(cursor, size + 1);

    if (!cursor->failed)
        text.size--;
    return text;
}

struct slice cursor_value(struct cursor *cursor)
{
    uint32_t size = cursor_u32(cursor);
    return size == UINT32_MAX ? (struct slice){0} : cursor_bytes(cursor, size);
}
