#include "proxy/console/console.h"

#include "proxy/console/page.h"
#include "proxy/console/visit.h"

#include <event2/buffer.h>
#include <openssl/rand.h>
#include <stdlib.h>

enum {
    STRANGER_BODY_BYTES = 8 << 10
};

static const struct endpoint {
    const char *path;
    enum evhttp_cmd_type method;
    void (*answer)(struct visit *visit);
    bool open; /* to those who have not logged in */
} endpoints[] = {
    {"/api/login", EVHTTP_REQ_POST, entrance_log_in, .open = true},
    {"/api/logout", EVHTTP_REQ_POST, entrance_log_out},
    {"/api/catalog", EVHTTP_REQ_GET, catalog_answer},
    {"/api/live", EVHTTP_REQ_GET, figures_answer},
    {"/api/sources", EVHTTP_REQ_POST, change_source},
    {"/api/rules", EVHTTP_REQ_POST, change_rule},
    {"/api/test", EVHTTP_REQ_POST, rehearsal_start},
};

static const char *const media_types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

struct console *console_new(struct staff *staff)
{
    struct console *console = calloc(1, sizeof *console);

    if (console && RAND_bytes(console->key, sizeof console->key) == 1 &&
        RAND_bytes(console->passes.key, sizeof console->passes.key) == 1) {
        console->staff = staff;
        return console;
    }
    free(console);
    return nullptr;
}

void console_free(struct console *console)
{
    if (console)
        passes_clear(&console->passes);
    free(console);
}

static const char *media_type_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(media_types); i++)
        if (slice_is(slice_of(strrchr(name, '.')), media_types[i][0]))
            return media_types[i][1];
    return "application/octet-stream";
}

static void serve_file(struct visit *visit, struct slice path)
{
    struct slice name = slice_is(path, "/") ? SLICE("index.html") : slice_after(path, 1);
    const struct page_file *file = page_files;

    while (file->name && !slice_is(name, file->name))
        file++;
    if (!file->name) {
        visit_refuse(visit, HTTP_NOTFOUND, "there is no such page");
        return;
    }
    buffer_put(&visit->out, (struct slice){(const char *)file->bytes, file->size});
    visit_send(visit, HTTP_OK, media_type_of(file->name));
}

static bool read_body(struct visit *visit)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(visit->request);
    size_t size = evbuffer_get_length(input);
    struct error error;
    unsigned line;

    if (!visit->admin && size > STRANGER_BODY_BYTES)
        return visit_refuse(visit, HTTP_ENTITYTOOLARGE, "a login is at most %d bytes",
                            STRANGER_BODY_BYTES);
    visit->body = document_parse((struct slice){(const char *)evbuffer_pullup(input, -1), size},
                                 &line, &error);
    if (visit->body && visit->body->kind == NODE_MAP)
        return true;
    return visit_refuse(visit, HTTP_BADREQUEST, "could not read the request: %s",
                        visit->body ? "it is not a JSON object" : error.message);
}

static bool may_call(struct visit *visit, const struct endpoint *endpoint)
{
    bool posts = endpoint->method == EVHTTP_REQ_POST;

    if (evhttp_request_get_command(visit->request) != endpoint->method)
        return visit_refuse(visit, HTTP_BADMETHOD, "%s takes %s", endpoint->path,
                            posts ? "POST" : "GET");
    /* Each visit holds the loop, so a stream of them could put off the exit. */
    if (posts && staff_is_draining(visit->console->staff))
        return visit_refuse(visit, HTTP_SERVUNAVAIL, "the server is shutting down");
    return gate_check_origin(visit) && (endpoint->open || entrance_admit(visit)) &&
           (!posts || read_body(visit));
}

void console_handle(struct console *console, struct evhttp_request *request, bool secure)
{
    struct slice path = slice_of(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
    struct visit *visit = visit_new(console, request, secure);
    const struct endpoint *endpoint = endpoints;

    if (!visit) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, nullptr);
        return;
    }
    if (!gate_check_route(visit))
        return;
    while (endpoint < endpoints + COUNT_OF(endpoints) && !slice_is(path, endpoint->path))
        endpoint++;
    if (endpoint == endpoints + COUNT_OF(endpoints))
        serve_file(visit, path);
    else if (may_call(visit, endpoint))
        endpoint->answer(visit);
}
