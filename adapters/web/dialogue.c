#include "adapters/web/dialogue.h"

#include "adapters/web/header.h"
#include "adapters/web/rpc.h"
#include "adapters/web/status.h"
#include "adapters/web/tool.h"

#include <inttypes.h>
#include <stdlib.h>

#define MODERN_VERSION "2026-07-28"
#define CLIENT_INFO "{\"name\":\"groundwire\",\"version\":\"" GROUNDWIRE_VERSION "\"}"
#define MODERN_META                                                            \
    "\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"" MODERN_VERSION \
    "\",\"io.modelcontextprotocol/clientCapabilities\":{},"                    \
    "\"io.modelcontextprotocol/clientInfo\":" CLIENT_INFO "}"

enum {
    MOST_PAGES = 100,
    /* Bounds on how long a list of tools is believed, whatever its ttlMs says. */
    LEAST_TRUST_MS = 1000,
    MOST_TRUST_MS = 60000,
};

static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26"};

bool dialogue_is_modern(const struct dialogue *dialogue)
{
    return dialogue->state == DIALOGUE_DISCOVERING ||
           slice_is(slice_of(dialogue->version), MODERN_VERSION);
}

static void replace(struct json_object **place, struct json_object *taken)
{
    json_object_put(*place);
    *place = taken;
}

static void forget_server(struct dialogue *dialogue)
{
    free(dialogue->session);
    dialogue->session = nullptr;
    dialogue->version = nullptr;
    dialogue->trusted_until = 0;
    dialogue->state = DIALOGUE_DISCOVERING;
}

static bool start_listing(struct dialogue *dialogue)
{
    replace(&dialogue->cursor, nullptr);
    dialogue->pages = 0;
    dialogue->state = DIALOGUE_LISTING;
    return true;
}

static void put_initialize(const struct dialogue *, struct buffer *out)
{
    buffer_printf(out, "\"protocolVersion\":\"%s\",\"capabilities\":{},\"clientInfo\":" CLIENT_INFO,
                  legacy_versions[0]);
}

static void put_cursor(const struct dialogue *dialogue, struct buffer *out)
{
    if (!dialogue->cursor)
        return;
    buffer_put(out, SLICE("\"cursor\":"));
    rpc_put_json(out, dialogue->cursor);
}

static void put_call(const struct dialogue *dialogue, struct buffer *out)
{
    buffer_put(out, SLICE("\"name\":"));
    rpc_put_json(out, json_object_object_get(dialogue->tool, "name"));
    buffer_put(out, SLICE(",\"arguments\":"));
    rpc_put_json(out, dialogue->arguments);
}

static void put_cancel(const struct dialogue *dialogue, struct buffer *out)
{
    buffer_printf(out, "\"requestId\":%" PRId64, dialogue->id);
}

static bool lists_modern_version(struct json_object *result)
{
    struct json_object *versions = rpc_member(result, "supportedVersions", json_type_array);

    for (size_t i = 0; versions && i < json_object_array_length(versions); i++) {
        if (slice_is(exact_json_text(json_object_array_get_idx(versions, i)), MODERN_VERSION))
            return true;
    }
    return false;
}

static struct json_object *result_of(const struct dialogue *dialogue,
                                     const struct dialogue_reply *reply, struct error *error);

/* Legacy servers reject this request in every way imaginable, so any rejection means legacy. */
static bool read_discovery(struct dialogue *dialogue, const struct dialogue_reply *reply,
                           struct error *error)
{
    if (status_is_general(reply->status))
        return status_fail(reply->status, error);
    if (!lists_modern_version(result_of(dialogue, reply, error))) {
        dialogue->state = DIALOGUE_INITIALIZING;
        return true;
    }
    dialogue->version = MODERN_VERSION;
    return start_listing(dialogue);
}

static bool read_initialization(struct dialogue *dialogue, const struct dialogue_reply *reply,
                                struct error *error)
{
    struct json_object *result = result_of(dialogue, reply, error);

