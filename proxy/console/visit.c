#include "proxy/console/visit.h"

#include "proxy/console/emit.h"

#include <event2/buffer.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    REFUSAL_BYTES = 1024
};

/* With Trusted Types required and none allowed, no script can turn text into markup. */
static const char *const standing_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

struct visit *visit_new(struct console *console, struct evhttp_request *request, bool secure)
{
    struct visit *visit = malloc(sizeof *visit);

    if (!visit)
        return nullptr;
    *visit = (struct visit){console, request, staff_config(console->staff), secure};
    const struct sockaddr *from =
        evhttp_connection_get_addr(evhttp_request_get_connection(request));
    if (from)
        address_describe(from, &visit->peer);
    loop_hold(console->staff->home);
    return visit;
}

static bool put_reply(struct evhttp_request *request, const char *type, struct slice body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    for (size_t i = 0; i < COUNT_OF(standing_headers); i++)
        if (evhttp_add_header(headers, standing_headers[i][0], standing_headers[i][1]) < 0)
            return false;
    if (evhttp_add_header(headers, "Content-Type", type) < 0)
        return false;
    return evhttp_request_get_command(request) == EVHTTP_REQ_HEAD ||
           evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size) == 0;
}

/* libevent keeps a request whose client has gone until it is answered, and then frees it. */
void visit_send(struct visit *visit, int status, const char *type)
{
    bool whole = !visit->out.failed && put_reply(visit->request, type, buffer_slice(&visit->out));

    evhttp_send_reply(visit->request, whole ? status : HTTP_SERVUNAVAIL, nullptr, nullptr);
    loop_release(visit->console->staff->home);
    buffer_clear(&visit->out);
    document_free(visit->body);
    config_release(visit->config);
    free(visit);
}

void visit_answer(struct visit *visit, int status)
{
    if (!buffer_size(&visit->out))
        buffer_put(&visit->out, SLICE("{}"));
    visit_send(visit, status, "application/json");
}

bool visit_refuse(struct visit *visit, int status, const char *format, ...)
{
    char message[REFUSAL_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    buffer_reset(&visit->out);
    buffer_put(&visit->out, SLICE("{\"faults\":[{"));
    emit_text(&visit->out, "message", message);
    buffer_put(&visit->out, SLICE("}]}"));
    visit_answer(visit, status);
    return false;
}

const char *visit_header(const struct visit *visit, const char *name)
{
    const char *value = evhttp_find_header(evhttp_request_get_input_headers(visit->request), name);
    return value ? value : "";
}

const char *visit_text(const struct visit *visit, const char *key)
{
    const struct node *member = node_get(visit->body, key);
    return member && member->kind == NODE_SCALAR ? member->text : "";
}
