/* Turns a statement or portal into a request, and sends that to whoever answers it. */
#include "proxy/session/exchange.h"

#include "proxy/admin/admin.h"
#include "proxy/ground/ground.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "proxy/session/prepared.h"
#include "proxy/session/statements.h"

#include <stdlib.h>

enum {
    MOST_SPARE_EXCHANGES = 256,
};

void exchange_free(struct exchange *exchange)
{
    matcher_clear(&exchange->matcher);
    buffer_clear(&exchange->settings);
    buffer_clear(&exchange->read_back);
    buffer_clear(&exchange->learned);
    buffer_clear(&exchange->answer);
    free(exchange);
}

struct exchange *exchange_take(struct session *session)
{
    struct sessions *sessions = session->worker->sessions;
    struct exchange *exchange = sessions->spare_exchanges;

    if (exchange) {
        sessions->spare_exchanges = exchange->next_spare;
        sessions->spare_exchange_count--;
    } else if (!(exchange = calloc(1, sizeof *exchange))) {
        return NULL;
    }
    memset(exchange, 0, offsetof(struct exchange, matcher));
    exchange->session = session;
    exchange->limit = UINT64_MAX;
    return session->exchange = exchange;
}

void exchange_stop(struct exchange *exchange)
{
    pool_abandon(&exchange->request);
    if (exchange->grounding)
        grounding_abandon(exchange->grounding);
    if (exchange->admin_call)
        admin_abandon(exchange->admin_call);
    exchange->grounding = NULL;
    exchange->admin_call = NULL;
}

void exchange_drop(struct exchange *exchange)
{
    struct sessions *sessions = exchange->session->worker->sessions;

    exchange_stop(exchange);
    exchange->session->exchange = NULL;
    judged_release(exchange->judged);
    free(exchange->shown);
    if (sessions->spare_exchange_count == MOST_SPARE_EXCHANGES) {
        exchange_free(exchange);
        return;
    }
    buffer_recycle(&exchange->settings);
    buffer_recycle(&exchange->read_back);
    buffer_recycle(&exchange->learned);
    buffer_recycle(&exchange->answer);
    exchange->next_spare = sessions->spare_exchanges;
    sessions->spare_exchanges = exchange;
    sessions->spare_exchange_count++;
}

static void on_reply(struct request *request, struct message message)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct session *session = exchange->session;

    results_take(exchange, message);
    if (exchange->state >= EXCHANGE_FULL && message.type != BACKEND_ERROR) {
        results_finish(exchange);
        session_wake(session);
    } else if (buffer_size(&session->stream.out) >= SESSION_BATCH_BYTES) {
        stream_flush(&session->stream);
        request->paused = session->stream.writable != NULL;
    }
}

static void on_done(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct session *session = exchange->session;

    exchange->grounding = NULL;
    exchange->admin_call = NULL;
    exchange->judged->has_run |= request->goal == REQUEST_EXECUTE && !*request->sqlstate;
    results_finish(exchange);
    session_advance(session);
}

static void add_settings(struct exchange *exchange, unsigned flags)
{
    const struct session *session = exchange->session;
    const struct settings *settings = session->current;
    bool looks = flags & STATEMENT_READS_SETTINGS || exchange->statement->kind == STATEMENT_SHOW;

    if (session_source(session)->forward_context)
        request_put_context(&exchange->settings, &session->caller.context);
    if (looks && !settings_get(settings, "application_name"))
        buffer_put(&exchange->settings, SLICE("application_name\0\0"));
    if (settings)
        buffer_put(
            &exchange->settings,
            (struct slice){settings->text, looks ? settings->visible_size : settings->source_size});
    for (size_t i = 0; i < exchange->statement->change_count; i++)
        buffer_put_string(&exchange->read_back, slice_of(exchange->statement->changes[i].name));
    exchange->request.session.settings = buffer_slice(&exchange->settings);
    exchange->request.session.read_back = buffer_slice(&exchange->read_back);
}

/* Only reads are shown: EXECUTE of a prepared COMMIT would end our own transaction. */
static void show_prepared(struct exchange *exchange, const struct prepared *prepared)
{
    const struct statement *statement = prepared->statement;

    if (prepared_name(prepared).size &&
        (prepared->by_sql || (statement->kind == STATEMENT_QUERY && !statement->change_count)))
        exchange->shown[exchange->request.session.prepared_count++] = (struct named_statement){
            prepared_name(prepared), statement->text, prepared_types(prepared), prepared->by_sql};
}

/* The statement that an EXECUTE runs, or NULL. */
static const struct prepared *executed_by(const struct exchange *exchange)
{
    const struct statement *statement = exchange->statement;
    bool executes = statement->kind == STATEMENT_EXECUTE || statement->kind == STATEMENT_EXPLAIN;

    return executes && statement->name ? prepared_find(exchange->session, slice_of(statement->name))
                                       : NULL;
}