    if (!result)
        return false;
    if (!header_value_is_valid(reply->session))
        return error_set(error, SQLSTATE_BAD_DATA, "server sent an invalid session id");
    if (reply->session.size > 0 && !(dialogue->session = slice_copy(reply->session)))
        return error_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(legacy_versions); i++) {
        if (slice_is(rpc_text(result, "protocolVersion"), legacy_versions[i])) {
            dialogue->version = legacy_versions[i];
            dialogue->state = DIALOGUE_ANNOUNCING;
            return true;
        }
    }
    error_set(error, SQLSTATE_UNSUPPORTED, "server speaks no supported version of MCP");
    return error_detail(error, "Those are " MODERN_VERSION ", %s, %s and %s.", legacy_versions[0],
                        legacy_versions[1], legacy_versions[2]);
}

static bool read_acknowledgement(struct dialogue *dialogue, const struct dialogue_reply *reply,
                                 struct error *error)
{
    return reply->status / 100 == 2 ? start_listing(dialogue) : status_fail(reply->status, error);
}

static bool turn_page(struct dialogue *dialogue, struct json_object *page, struct error *error)
{
    replace(&dialogue->cursor, json_object_get(rpc_member(page, "nextCursor", json_type_string)));
    if (!dialogue->cursor)
        return error_set(error, SQLSTATE_UNDEFINED_OBJECT, "server has no tool \"%s\"",
                         dialogue->tool_name);
    return ++dialogue->pages < MOST_PAGES ||
           error_set(error, SQLSTATE_PAST_LIMIT,
                     "list of tools is longer than the limit of %d pages", MOST_PAGES);
}

static int64_t trust_ms(struct json_object *page)
{
    int64_t asked = json_object_get_int64(rpc_member(page, "ttlMs", json_type_int));

    if (asked < LEAST_TRUST_MS)
        return LEAST_TRUST_MS;
    return asked < MOST_TRUST_MS ? asked : MOST_TRUST_MS;
}

static bool read_page(struct dialogue *dialogue, const struct dialogue_reply *reply,
                      struct error *error)
{
    struct json_object *page = result_of(dialogue, reply, error);
    struct json_object *tool = nullptr;

    if (!page || !tool_find(page, dialogue->tool_name, &tool, error))
        return false;
    if (!tool)
        return turn_page(dialogue, page, error);
    if (dialogue_is_modern(dialogue) && !tool_add_headers(tool, nullptr, nullptr, error))
        return false;
    replace(&dialogue->tool, json_object_get(tool));
    dialogue->trusted_until = reply->now + trust_ms(page) * 1000;
    dialogue->state = dialogue->arguments ? DIALOGUE_CALLING : DIALOGUE_DONE;
    return true;
}

static bool read_output(struct dialogue *dialogue, const struct dialogue_reply *reply,
                        struct error *error)
{
    struct json_object *result = result_of(dialogue, reply, error);

    dialogue->state = DIALOGUE_DONE;
    return result && tool_output(result, &dialogue->output, error);
}

static bool read_farewell(struct dialogue *dialogue, const struct dialogue_reply *, struct error *)
{
    dialogue->state = dialogue->state == DIALOGUE_CANCELLING ? DIALOGUE_LEAVING : DIALOGUE_DONE;
    return true;
}

static const struct step {
    const char *method;
    bool is_request;
    void (*put_parameters)(const struct dialogue *dialogue, struct buffer *out);
    bool (*read)(struct dialogue *dialogue, const struct dialogue_reply *reply,
                 struct error *error);
} steps[DIALOGUE_DONE + 1] = {
    [DIALOGUE_DISCOVERING] = {"server/discover", true, nullptr, read_discovery},
    [DIALOGUE_INITIALIZING] = {"initialize", true, put_initialize, read_initialization},
    [DIALOGUE_ANNOUNCING] = {"notifications/initialized", false, nullptr, read_acknowledgement},
    [DIALOGUE_LISTING] = {"tools/list", true, put_cursor, read_page},
    [DIALOGUE_CALLING] = {"tools/call", true, put_call, read_output},
    [DIALOGUE_CANCELLING] = {"notifications/cancelled", false, put_cancel, read_farewell},
    [DIALOGUE_LEAVING] = {nullptr, false, nullptr, read_farewell},
};

static struct json_object *result_of(const struct dialogue *dialogue,
                                     const struct dialogue_reply *reply, struct error *error)
{
    if (status_has_answer(reply->status))
        return rpc_result(reply->response, steps[dialogue->state].method, error);
    status_fail(reply->status, error);
    return nullptr;
}

bool dialogue_awaits_response(const struct dialogue *dialogue)
{
    return steps[dialogue->state].is_request;
}

