#include "tests/fuzz/session/puppet.h"

#include "policy/guard/guard.h"
#include "protocol/result.h"
#include "protocol/values/type.h"
#include "proxy/session/setting.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/session/scarcity.h"

enum {
    WIDE_BYTES = 40 << 10,
    MOST_PORTALS = 64,
};

struct result {
    struct stamp next;
    struct plot plot;
};

struct open_portal {
    char name[64]; /* empty if the place is free */
    struct result result;
};

struct puppet {
    struct link link;
    struct ring place;
    bool flushed;
    struct request *request;
    struct plot plot;
    struct buffer replies;
    unsigned steps;
    bool flowing;
    struct open_portal portals[MOST_PORTALS];
    struct open_portal *opened; /* by this request */
};

static struct puppetry play;
static uint32_t result_count;
static struct ring puppets = {&puppets, &puppets};

void puppets_begin(const struct puppetry *puppetry)
{
    play = *puppetry;
    result_count = 0;
}

static struct puppet *puppet_of(struct link *link)
{
    return CONTAINER_OF(link, struct puppet, link);
}

/* Judged afresh, so that a mix-up of texts and verdicts shows. */
static void require_allowed(const struct source *source, struct slice text)
{
    struct guard_options options = {source->adapter->dialect, 15, !slice_is_utf8(text)};
    struct script *script = guard_judge(text, &options);
    enum statement_kind kind = script->statements->kind;

    REQUIRE(script->count == 1);
    REQUIRE((kind >= STATEMENT_EMPTY && kind <= STATEMENT_EXECUTE) || kind == STATEMENT_SET ||
            kind == STATEMENT_SHOW);
    REQUIRE(!play.matched || (kind != STATEMENT_EXPLAIN && kind != STATEMENT_COPY_OUT &&
                              kind != STATEMENT_DECLARE && kind != STATEMENT_FETCH));
    REQUIRE(!play.confined || slice_starts(text, play.rule_query));
    script_free(script);
}

static void inspect_request(const struct source *source, const struct request *request)
{
    const struct request_session *session = &request->session;

    require_allowed(source, request->statement->text);
    for (size_t i = 0; i < session->prepared_count; i++)
        require_allowed(source, session->prepared[i].text);
    for (struct cursor pairs = cursor_on(session->settings); pairs.rest.size;) {
        const struct setting *setting = setting_find(cursor_string(&pairs).data);
        cursor_string(&pairs);
        REQUIRE(!pairs.failed && setting && setting->scope <= SCOPE_PROXY);
    }
    REQUIRE(!request->lease || source->adapter->capabilities & ADAPTER_SESSIONS);
    REQUIRE(request->lease || !session->portal.data);
}

static struct open_portal *find_portal(struct puppet *puppet, struct slice name)
{
    for (size_t i = 0; i < MOST_PORTALS; i++)
        if (slice_is(name, puppet->portals[i].name))
            return &puppet->portals[i];
    return nullptr;
}

static struct result *open_portal(struct puppet *puppet, struct slice name, struct result *result)
{
    REQUIRE(puppet->request->lease && !find_portal(puppet, name));
    puppet->opened = find_portal(puppet, SLICE(""));
    REQUIRE(puppet->opened && name.size < sizeof puppet->opened->name);
    snprintf(puppet->opened->name, sizeof puppet->opened->name, "%.*s", SLICE_ARGS(name));
    puppet->opened->result = *result;
    return &puppet->opened->result;
}

static void close_portals(struct puppet *puppet, struct slice names)
{
    for (struct cursor cursor = cursor_on(names); cursor.rest.size;) {
        struct open_portal *portal = find_portal(puppet, cursor_string(&cursor));
        if (portal)
            portal->name[0] = '\0';
    }
}

static void put_row(struct buffer *out, struct result *result, bool copies)
{
    static const char padding[WIDE_BYTES];
    bool fails = result->plot.fate == FATE_MISMATCH && result->plot.step == result->next.row;
    const struct slice values[] = {
        fails ? SLICE("no") : SLICE("ok"),
        {(const char *)&result->next, sizeof result->next},
        {padding, result->plot.fate == FATE_WIDE ? WIDE_BYTES : 0},
    };
    size_t mark = message_begin(out, copies ? BACKEND_COPY_DATA : BACKEND_DATA_ROW);

    buffer_put_u16(out, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buffer_put_u32(out, (uint32_t)values[i].size);
        buffer_put(out, values[i]);
    }
    message_end(out, mark);
    result->next.row++;
}

