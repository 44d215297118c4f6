#include "proxy/http/pages.h"

#include "proxy/http/metrics.h"
#include "proxy/server/staff.h"

#include <event2/buffer.h>
#include <stdlib.h>

struct scrape {
    struct census census;
    struct config *config; /* a reference */
    struct evhttp_request *request;
};

static void send_page(struct evhttp_request *request, int status, const char *type,
                      struct slice body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size) < 0)
        status = HTTP_INTERNAL;
    evhttp_send_reply(request, status, nullptr, nullptr);
}

void pages_say(struct evhttp_request *request, int status, const char *line)
{
    send_page(request, status, "text/plain; charset=utf-8", slice_of(line));
}

static void answer_health(struct staff *staff, struct evhttp_request *request)
{
    if (staff_is_draining(staff))
        pages_say(request, HTTP_SERVUNAVAIL, "draining\n");
    else
        pages_say(request, HTTP_OK, "ok\n");
}

static void on_counted(struct census *census)
{
    struct scrape *scrape = CONTAINER_OF(census, struct scrape, census);
    struct buffer page = {};

    metrics_put(&page, census);
    if (page.failed)
        pages_say(scrape->request, HTTP_INTERNAL, "out of memory\n");
    else
        send_page(scrape->request, HTTP_OK, METRICS_CONTENT_TYPE, buffer_slice(&page));
    buffer_clear(&page);
    config_release(scrape->config);
    free(scrape);
}

static void answer_metrics(struct staff *staff, struct evhttp_request *request)
{
    struct config *config = staff_config(staff);
    struct scrape *scrape = malloc(sizeof *scrape);

    if (scrape) {
        *scrape =
            (struct scrape){{staff, staff->home, config, .done = on_counted}, config, request};
        if (census_start(&scrape->census))
            return;
    }
    pages_say(request, HTTP_INTERNAL, "out of memory\n");
    config_release(config);
    free(scrape);
}

static const struct {
    const char *path;
    void (*answer)(struct staff *staff, struct evhttp_request *request);
} pages[] = {
    {"/healthz", answer_health},
    {"/metrics", answer_metrics},
};

bool pages_answer(struct staff *staff, struct evhttp_request *request)
{
    struct slice path = slice_of(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));

    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        if (!slice_is(path, pages[i].path))
            continue;
        if (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) {
            pages[i].answer(staff, request);
        } else {
            evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
            pages_say(request, HTTP_BADMETHOD, "only GET and HEAD are allowed here\n");
        }
        return true;
    }
    return false;
}
