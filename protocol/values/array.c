#include "protocol/values/array.h"

#include "protocol/values/scan.h"

static bool open_binary(struct cursor *cursor)
{
    uint32_t dimensions = cursor_u32(cursor);

    cursor_u32(cursor); /* whether there are NULLs */
    cursor_u32(cursor); /* the elements' type */
    if (dimensions == 1)
        cursor_u64(cursor); /* the length and the lower bound */
    return dimensions <= 1 && !cursor->failed;
}

static bool open_text(struct slice *rest)
{
    scan_while(rest, "[]0123456789:-="); /* bounds, as in [0:1]={a,b} */
    if (!scan_char(rest, '{') || rest->size == 0 || rest->data[rest->size - 1] != '}')
        return false;
    rest->size--;
    return !slice_starts(*rest, "{");
}

bool array_open(struct array *array, struct slice value, bool binary)
{
    *array = (struct array){cursor_on(value), binary};
    return binary ? open_binary(&array->cursor) : open_text(&array->cursor.rest);
}

static struct slice read_quoted(struct cursor *cursor, struct buffer *scratch)
{
    buffer_reset(scratch);
    while (!cursor->failed) {
        buffer_put(scratch, scan_until(&cursor->rest, "\"\\"));
        if (cursor_u8(cursor) == '"')
            break;
        buffer_put(scratch, cursor_bytes(cursor, 1));
    }
    cursor->failed |= scratch->failed;
    return buffer_slice(scratch);
}

static struct slice read_text(struct cursor *cursor, struct buffer *scratch)
{
    bool quoted = scan_char(&cursor->rest, '"');
    struct slice text = quoted ? read_quoted(cursor, scratch) : scan_until(&cursor->rest, ",");

    if (cursor->rest.size && !scan_char(&cursor->rest, ','))
        cursor->failed = true;
    return !quoted && slice_is(text, "NULL") ? (struct slice){} : text;
}

bool array_next(struct array *array, struct buffer *scratch, struct slice *element)
{
    if (array->cursor.failed || array->cursor.rest.size == 0)
        return false;
    *element = array->binary ? cursor_value(&array->cursor) : read_text(&array->cursor, scratch);
    return !array->cursor.failed;
}