static bool add_prepared(struct exchange *exchange, const struct prepared *executed, unsigned flags)
{
    enum statement_kind kind = exchange->statement->kind;
    bool lists = flags & STATEMENT_READS_PREPARED;

    if (!lists && kind != STATEMENT_PREPARE && kind != STATEMENT_EXECUTE &&
        !(kind == STATEMENT_EXPLAIN && exchange->statement->name))
        return true;
    exchange->shown =
        calloc(lists ? exchange->session->prepared.table.count + 1 : 1, sizeof *exchange->shown);
    if (!exchange->shown)
        return false;
    exchange->request.session.sees_prepared = true;
    exchange->request.session.prepared = exchange->shown;
    if (executed && !lists)
        show_prepared(exchange, executed);
    if (lists)
        RING_EACH (node, &exchange->session->prepared.all)
            show_prepared(exchange, CONTAINER_OF(node, struct prepared, named.place));
    return true;
}

/* A transaction borrows a connection for each statement, unless it needs the same one again. */
static bool needs_lease(const struct exchange *exchange, unsigned flags)
{
    const struct transaction *transaction = &exchange->session->transaction;
    const struct request *request = &exchange->request;
    struct transaction_modes modes = request->session.modes;

    if (transaction->lease.state != LEASE_NONE || transaction->has_clock ||
        request->session.portal.data)
        return true;
    if (request->goal == REQUEST_EXECUTE && exchange->statement->kind == STATEMENT_DECLARE)
        return true;
    if (modes.deferrable == STATED_ON && flags & STATEMENT_READS_SETTINGS)
        return true;
    return modes.isolation != ISOLATION_READ_COMMITTED &&
           statement_takes_snapshot(exchange->statement);
}

static void add_lease(struct exchange *exchange, unsigned flags, bool last)
{
    struct transaction *transaction = &exchange->session->transaction;
    struct request *request = &exchange->request;

    request->session.modes = transaction_modes(exchange->session);
    transaction->has_clock |=
        request->goal == REQUEST_EXECUTE && flags & STATEMENT_READS_CLOCK && !last;
    if (!needs_lease(exchange, flags))
        return;
    request->lease = &transaction->lease;
    request->session.closed_portals = buffer_slice(&transaction->closed_portals);
}

static bool mirror_session(struct exchange *exchange, bool last)
{
    const struct prepared *executed = executed_by(exchange);
    unsigned flags = exchange->statement->flags | (executed ? executed->statement->flags : 0);

    exchange->request.session.doubts_names =
        exchange->statement->presumed && exchange->request.goal == REQUEST_EXECUTE &&
        (exchange->session->caller.match || exchange->session->caller.user->max_rows);
    add_settings(exchange, flags);
    add_lease(exchange, flags, last);
    return add_prepared(exchange, executed, flags) && !exchange->settings.failed &&
           !exchange->read_back.failed && !exchange->session->transaction.closed_portals.failed;
}

static bool await_replies(struct exchange *exchange)
{
    exchange->sent_at = clock_monotonic();
    session_enter(exchange->session, SESSION_WAITING);
    return true;
}

static bool send_to_source(struct exchange *exchange, bool last, struct error *error)
{
    struct session *session = exchange->session;
    struct pool *pool = pool_of(session->worker, session_source(session));

    if (!pool || (session_is_mirrored(session) && !mirror_session(exchange, last)))
        return error_no_memory(error);
    exchange->request.repeated = exchange->judged->has_run;
    exchange->request.shape = exchange->judged->shape;
    pool_submit(pool, &exchange->request);
    return await_replies(exchange);
}

static bool send_to_ground(struct exchange *exchange, bool last, struct error *error)
{
    struct session *session = exchange->session;

    (void)last;
    exchange->grounding = grounding_start(session->worker, &session->caller, &exchange->request);
    return exchange->grounding ? await_replies(exchange) : error_no_memory(error);
}

static bool send_to_admin(struct exchange *exchange, bool last, struct error *error)
{
    struct session *session = exchange->session;

    (void)last;
    exchange->admin_call = admin_start(session->worker, &session->caller, &exchange->request);
    return exchange->admin_call ? await_replies(exchange) : error_no_memory(error);
}

static bool answer_here(struct exchange *exchange, bool last, struct error *error)
{
    struct message message;

    (void)last;
    if (!answers_write(exchange, error))
        return false;
    for (struct slice replies = buffer_slice(&exchange->answer);
         message_next(&replies, SIZE_MAX, &message) == DECODED_COMPLETE;)
        results_take(exchange, message);
    results_finish(exchange);
    return true;
}

static void fail_early(struct exchange *exchange, const struct error *error)
{
    results_fail(exchange, error);
    results_finish(exchange);
}

