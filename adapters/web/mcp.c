/* One read-only tool of an MCP server as a Source. This carries a dialogue over Streamable HTTP. */
#include "adapters/web/dialogue.h"
#include "adapters/web/fill.h"
#include "adapters/web/header.h"
#include "adapters/web/link.h"
#include "adapters/web/rpc.h"
#include "adapters/web/sse.h"
#include "adapters/web/status.h"
#include "adapters/web/web.h"
#include "policy/rules/template.h"

enum {
    FAREWELL_MS = 1000,
    LEAST_RESUME_MS = 50,
};

struct mcp_source {
    struct site site;
    char *tool;
    char *arguments;
    char *select;
};

#define AT(member) offsetof(struct mcp_source, member)

static const struct field fields[] = {
    {"endpoint", FIELD_TEXT, AT(site.url), nullptr, "The server's Streamable HTTP address.",
     .required = true},
    {"headers", FIELD_SECRET_MAP, AT(site.headers), nullptr, "Headers to send with every request."},
    {"tool", FIELD_TEXT, AT(tool), nullptr, "The tool to call, which must have readOnlyHint.",
     .required = true},
    {"arguments", FIELD_JSON, AT(arguments), nullptr,
     "The tool's arguments, whose strings may have {name} templates."},
    {"select", FIELD_TEXT, AT(select), nullptr,
     "The dotted path to the records in the tool's output."},
    {"timeout", FIELD_SECONDS, AT(site.source.timeout_ms), "10", "How long a lookup may take.",
     .least = 1, .most = 300000},
    {"ca_file", FIELD_FILE, AT(site.ca_file), nullptr,
     "The certificate authorities to trust in place of the system's."},
    {},
};

struct mcp_link {
    struct web_link web;
    struct dialogue dialogue;

    /* The reply to the dialogue's last message. */
    struct sse events;
    struct json_object *response;
    bool interrupted; /* its stream ended early, and is being resumed */

    /* A legacy server may put a request in that stream, and wait for our response to it. */
    struct json_object *question; /* found by `digest` */
    struct buffer owed;           /* the response, until `courier` is free */
    struct pairs owed_headers;
    struct transfer courier;
};

static const struct mcp_source *settings_of(const struct source *source)
{
    return CONTAINER_OF(source, struct mcp_source, site.source);
}

static struct mcp_link *mcp_link_of(struct link *base)
{
    return CONTAINER_OF(base, struct mcp_link, web.link);
}

static const char *arguments_of(const struct mcp_source *mcp)
{
    return mcp->arguments ? mcp->arguments : "{}";
}

static bool prepare(struct source *source, struct error *error)
{
    static const char *const reserved[] = {
        "Accept",   "Content-Type",         "Last-Event-ID",  "Mcp-Method",
        "Mcp-Name", "MCP-Protocol-Version", "Mcp-Session-Id", nullptr,
    };
    static const struct site_rules rules = {"endpoint", true, reserved};
    const struct mcp_source *mcp = settings_of(source);
    struct json_object *arguments = nullptr;
    bool is_map = exact_json_parse(slice_of(arguments_of(mcp)), &arguments, error) &&
                  json_object_is_type(arguments, json_type_object);

    json_object_put(arguments);
    if (!is_map)
        return error_set(error, SQLSTATE_CONFIGURATION, "arguments must map names to values");
    return template_vet_json(arguments_of(mcp), "arguments", error) &&
           site_check(&mcp->site, &rules, error);
}

static void forget_reply(struct mcp_link *link)
{
    sse_clear(&link->events);
    json_object_put(link->response);
    json_object_put(link->question);
    link->response = link->question = nullptr;
    link->interrupted = false;
}

static bool send_next(struct web_link *web, struct error *error)
{
    struct mcp_link *link = mcp_link_of(&web->link);
    struct pairs headers = {};
    struct buffer body = {};

    forget_reply(link);
    bool sent = dialogue_write(&link->dialogue, &headers, &body, error);
    if (sent) {
        const struct http_exchange exchange = {body.data ? "POST" : "DELETE",
                                               web->transfer.site->url,
                                               &headers,
                                               {body.data, buffer_size(&body)}};
        sent = transfer_start(&web->transfer, &exchange, error);
    }
    pairs_clear(&headers);
    buffer_clear(&body);
    return sent;
}