void dialogue_begin(struct dialogue *dialogue, struct json_object *arguments, int64_t now)
{
    dialogue_end(dialogue);
    dialogue->arguments = arguments;
    dialogue->restarted = false;
    if (!dialogue->version || dialogue->state == DIALOGUE_ANNOUNCING)
        forget_server(dialogue);
    else if (arguments && now < dialogue->trusted_until)
        dialogue->state = DIALOGUE_CALLING;
    else
        start_listing(dialogue);
}

bool dialogue_part(struct dialogue *dialogue, bool in_mid_request)
{
    /* Hanging up does not cancel within a session. Without one, the id might be another's. */
    bool cancels = in_mid_request && dialogue_awaits_response(dialogue);

    dialogue->state = cancels ? DIALOGUE_CANCELLING : DIALOGUE_LEAVING;
    return dialogue->session != nullptr;
}

static bool set_header(struct pairs *headers, const char *name, const char *value)
{
    return !value || pairs_set(headers, slice_of(name), slice_of(value));
}

bool dialogue_add_headers(const struct dialogue *dialogue, struct pairs *headers)
{
    const char *version = dialogue_is_modern(dialogue) ? MODERN_VERSION : dialogue->version;

    return set_header(headers, "Accept", "application/json, text/event-stream") &&
           set_header(headers, "Content-Type", "application/json") &&
           set_header(headers, "MCP-Protocol-Version", version) &&
           set_header(headers, "Mcp-Session-Id", dialogue->session);
}

/* The modern era repeats parts of the body in headers, for gateways to route by. */
static bool add_routing(const struct dialogue *dialogue, struct pairs *headers, struct error *error)
{
    if (!set_header(headers, "Mcp-Method", steps[dialogue->state].method))
        return error_no_memory(error);
    if (dialogue->state != DIALOGUE_CALLING)
        return true;

    struct buffer name = {};
    header_put_wrapped(&name, slice_of(dialogue->tool_name));
    bool named = !name.failed && pairs_set(headers, SLICE("Mcp-Name"), buffer_slice(&name));
    buffer_clear(&name);
    return named ? tool_add_headers(dialogue->tool, dialogue->arguments, headers, error)
                 : error_no_memory(error);
}

static void put_message(struct dialogue *dialogue, const struct step *step, struct buffer *body)
{
    struct buffer members = {};

    if (step->put_parameters)
        step->put_parameters(dialogue, &members);
    if (dialogue_is_modern(dialogue))
        buffer_put(&members,
                   buffer_size(&members) > 0 ? SLICE("," MODERN_META) : SLICE(MODERN_META));
    rpc_put_request(body, step->is_request ? ++dialogue->id : 0, step->method,
                    buffer_slice(&members));
    body->failed |= members.failed;
    buffer_clear(&members);
}

bool dialogue_write(struct dialogue *dialogue, struct pairs *headers, struct buffer *body,
                    struct error *error)
{
    const struct step *step = &steps[dialogue->state];

    if (step->method)
        put_message(dialogue, step, body);
    if (body->failed || !dialogue_add_headers(dialogue, headers))
        return error_no_memory(error);
    return !dialogue_is_modern(dialogue) || add_routing(dialogue, headers, error);
}

/*
 * A session has expired (404 by the specification, 400 from many servers), the server has changed
 * era, or the tool's headers have changed.
 */
static bool is_outdated(const struct dialogue *dialogue, int status)
{
    return (dialogue->state == DIALOGUE_LISTING || dialogue->state == DIALOGUE_CALLING) &&
           (status == STATUS_BAD_REQUEST || status == STATUS_NOT_FOUND);
}

bool dialogue_read(struct dialogue *dialogue, const struct dialogue_reply *reply,
                   struct error *error)
{
    if (!is_outdated(dialogue, reply->status) || dialogue->restarted)
        return steps[dialogue->state].read(dialogue, reply, error);
    dialogue->restarted = true;
    forget_server(dialogue);
    return true;
}

void dialogue_end(struct dialogue *dialogue)
{
    replace(&dialogue->arguments, nullptr);
    replace(&dialogue->cursor, nullptr);
    replace(&dialogue->output, nullptr);
}

void dialogue_clear(struct dialogue *dialogue)
{
    dialogue_end(dialogue);
    forget_server(dialogue);
    replace(&dialogue->tool, nullptr);
}