static void put_rows(struct buffer *out, struct result *result, uint32_t limit, bool copies)
{
    uint32_t count = 0;

    if (copies)
        message_put(out, (struct message){BACKEND_COPY_OUT, SLICE("\0\0\0")});
    for (; result->next.row < result->next.rows && (!limit || count < limit); count++)
        put_row(out, result, copies);
    if (copies)
        message_put_empty(out, BACKEND_COPY_DONE);
    if (limit && count == limit)
        message_put_empty(out, BACKEND_PORTAL_SUSPENDED);
    else
        result_put_count(out, count);
}

static struct result new_result(const struct puppet *puppet)
{
    struct plot plot = puppet->plot;
    const struct statement *statement = puppet->request->statement;
    bool exempt = statement->flags & STATEMENT_EXEMPT || statement->kind == STATEMENT_SHOW;
    uint32_t flags = (plot.fate == FATE_MISMATCH && plot.step < plot.rows ? STAMP_MISMATCH : 0) |
                     (exempt ? STAMP_EXEMPT : 0);

    return (struct result){{STAMP_MAGIC, result_count++, 0, plot.rows, flags}, plot};
}

static void execute(struct puppet *puppet, bool has_rows)
{
    const struct request *request = puppet->request;
    const struct statement *statement = request->statement;
    struct result fresh = new_result(puppet);
    struct result *result = &fresh;

    if (request->session.portal_exists)
        result = &find_portal(puppet, request->session.portal)->result;
    else if (request->session.portal.data)
        result = open_portal(puppet, request->session.portal, result);
    else if (statement->kind == STATEMENT_DECLARE)
        open_portal(puppet, slice_of(statement->name), result);

    if (has_rows || statement->kind == STATEMENT_COPY_OUT)
        put_rows(&puppet->replies, result, has_rows ? request->row_limit : 0, !has_rows);
    else
        message_put_string(&puppet->replies, BACKEND_COMMAND_COMPLETE, SLICE("DONE"));
    for (struct cursor names = cursor_on(request->session.read_back); names.rest.size;)
        message_put_parameter(&puppet->replies, cursor_string(&names), SLICE("UTF8"));
}

static void write_replies(struct puppet *puppet)
{
    const struct request *request = puppet->request;
    enum statement_kind kind = request->statement->kind;
    bool resumes = request->session.portal_exists;
    bool has_rows = resumes || kind == STATEMENT_QUERY || kind == STATEMENT_EXPLAIN ||
                    kind == STATEMENT_FETCH || kind == STATEMENT_EXECUTE || kind == STATEMENT_SHOW;
    const struct column columns[] = {
        {SLICE("status"), TYPE_TEXT},
        {SLICE("stamp"), TYPE_BYTEA},
        {SLICE("padding"), puppet->plot.fate == FATE_RETYPED ? TYPE_TEXT : TYPE_BYTEA},
    };

    close_portals(puppet, request->session.closed_portals);
    REQUIRE(!resumes || find_portal(puppet, request->session.portal));
    if (!resumes)
        message_put_empty(&puppet->replies, BACKEND_PARSE_COMPLETE);
    if (request->goal == REQUEST_DESCRIBE)
        result_put_parameters(&puppet->replies, request->types, request->statement->parameter_count,
                              TYPE_TEXT);
    else if (!resumes)
        message_put_empty(&puppet->replies, BACKEND_BIND_COMPLETE);
    result_put_columns(&puppet->replies, columns, has_rows ? COUNT_OF(columns) : 0);
    if (request->goal == REQUEST_EXECUTE)
        execute(puppet, has_rows);
}

static void submit(struct link *link, struct request *request)
{
    struct puppet *puppet = puppet_of(link);
    bool applied = scarcity_apply(false);

    REQUIRE(!puppet->request);
    inspect_request(link->source, request);
    puppet->request = request;
    puppet->plot = (struct plot){.rows = 2};
    if (play.plots.size)
        memcpy(&puppet->plot, play.plots.data, sizeof puppet->plot);
    play.plots = slice_after(play.plots, sizeof puppet->plot);
    puppet->steps = 0;
    puppet->flowing = false;
    puppet->opened = nullptr;
    buffer_reset(&puppet->replies);
    write_replies(puppet);
    scarcity_apply(applied);
}

static void flush(struct link *link)
{
    puppet_of(link)->flushed = true;
}

static void abandon(struct link *link, struct request *request)
{
    REQUIRE(puppet_of(link)->request == request);
    puppet_of(link)->request = nullptr;
}

