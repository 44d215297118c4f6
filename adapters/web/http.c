/* A JSON API as a Source: one GET, or a POST to a listed path, for each lookup. */
#include "adapters/web/fill.h"
#include "adapters/web/link.h"
#include "adapters/web/path.h"
#include "adapters/web/rpc.h"
#include "adapters/web/status.h"
#include "adapters/web/web.h"

struct http_source {
    struct site site;
    struct strings post_paths;
};

#define AT(member) offsetof(struct http_source, member)

static const struct field fields[] = {
    {"base_url", FIELD_TEXT, AT(site.url), nullptr, "The address that every path is appended to.",
     .required = true},
    {"headers", FIELD_SECRET_MAP, AT(site.headers), nullptr, "Headers to send with every request."},
    {"timeout", FIELD_SECONDS, AT(site.source.timeout_ms), "5", "How long a lookup may take.",
     .least = 1, .most = 300000},
    {"ca_file", FIELD_FILE, AT(site.ca_file), nullptr,
     "The certificate authorities to trust in place of the system's."},
    {"post_paths", FIELD_LIST, AT(post_paths), nullptr, "The only paths that a check may POST to."},
    {},
};

static const struct http_source *settings_of(const struct source *source)
{
    return CONTAINER_OF(source, struct http_source, site.source);
}

static bool prepare(struct source *source, struct error *error)
{
    static const struct site_rules rules = {.url_field = "base_url"};
    const struct http_source *http = settings_of(source);

    for (size_t i = 0; i < http->post_paths.count; i++) {
        if (!path_check(slice_of(http->post_paths.items[i]), error))
            return error_set(error, SQLSTATE_CONFIGURATION, "item %zu of post_paths is an %s",
                             i + 1, error->message);
    }
    return site_check(&http->site, &rules, error);
}

static bool check_method(const struct http_source *http, const struct lookup *lookup,
                         struct error *error)
{
    if (!lookup->post)
        return !lookup->body ||
               error_set(error, SQLSTATE_BAD_PARAMETER, "a GET cannot have a body");
    for (size_t i = 0; i < http->post_paths.count; i++) {
        if (path_same_shape(slice_of(http->post_paths.items[i]), slice_of(lookup->path)))
            return true;
    }
    error_set(error, SQLSTATE_READ_ONLY, "cannot POST to a path that is not in post_paths");
    return error_hint(error, "Use GET, or list the path there if a POST to it only reads.");
}

static bool vet(const struct source *source, const struct lookup *lookup, struct error *error)
{
    return path_check(slice_of(lookup->path), error) &&
           check_method(settings_of(source), lookup, error);
}

static bool put_url(struct buffer *url, const struct site *site, const struct lookup *lookup,
                    struct error *error)
{
    struct slice base = slice_of(site->url);

    while (base.data[base.size - 1] == '/')
        base.size--;
    buffer_put(url, base);
    if (!path_fill(url, slice_of(lookup->path), lookup->values, error))
        return false;
    buffer_put_u8(url, 0);
    return !url->failed || error_no_memory(error);
}

static bool put_body(struct buffer *body, const struct lookup *lookup, struct error *error)
{
    struct json_object *filled = nullptr;

    if (!lookup->body)
        return true;
    if (!fill_json(lookup->body, lookup->values, &filled, error))
        return false;
    rpc_put_json(body, filled);
    json_object_put(filled);
    return !body->failed || error_no_memory(error);
}

static bool send_request(struct web_link *link, struct http_exchange exchange, struct error *error)
{
    struct pairs headers = {};
    bool listed = pairs_set(&headers, SLICE("Accept"), SLICE("application/json")) &&
                  (!exchange.body.data ||
                   pairs_set(&headers, SLICE("Content-Type"), SLICE("application/json")));

    exchange.headers = &headers;
    bool sent = listed ? transfer_start(&link->transfer, &exchange, error) : error_no_memory(error);
    pairs_clear(&headers);
    return sent;
}

