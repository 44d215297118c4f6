/* Framing, and the messages that more than one module writes. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

enum frontend_type {
    FRONTEND_BIND = 'B',
    FRONTEND_CLOSE = 'C',
    FRONTEND_COPY_DATA = 'd',
    FRONTEND_COPY_DONE = 'c',
    FRONTEND_COPY_FAIL = 'f',
    FRONTEND_DESCRIBE = 'D',
    FRONTEND_EXECUTE = 'E',
    FRONTEND_FLUSH = 'H',
    FRONTEND_FUNCTION_CALL = 'F',
    FRONTEND_PARSE = 'P',
    FRONTEND_PASSWORD = 'p',
    FRONTEND_QUERY = 'Q',
    FRONTEND_SYNC = 'S',
    FRONTEND_TERMINATE = 'X',
};

enum backend_type {
    BACKEND_AUTHENTICATION = 'R',
    BACKEND_BIND_COMPLETE = '2',
    BACKEND_CLOSE_COMPLETE = '3',
    BACKEND_COMMAND_COMPLETE = 'C',
    BACKEND_COPY_DATA = 'd',
    BACKEND_COPY_DONE = 'c',
    BACKEND_COPY_OUT = 'H',
    BACKEND_DATA_ROW = 'D',
    BACKEND_EMPTY_QUERY = 'I',
    BACKEND_ERROR = 'E',
    BACKEND_KEY_DATA = 'K',
    BACKEND_NEGOTIATE_VERSION = 'v',
    BACKEND_NO_DATA = 'n',
    BACKEND_NOTICE = 'N',
    BACKEND_PARAMETER_DESCRIPTION = 't',
    BACKEND_PARAMETER_STATUS = 'S',
    BACKEND_PARSE_COMPLETE = '1',
    BACKEND_PORTAL_SUSPENDED = 's',
    BACKEND_READY = 'Z',
    BACKEND_ROW_DESCRIPTION = 'T',
};

enum decoded {
    DECODED_COMPLETE,
    DECODED_NEED_MORE,
    DECODED_INVALID,
};

enum {
    MESSAGE_HEADER_BYTES = 5
};

struct message {
    unsigned char type;
    struct slice body;
};

/*
 * Takes one message off the front of `input`; the body points into it. A body longer than `limit`
 * is invalid. Once the header is there, the type and the body's size are set whatever the result.
 */
[[nodiscard]] enum decoded message_next(struct slice *input, size_t limit, struct message *message);

/* Write the body between these two; the first returns a mark for the second. */
size_t message_begin(struct buffer *out, unsigned char type);
void message_end(struct buffer *out, size_t mark);

void message_put(struct buffer *out, struct message message);
void message_put_empty(struct buffer *out, unsigned char type);
/* A message whose body is one string, such as CommandComplete or Query. */
void message_put_string(struct buffer *out, unsigned char type, struct slice text);
void message_put_parameter(struct buffer *out, struct slice name, struct slice value);

enum severity {
    SEVERITY_WARNING, /* a NoticeResponse */
    SEVERITY_ERROR,
    SEVERITY_FATAL,
};

void message_put_error(struct buffer *out, enum severity severity, const struct error *error);

/* One field of an ErrorResponse or NoticeResponse, such as 'C'; a NULL slice if it is absent. */
struct slice message_error_field(struct slice body, char code);

/* The code, message, detail and hint of an ErrorResponse. */
void message_read_error(struct slice body, struct error *error);