static void send_request(struct exchange *exchange, bool last)
{
    static bool (*const routes[])(struct exchange *, bool, struct error *) = {
        [ROUTE_PROXY] = answer_here,     [ROUTE_ANSWER] = answer_here,
        [ROUTE_GROUND] = send_to_ground, [ROUTE_ADMIN] = send_to_admin,
        [ROUTE_SOURCE] = send_to_source,
    };
    struct session *session = exchange->session;
    struct error error;

    if (exchange->route == ROUTE_SOURCE || exchange->request.goal == REQUEST_EXECUTE)
        session->transaction.has_snapshot |= statement_takes_snapshot(exchange->statement);
    if (!routes[exchange->route](exchange, last, &error))
        fail_early(exchange, &error);
}

static struct exchange *open_exchange(struct session *session, enum request_goal goal,
                                      struct judged *judged, const struct statement *statement)
{
    struct exchange *exchange = exchange_take(session);

    if (!exchange) {
        struct error error;
        error_no_memory(&error);
        session_fail(session, &error);
        return NULL;
    }
    exchange->judged = judged_retain(judged);
    exchange->statement = statement;
    exchange->route = statement_route(session, statement);
    exchange->request.goal = goal;
    exchange->request.user = session->caller.user->name;
    exchange->request.statement = statement;
    exchange->request.bind = bind_nothing;
    exchange->request.timeout_ms = session->current ? session->current->timeout_ms : 0;
    exchange->request.reply = on_reply;
    exchange->request.done = on_done;
    return exchange;
}

void exchange_describe(struct session *session, struct prepared *prepared)
{
    struct exchange *exchange =
        open_exchange(session, REQUEST_DESCRIBE, prepared->judged, prepared->statement);

    if (!exchange)
        return;
    exchange->prepared = prepared;
    exchange->request.types = prepared_types(prepared);
    send_request(exchange, false);
}

static struct exchange *open_for_portal(struct session *session, enum request_goal goal,
                                        struct portal *portal)
{
    struct exchange *exchange = open_exchange(session, goal, portal->judged, portal->statement);

    if (!exchange)
        return NULL;
    exchange->portal = portal;
    exchange->request.types = portal->types;
    exchange->request.bind = portal->bind;
    if (portal->state == PORTAL_OPEN) {
        exchange->request.session.portal = portal_upstream_name(portal);
        exchange->request.session.portal_exists = true;
    }
    return exchange;
}

void exchange_bind(struct session *session, struct portal *portal)
{
    struct exchange *exchange = open_for_portal(session, REQUEST_BIND, portal);

    if (exchange)
        send_request(exchange, false);
}

/*
 * A row limit is passed on only where the rest is never wanted, or can wait upstream. Otherwise
 * every row is fetched, and the portal keeps those past the limit.
 */
static void pass_limit(struct exchange *exchange, uint32_t limit, bool last)
{
    struct session *session = exchange->session;
    struct portal *portal = exchange->portal;
    const struct statement *statement = exchange->statement;

    if (!limit || session->caller.match || !statement_reads_data(statement))
        return;
    if (last) {
        exchange->request.row_limit = limit;
    } else if (session_is_mirrored(session) && statement->kind == STATEMENT_QUERY &&
               !statement->change_count) {
        /* Drivers fetch one row this way. Asking for another shows that no lease is needed. */
        exchange->request.row_limit = limit + (portal_name(portal).size == 0);
        exchange->request.session.portal = portal_upstream_name(portal);
        portal->upstream = true;
    }
}

static void resume(struct exchange *exchange, bool last)
{
    struct portal *portal = exchange->portal;
    bool has_rows = !slice_starts(buffer_slice(&portal->columns), "n");
    struct error error;

    exchange->resumes = true;
    if (portal->state == PORTAL_FAILED ||
        (!has_rows && portal->statement->kind != STATEMENT_EMPTY)) {
        error_set(&error, SQLSTATE_WRONG_STATE, "portal \"%.*s\" cannot be run",
                  SLICE_ARGS(portal_name(portal)));
        fail_early(exchange, &error);
        return;
    }
    results_send_held(exchange);
    if (portal->state != PORTAL_OPEN || exchange->sent == exchange->limit) {
        results_finish(exchange);
        return;
    }
    if (exchange->limit != UINT64_MAX)
        exchange->request.row_limit = (uint32_t)(exchange->limit - exchange->sent);
    send_request(exchange, last);
}

void exchange_execute(struct session *session, struct portal *portal, uint32_t limit, bool last)
{
    struct exchange *exchange = open_for_portal(session, REQUEST_EXECUTE, portal);
    struct error error;

    if (!exchange)
        return;
    if (limit)
        exchange->limit = limit;
    if (portal->state != PORTAL_BOUND) {
        resume(exchange, last);
    } else if (statement_check(session, portal->statement, &error)) {
        pass_limit(exchange, limit, last);
        send_request(exchange, last);
    } else {
        results_pay(session, OWED_PARSE | OWED_BIND);
        if (session->owed & OWED_COLUMNS && !session->in_query)
            message_put_empty(session_output(session), BACKEND_NO_DATA);
        fail_early(exchange, &error);
    }
}
