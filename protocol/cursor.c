#include "protocol/cursor.h"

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
