#include "adapters/request.h"

#include <stdio.h>

size_t request_parameter_count(const struct request *request)
{
    size_t declared = request->types.size / sizeof(uint32_t);
    size_t used = request->statement->parameter_count;

    return declared > used ? declared : used;
}

void request_put_context(struct buffer *settings, const struct pairs *context)
{
    for (size_t i = 0; i < context->count; i++) {
        buffer_put(settings, SLICE("ground.ctx."));
        buffer_put_string(settings, slice_of(context->items[i].name));
        buffer_put_string(settings, slice_of(context->items[i].value));
    }
}

void request_note_error(struct request *request, struct slice error_body)
{
    struct slice code = message_error_field(error_body, 'C');

    (void)snprintf(request->sqlstate, sizeof request->sqlstate, "%s",
                   code.size ? code.data : SQLSTATE_INTERNAL);
}

void request_reply_error(struct request *request, const struct error *error)
{
    /* On the stack, so that even "out of memory" can be reported. */
    char room[sizeof *error + 128];
    struct buffer out = {.data = room, .capacity = sizeof room};

    message_put_error(&out, SEVERITY_ERROR, error);
    struct slice body = slice_after(buffer_slice(&out), MESSAGE_HEADER_BYTES);
    request_reply(request, (struct message){BACKEND_ERROR, body});
}

void request_answer(struct request *const *request, const struct buffer *replies)
{
    struct slice rest = replies->failed ? SLICE("") : buffer_slice(replies);
    struct message message;
    struct error error;

    if (*request && replies->failed) {
        error_no_memory(&error);
        request_reply_error(*request, &error);
    }
    while (*request && message_next(&rest, rest.size, &message) == DECODED_COMPLETE)
        request_reply(*request, message);
    if (*request)
        (*request)->done(*request);
}
