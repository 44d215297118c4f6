#include "protocol/cursor.h"

struct slice cursor_string(struct cursor *cursor)
{
    /* Not strnlen(), which libpg_query replaces with a slow copy. */
    const char *nul = cursor->rest.size ? memchr(cursor->rest.data, 0, cursor->rest.size) : nullptr;
    size_t size = nul ? (size_t)(nul - cursor->rest.data) : cursor->rest.size;
    struct slice text = cursor_bytes(cursor, size + 1);

    if (!cursor->failed)
        text.size--;
    return text;
}

struct slice cursor_value(struct cursor *cursor)
{
    uint32_t size = cursor_u32(cursor);
    return size == UINT32_MAX ? (struct slice){} : cursor_bytes(cursor, size);
}