static bool resume_stream(struct mcp_link *link, struct error *error)
{
    struct pairs headers = {};
    int retry_ms = link->events.retry_ms;
    const struct http_exchange exchange = {
        "GET", link->web.transfer.site->url, &headers,
        .delay_ms = retry_ms > LEAST_RESUME_MS ? retry_ms : LEAST_RESUME_MS};
    bool listed = dialogue_add_headers(&link->dialogue, &headers) &&
                  pairs_set(&headers, SLICE("Last-Event-ID"), buffer_slice(&link->events.last_id));
    bool sent =
        listed ? transfer_start(&link->web.transfer, &exchange, error) : error_no_memory(error);

    pairs_clear(&headers);
    sse_interrupt(&link->events);
    return sent;
}

/* If this fails, the server goes on waiting, and the deadline ends the lookup. */
static void send_owed(struct transfer *courier)
{
    struct mcp_link *link = CONTAINER_OF(courier, struct mcp_link, courier);
    const struct http_exchange exchange = {"POST", courier->site->url, &link->owed_headers,
                                           buffer_slice(&link->owed)};
    struct error error;

    if (exchange.body.size > 0 && !link->owed.failed && !transfer_is_active(courier) &&
        transfer_start(courier, &exchange, &error))
        buffer_clear(&link->owed);
}

static void answer_question(struct mcp_link *link)
{
    buffer_reset(&link->owed);
    pairs_clear(&link->owed_headers);
    if (dialogue_add_headers(&link->dialogue, &link->owed_headers))
        rpc_put_response(&link->owed, link->question);
    json_object_put(link->question);
    link->question = nullptr;
    send_owed(&link->courier);
}

static bool vet(const struct source *, const struct lookup *lookup, struct error *error)
{
    if (!lookup->path && !lookup->post && !lookup->body)
        return true;
    error_set(error, SQLSTATE_BAD_PARAMETER, "an MCP source takes no path, method or body");
    return error_hint(error, "Leave them out, as in ground.fetch(args).");
}

static bool ask(struct web_link *web, const struct lookup *lookup, struct error *error)
{
    const struct mcp_source *mcp = settings_of(web->link.source);
    struct json_object *arguments = nullptr;

    if (lookup && !vet(web->link.source, lookup, error))
        return false;
    if (lookup && !fill_json(arguments_of(mcp), lookup->values, &arguments, error))
        return false;
    if (!web->choice.path)
        web->choice.path = mcp->select;
    dialogue_begin(&mcp_link_of(&web->link)->dialogue, arguments, clock_monotonic());
    return send_next(web, error);
}

static bool take_message(struct mcp_link *link, struct slice text, struct error *error)
{
    struct json_object *message = nullptr;

    /* Whatever a server makes of the first request, all it tells us is that it is not modern. */
    if (!records_parse(text, &message, error))
        return link->dialogue.state == DIALOGUE_DISCOVERING;
    enum rpc_kind kind = rpc_kind_of(message, link->dialogue.id);
    if (kind == RPC_RESPONSE) {
        link->response = message;
    } else if (kind == RPC_REQUEST && !dialogue_is_modern(&link->dialogue)) {
        json_object_put(link->question);
        link->question = message;
    } else {
        json_object_put(message);
    }
    return true;
}

static bool take_events(struct mcp_link *link, struct error *error)
{
    struct buffer *body = &link->web.transfer.body;
    struct slice input = buffer_slice(body);
    enum decoded decoded = DECODED_COMPLETE;

    while (!link->response && (decoded = sse_next(&link->events, &input)) == DECODED_COMPLETE) {
        if (!take_message(link, buffer_slice(&link->events.data), error))
            return false;
    }
    buffer_truncate(body, 0);
    return decoded != DECODED_INVALID || error_no_memory(error);
}

static bool is_stream(const struct mcp_link *link)
{
    const struct transfer *transfer = &link->web.transfer;

    return dialogue_awaits_response(&link->dialogue) && status_has_answer(transfer->status) &&
           slice_starts_folded(transfer_header(transfer, "Content-Type"), "text/event-stream");
}

static bool can_resume(const struct mcp_link *link)
{
    const struct transfer *transfer = &link->web.transfer;
    struct slice id = buffer_slice(&link->events.last_id);

    return is_stream(link) && !dialogue_is_modern(&link->dialogue) && id.size > 0 &&
           header_value_is_valid(id) && transfer->failure != CURLE_WRITE_ERROR;
}

/* Hands the dialogue a whole reply. */
static bool advance(struct mcp_link *link, struct error *error)
{
    const struct transfer *transfer = &link->web.transfer;
    const struct dialogue_reply reply = {transfer->status, link->response,
                                         transfer_header(transfer, "Mcp-Session-Id"),
                                         clock_monotonic()};
    bool read = dialogue_read(&link->dialogue, &reply, error);

    forget_reply(link);
    return read;
}