static bool ask(struct web_link *link, const struct lookup *lookup, struct error *error)
{
    const struct http_source *http = settings_of(link->link.source);
    struct buffer url = {};
    struct buffer body = {};
    bool sent = put_url(&url, &http->site, lookup, error) && check_method(http, lookup, error) &&
                put_body(&body, lookup, error);

    if (sent) {
        const struct http_exchange get = {"GET", url.data};
        const struct http_exchange post = {"POST", url.data, .body = buffer_slice(&body)};
        sent = send_request(link, lookup->post ? post : get, error);
    }
    buffer_clear(&url);
    buffer_clear(&body);
    return sent;
}

static bool read_reply(const struct transfer *transfer, struct json_object **reply,
                       struct error *error)
{
    if (transfer->state == TRANSFER_FAILED)
        return transfer_fail(transfer, error);
    if (transfer->status == STATUS_NOT_FOUND)
        return error_set(error, SQLSTATE_NO_RECORD, "server answered with HTTP status 404");
    if (!status_has_answer(transfer->status))
        return status_fail(transfer->status, error);
    return records_parse(buffer_slice(&transfer->body), reply, error);
}

static void digest(struct web_link *link)
{
    struct json_object *reply = nullptr;

    if (link->absent && link->transfer.state == TRANSFER_COMPLETE) {
        link->choice.path = nullptr;
        web_link_answer(link, nullptr);
    } else if (read_reply(&link->transfer, &reply, &link->error)) {
        web_link_answer(link, reply);
    } else {
        web_link_fail(link);
    }
    json_object_put(reply);
}

static struct link *open_link(struct source *source, struct error *error)
{
    static const struct web_protocol protocol = {sizeof(struct web_link), ask, digest};
    return web_link_new(source, &protocol, error);
}

static bool ask_head(struct web_link *link, const struct lookup *, struct error *error)
{
    return send_request(link, (struct http_exchange){"HEAD", link->transfer.site->url}, error);
}

/* Any status will do, since base_url itself is seldom a resource. */
static void digest_head(struct web_link *link)
{
    bool reached =
        link->transfer.state == TRANSFER_COMPLETE || transfer_fail(&link->transfer, &link->error);
    link->outcome = reached ? WEB_ANSWERED : WEB_FAILED;
}

static void report_methods(const struct http_source *http, int status, struct buffer *report)
{
    buffer_printf(report, "base_url answers HEAD with HTTP status %d\n", status);
    buffer_printf(report, "what the credentials could write cannot be seen from here\n");
    if (http->post_paths.count == 0)
        buffer_printf(report, "only GET is sent\n");
    for (size_t i = 0; i < http->post_paths.count; i++)
        buffer_printf(report, "POST is allowed to %s\n", http->post_paths.items[i]);
}

static bool inspect(struct source *source, struct buffer *report, struct error *error)
{
    static const struct web_protocol protocol = {sizeof(struct web_link), ask_head, digest_head};
    struct link *base = web_link_new(source, &protocol, error);

    if (!base)
        return false;
    struct web_link *link = CONTAINER_OF(base, struct web_link, link);
    bool reached = web_link_ask_alone(link, source->timeout_ms, error);
    if (reached)
        report_methods(settings_of(source), link->transfer.status, report);
    web_link_close(base);
    return reached;
}

const struct adapter http_adapter = {
    .name = "http",
    .dialect = DIALECT_NONE,
    .capabilities = ADAPTER_RECORDS,
    .source_size = sizeof(struct http_source),
    .fields = fields,
    .prepare = prepare,
    .vet = vet,
    .connect = open_link,
    .close = web_link_close,
    .inspect = inspect,
    .attach = web_link_attach,
    .detach = web_link_detach,
    .submit = web_link_submit,
    .flush = web_link_flush,
    .abandon = web_link_abandon,
    .resume = web_link_resume,
};
