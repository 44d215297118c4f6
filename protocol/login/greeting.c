#include "protocol/login/greeting.h"

#include "protocol/cursor.h"
#include "protocol/limits.h"

enum {
    HEADER_BYTES = 8,
    TLS_HANDSHAKE_RECORD = 0x16,
    MAJOR_VERSION = 3,
    CODE_CANCEL = 1234 << 16 | 5678,
    CODE_SSL_REQUEST = 1234 << 16 | 5679,
    CODE_GSS_REQUEST = 1234 << 16 | 5680,
};

static bool malformed(struct error *error)
{
    return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "invalid startup packet layout");
}

static bool check_length(uint32_t length, struct error *error)
{
    if (length > LIMIT_STARTUP_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "startup packet is longer than the limit of %d bytes",
                         LIMIT_STARTUP_BYTES);
    return length >= HEADER_BYTES || malformed(error);
}

static bool read_startup(struct cursor *body, uint32_t version, struct greeting *greeting,
                         struct error *error)
{
    if (version >> 16 != MAJOR_VERSION)
        return error_set(error, SQLSTATE_UNSUPPORTED,
                         "unsupported frontend protocol %u.%u: server supports 3.0", version >> 16,
                         version & UINT16_MAX);
    greeting->minor_version = (uint16_t)version;
    greeting->parameters = body->rest;
    while (cursor_string(body).size)
        cursor_string(body);
    return true;
}

static bool read_packet(struct slice packet, struct greeting *greeting, struct error *error)
{
    struct cursor body = cursor_on(packet);
    uint32_t code = cursor_u32(&body);

    if (code == CODE_CANCEL) {
        greeting->kind = GREETING_CANCEL;
        greeting->process = cursor_u32(&body);
        greeting->secret = cursor_u32(&body);
    } else if (code == CODE_SSL_REQUEST) {
        greeting->kind = GREETING_SSL_REQUEST;
    } else if (code == CODE_GSS_REQUEST) {
        greeting->kind = GREETING_GSS_REQUEST;
    } else if (!read_startup(&body, code, greeting, error)) {
        return false;
    }
    return cursor_finished(&body) || malformed(error);
}

enum decoded greeting_next(struct slice *input, struct greeting *greeting, struct error *error)
{
    *greeting = (struct greeting){.kind = GREETING_STARTUP};
    if (input->size && input->data[0] == TLS_HANDSHAKE_RECORD) {
        greeting->kind = GREETING_TLS_HELLO;
        return DECODED_COMPLETE;
    }

    struct cursor cursor = cursor_on(*input);
    uint32_t length = cursor_u32(&cursor);
    if (cursor.failed)
        return DECODED_NEED_MORE;
    if (!check_length(length, error))
        return DECODED_INVALID;
    struct slice packet = cursor_bytes(&cursor, length - sizeof length);
    if (cursor.failed)
        return DECODED_NEED_MORE;
    *input = cursor.rest;
    return read_packet(packet, greeting, error) ? DECODED_COMPLETE : DECODED_INVALID;
}

bool greeting_is_extension(struct slice name)
{
    return slice_starts_folded(name, "_pq_.");
}

void greeting_negotiate(const struct greeting *greeting, struct buffer *out)
{
    struct cursor cursor = cursor_on(greeting->parameters);
    size_t before = buffer_size(out);
    size_t mark = message_begin(out, BACKEND_NEGOTIATE_VERSION);
    uint32_t count = 0;

    buffer_put_u32(out, MAJOR_VERSION << 16);
    size_t count_at = buffer_size(out);
    buffer_put_u32(out, 0);
    for (struct slice name; (name = cursor_string(&cursor)).size; cursor_string(&cursor)) {
        if (greeting_is_extension(name)) {
            buffer_put_string(out, name);
            count++;
        }
    }
    buffer_patch_u32(out, count_at, count);
    message_end(out, mark);
    if (count == 0 && greeting->minor_version == 0)
        buffer_truncate(out, before);
}

void authentication_put(struct buffer *out, enum authentication code, struct slice data)
{
    size_t mark = message_begin(out, BACKEND_AUTHENTICATION);

    buffer_put_u32(out, code);
    buffer_put(out, data);
    message_end(out, mark);
}