static bool take_ending(struct mcp_link *link, struct error *error)
{
    const struct transfer *transfer = &link->web.transfer;

    if (link->response)
        return advance(link, error);
    if (can_resume(link))
        return link->interrupted = true;
    if (transfer->state == TRANSFER_FAILED)
        return transfer_fail(transfer, error);
    if (link->interrupted || (is_stream(link) && link->dialogue.state != DIALOGUE_DISCOVERING))
        return error_set(error, SQLSTATE_CONNECTION_FAILURE, "stream ended before the response");
    if (dialogue_awaits_response(&link->dialogue) && status_has_answer(transfer->status) &&
        !take_message(link, buffer_slice(&transfer->body), error))
        return false;
    return advance(link, error);
}

static void digest(struct web_link *web)
{
    struct mcp_link *link = mcp_link_of(&web->link);
    struct dialogue *dialogue = &link->dialogue;

    if ((is_stream(link) && !take_events(link, &web->error)) ||
        (!transfer_is_active(&web->transfer) && !take_ending(link, &web->error)))
        web_link_fail(web);
    else if (dialogue->state == DIALOGUE_DONE && dialogue->arguments)
        web_link_answer(web, dialogue->output);
    else if (dialogue->state == DIALOGUE_DONE)
        web->outcome = WEB_ANSWERED;

    if (web->outcome != WEB_OPEN) {
        forget_reply(link);
        dialogue_end(dialogue);
    }
}

static bool proceed(struct web_link *web, struct error *error)
{
    struct mcp_link *link = mcp_link_of(&web->link);

    if (link->question)
        answer_question(link);
    if (!transfer_is_active(&web->transfer))
        return link->interrupted ? resume_stream(link, error) : send_next(web, error);
    if (link->response)
        transfer_wind_down(&web->transfer);
    return true;
}

static struct link *open_link(struct source *source, struct error *error)
{
    static const struct web_protocol protocol = {sizeof(struct mcp_link), ask, digest, proceed};
    struct link *base = web_link_new(source, &protocol, error);

    if (base) {
        struct mcp_link *link = mcp_link_of(base);
        link->dialogue.tool_name = settings_of(source)->tool;
        link->courier = (struct transfer){link->web.transfer.site, send_owed};
    }
    return base;
}

static bool attach(struct link *base)
{
    transfer_attach(&mcp_link_of(base)->courier, base->loop);
    return web_link_attach(base);
}

static void detach(struct link *base)
{
    transfer_detach(&mcp_link_of(base)->courier);
    web_link_detach(base);
}

static bool ask_farewell(struct web_link *web, const struct lookup *, struct error *error)
{
    return send_next(web, error);
}

/* A server that misses the farewell lets the session expire. */
static void end_session(struct mcp_link *link)
{
    static const struct web_protocol farewell = {sizeof *link, ask_farewell, digest, proceed};
    bool in_mid_request = transfer_is_active(&link->web.transfer);
    struct error error;

    if (!dialogue_part(&link->dialogue, in_mid_request))
        return;
    if (in_mid_request)
        transfer_clear(&link->web.transfer);
    dialogue_end(&link->dialogue);
    link->web.protocol = &farewell;
    (void)!web_link_ask_alone(&link->web, FAREWELL_MS, &error);
}

static void close_link(struct link *base)
{
    struct mcp_link *link = mcp_link_of(base);

    end_session(link);
    forget_reply(link);
    dialogue_clear(&link->dialogue);
    buffer_clear(&link->owed);
    pairs_clear(&link->owed_headers);
    transfer_clear(&link->courier);
    web_link_close(base);
}

static bool inspect(struct source *source, struct buffer *report, struct error *error)
{
    struct link *base = open_link(source, error);

    if (!base)
        return false;
    struct mcp_link *link = mcp_link_of(base);
    bool listed = web_link_ask_alone(&link->web, source->timeout_ms, error);
    if (listed)
        buffer_printf(report,
                      "the server speaks MCP %s\n"
                      "only tool \"%s\" is called, and the server lists it as read-only\n",
                      link->dialogue.version, link->dialogue.tool_name);
    close_link(base);
    return listed;
}

const struct adapter mcp_adapter = {
    .name = "mcp",
    .dialect = DIALECT_NONE,
    .capabilities = ADAPTER_RECORDS,
    .source_size = sizeof(struct mcp_source),
    .fields = fields,
    .prepare = prepare,
    .vet = vet,
    .connect = open_link,
    .close = close_link,
    .inspect = inspect,
    .attach = attach,
    .detach = detach,
    .submit = web_link_submit,
    .flush = web_link_flush,
    .abandon = web_link_abandon,
    .resume = web_link_resume,
};
