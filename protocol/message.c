#include "protocol/message.h"

#include "protocol/cursor.h"

enum {
    LENGTH_BYTES = 4
};

enum decoded message_next(struct slice *input, size_t limit, struct message *message)
{
    struct cursor cursor = cursor_on(*input);
    uint8_t type = cursor_u8(&cursor);
    uint32_t length = cursor_u32(&cursor);

    if (cursor.failed)
        return DECODED_NEED_MORE;
    size_t size = length < LENGTH_BYTES ? 0 : length - LENGTH_BYTES;
    *message = (struct message){.type = type, .body.size = size};
    if (length < LENGTH_BYTES || size > limit)
        return DECODED_INVALID;
    if (size > cursor.rest.size)
        return DECODED_NEED_MORE;
    message->body = cursor_bytes(&cursor, size);
    *input = cursor.rest;
    return DECODED_COMPLETE;
}

size_t message_begin(struct buffer *out, unsigned char type)
{
    const char header[MESSAGE_HEADER_BYTES] = {(char)type};
    size_t mark = buffer_size(out) + 1;

    buffer_put(out, (struct slice){header, sizeof header});
    return mark;
}

void message_end(struct buffer *out, size_t mark)
{
    buffer_patch_u32(out, mark, (uint32_t)(buffer_size(out) - mark));
}

void message_put(struct buffer *out, struct message message)
{
    size_t mark = message_begin(out, message.type);

    buffer_put(out, message.body);
    message_end(out, mark);
}

void message_put_empty(struct buffer *out, unsigned char type)
{
    message_put(out, (struct message){.type = type});
}

void message_put_string(struct buffer *out, unsigned char type, struct slice text)
{
    size_t mark = message_begin(out, type);

    buffer_put_string(out, text);
    message_end(out, mark);
}

void message_put_parameter(struct buffer *out, struct slice name, struct slice value)
{
    size_t mark = message_begin(out, BACKEND_PARAMETER_STATUS);

    buffer_put_string(out, name);
    buffer_put_string(out, value);
    message_end(out, mark);
}

static void put_field(struct buffer *out, char code, const char *text)
{
    if (!text || !*text)
        return;
    buffer_put_u8(out, (uint8_t)code);
    buffer_put_string(out, slice_of(text));
}

void message_put_error(struct buffer *out, enum severity severity, const struct error *error)
{
    static const char *const names[] = {
        [SEVERITY_WARNING] = "WARNING",
        [SEVERITY_ERROR] = "ERROR",
        [SEVERITY_FATAL] = "FATAL",
    };
    size_t mark = message_begin(out, severity == SEVERITY_WARNING ? BACKEND_NOTICE : BACKEND_ERROR);

    put_field(out, 'S', names[severity]);
    put_field(out, 'V', names[severity]);
    put_field(out, 'C', error->sqlstate);
    put_field(out, 'M', error->message);
    put_field(out, 'D', error->detail);
    put_field(out, 'H', error->hint);
    if (error->position)
        buffer_printf(out, "P%u%c", error->position, '\0');
    put_field(out, 'R', error->routine);
    buffer_put_u8(out, 0);
    message_end(out, mark);
}

struct slice message_error_field(struct slice body, char code)
{
    struct cursor cursor = cursor_on(body);

    for (uint8_t found; (found = cursor_u8(&cursor)) != 0;) {
        struct slice text = cursor_string(&cursor);
        if (found == (uint8_t)code && !cursor.failed)
            return text;
    }
    return (struct slice){};
}

static const char *text_field(struct slice body, char code)
{
    struct slice field = message_error_field(body, code);
    return field.data ? field.data : "";
}

void message_read_error(struct slice body, struct error *error)
{
    error_set(error, text_field(body, 'C'), "%s", text_field(body, 'M'));
    error_detail(error, "%s", text_field(body, 'D'));
    error_hint(error, "%s", text_field(body, 'H'));
}