static void release(struct link *link)
{
    struct puppet *puppet = puppet_of(link);

    for (size_t i = 0; i < MOST_PORTALS; i++)
        puppet->portals[i].name[0] = '\0';
    puppet->flushed = true;
}

static void finish(struct puppet *puppet)
{
    struct request *request = puppet->request;

    puppet->request = nullptr;
    if (request)
        puppet->link.host->finished(&puppet->link, request);
}

/* Ends the request with the error, or has the pool try again if no row has gone. */
static void give_up(struct puppet *puppet, enum fate fate)
{
    struct request *request = puppet->request;
    struct error error;

    error_set(&error, fate == FATE_BREAK ? SQLSTATE_CONNECTION_FAILURE : SQLSTATE_BAD_DATA, "fate");
    error.position = 1;
    if (puppet->opened)
        puppet->opened->name[0] = '\0';
    if (fate == FATE_ERROR || puppet->flowing) {
        request_reply_error(request, &error);
        finish(puppet);
    } else {
        puppet->request = nullptr;
        puppet->link.host->returned(&puppet->link, request, fate == FATE_BREAK ? &error : nullptr);
    }
    if (fate == FATE_BREAK) {
        puppet->flushed = false;
        link_enter(&puppet->link, LINK_BROKEN);
    }
}

static void meet_fate(struct puppet *puppet)
{
    enum fate fate = puppet->plot.fate;

    puppet->plot.fate = FATE_NONE;
    if (fate == FATE_NOTICE)
        request_reply(puppet->request,
                      (struct message){BACKEND_NOTICE, SLICE("SNOTICE\0C00000\0Mfate\0\0")});
    else if (fate == FATE_CANCEL)
        play.cancel();
    else if (fate == FATE_RELOAD)
        play.reload();
    else if (fate != FATE_RETURN || !puppet->request->lease) /* a lease shares no write */
        give_up(puppet, fate);
}

static void reply(struct puppet *puppet)
{
    struct slice rest = buffer_slice(&puppet->replies);
    struct message message;

    if (message_next(&rest, SIZE_MAX, &message) != DECODED_COMPLETE) {
        finish(puppet);
        return;
    }
    puppet->steps++;
    puppet->flowing |= strchr("DHdCs", message.type) != nullptr;
    request_reply(puppet->request, message);
    buffer_consume(&puppet->replies, MESSAGE_HEADER_BYTES + message.body.size);
}

static bool step(struct puppet *puppet)
{
    if (!puppet->flushed || (puppet->request && puppet->request->paused))
        return false;
    if (!puppet->request) {
        puppet->flushed = false;
        link_enter(&puppet->link, LINK_READY);
    }
    while (puppet->request && !puppet->request->paused) {
        if (puppet->plot.fate >= FATE_NOTICE && puppet->plot.step == puppet->steps) {
            meet_fate(puppet);
            break;
        }
        reply(puppet);
    }
    return true;
}

bool puppets_step()
{
    bool stepped = false;

    RING_EACH (node, &puppets)
        stepped |= step(CONTAINER_OF(node, struct puppet, place));
    return stepped;
}

static bool prepare(struct source *source, struct error *)
{
    source->timeout_ms = 60000;
    return true;
}

static struct link *connect_link(struct source *, struct error *)
{
    struct puppet *puppet = calloc(1, sizeof *puppet);

    REQUIRE(puppet && pairs_set(&puppet->link.parameters, SLICE("server_version"), SLICE("15.1")));
    ring_init(&puppet->place);
    return &puppet->link;
}

static void close_link(struct link *link)
{
    pairs_clear(&link->parameters);
    buffer_clear(&puppet_of(link)->replies);
    free(puppet_of(link));
}

static bool attach(struct link *link)
{
    ring_append(&puppets, &puppet_of(link)->place);
    return true;
}

static void detach(struct link *link)
{
    ring_remove(&puppet_of(link)->place);
}

static const struct field no_fields[] = {{}};

#define PUPPET_OPERATIONS                                                             \
    .source_size = sizeof(struct source), .fields = no_fields, .prepare = prepare,    \
    .connect = connect_link, .close = close_link, .attach = attach, .detach = detach, \
    .submit = submit, .flush = flush, .abandon = abandon, .resume = flush, .release = release

const struct adapter *const adapters[] = {
    &(const struct adapter){"mirror", DIALECT_POSTGRES, ADAPTER_SESSIONS, PUPPET_OPERATIONS},
    &(const struct adapter){"plain", DIALECT_SQLITE, 0, PUPPET_OPERATIONS},
    nullptr,
};
