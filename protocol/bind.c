#include "protocol/bind.h"

const struct bind bind_nothing = {.wire = {"\0\0\0\0\0\0", 6}};

static struct slice read_formats(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_u16(cursor) * sizeof(uint16_t));
}

static bool check_formats(struct slice formats, struct error *error)
{
    for (struct cursor cursor = cursor_on(formats); cursor.rest.size;) {
        int16_t code = (int16_t)cursor_u16(&cursor);
        if (code != 0 && code != 1)
            return error_set(error, SQLSTATE_BAD_PARAMETER, "unsupported format code: %d", code);
    }
    return true;
}

bool bind_decode(struct slice wire, struct bind *bind, struct error *error)
{
    struct cursor cursor = cursor_on(wire);

    bind->wire = wire;
    bind->parameter_formats = read_formats(&cursor);
    bind->count = cursor_u16(&cursor);
    bind->values = cursor.rest;
    for (size_t i = 0; i < bind->count; i++)
        cursor_value(&cursor);
    bind->values.size -= cursor.rest.size;
    bind->result_formats = read_formats(&cursor);

    if (!cursor_finished(&cursor))
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "invalid message format");
    size_t formats = bind->parameter_formats.size / sizeof(uint16_t);
    if (formats > 1 && formats != bind->count)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message has %zu parameter formats but %u parameters", formats,
                         bind->count);
    return check_formats(bind->parameter_formats, error) &&
           check_formats(bind->result_formats, error);
}

bool bind_check_count(const struct bind *bind, size_t parameters, struct error *error)
{
    return bind->count == parameters ||
           error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                     "bind message supplies %u parameters, but the statement requires %zu",
                     bind->count, parameters);
}

bool bind_check_width(const struct bind *bind, size_t columns, struct error *error)
{
    size_t formats = bind->result_formats.size / sizeof(uint16_t);

    return formats <= 1 || formats == columns ||
           error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                     "bind message has %zu result formats but query has %zu columns", formats,
                     columns);
}

struct cursor bind_values_from(const struct bind *bind, size_t index)
{
    struct cursor values = cursor_on(bind->values);

    for (size_t i = 0; i < index; i++)
        cursor_value(&values);
    return values;
}

void bind_put_text(struct buffer *out, const struct slice *values, size_t count)
{
    buffer_put_u16(out, 0);
    buffer_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        struct slice value = values[i];
        buffer_put_u32(out, value.data ? (uint32_t)value.size : UINT32_MAX);
        if (value.data)
            buffer_put(out, value);
    }
    buffer_put_u16(out, 0);
}

bool bind_is_binary(struct slice formats, size_t index)
{
    /* A single code stands for all. */
    size_t offset = formats.size == sizeof(uint16_t) ? 0 : index * sizeof(uint16_t);
    struct cursor cursor = cursor_on(slice_after(formats, offset));

    return cursor_u16(&cursor) == 1;
}

uint32_t bind_declared_type(struct slice types, size_t index)
{
    struct cursor cursor = cursor_on(slice_after(types, index * sizeof(uint32_t)));
    return cursor_u32(&cursor);
}
