#include "protocol/result.h"

#include "protocol/bind.h"
#include "protocol/message.h"
#include "protocol/values/type.h"

#include <inttypes.h>

struct column result_read_column(struct cursor *cursor)
{
    struct column column = {.name = cursor_string(cursor)};

    cursor_u32(cursor); /* table */
    cursor_u16(cursor); /* attribute */
    column.type = cursor_u32(cursor);
    cursor_u16(cursor); /* size */
    cursor_u32(cursor); /* modifier */
    column.binary = cursor_u16(cursor) == 1;
    return column;
}

void result_put_columns(struct buffer *out, const struct column *columns, size_t count)
{
    if (count == 0) {
        message_put_empty(out, BACKEND_NO_DATA);
        return;
    }
    size_t mark = message_begin(out, BACKEND_ROW_DESCRIPTION);
    buffer_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        buffer_put_string(out, columns[i].name);
        buffer_put_u32(out, 0);
        buffer_put_u16(out, 0);
        buffer_put_u32(out, columns[i].type);
        buffer_put_u16(out, (uint16_t)type_size(columns[i].type));
        buffer_put_u32(out, UINT32_MAX);
        buffer_put_u16(out, columns[i].binary);
    }
    message_end(out, mark);
}

void result_put_parameters(struct buffer *out, struct slice declared, size_t count,
                           uint32_t fallback)
{
    size_t mark = message_begin(out, BACKEND_PARAMETER_DESCRIPTION);

    if (count < declared.size / sizeof(uint32_t))
        count = declared.size / sizeof(uint32_t);
    buffer_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        uint32_t type = bind_declared_type(declared, i);
        buffer_put_u32(out, type ? type : fallback);
    }
    message_end(out, mark);
}

void result_put_count(struct buffer *out, uint64_t rows)
{
    size_t mark = message_begin(out, BACKEND_COMMAND_COMPLETE);

    buffer_printf(out, "SELECT %" PRIu64 "%c", rows, '\0');
    message_end(out, mark);
}
