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
        return nullptr;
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
    exchange->grounding = nullptr;
    exchange->admin_call = nullptr;
}

void exchange_drop(struct exchange *exchange)
{
    struct sessions *sessions = exchange->session->worker->sessions;

    exchange_stop(exchange);
    exchange->session->exchange = nullptr;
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
        request->paused = session->stream.writable != nullptr;
    }
}

static void on_done(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct session *session = exchange->session;

    exchange->grounding = nullptr;
    exchange->admin_call = nullptr;
    exchange->judged->has_run |= request->goal == REQUEST_EXECUTE && !*request->sqlstate;
    results_finish(exchange);
    session_advance(session);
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

static bool send_to_ground(struct exchange *exchange, bool, struct error *error)
{
    struct session *session = exchange->session;

    exchange->grounding = grounding_start(session->worker, &session->caller, &exchange->request);
    return exchange->grounding ? await_replies(exchange) : error_no_memory(error);
}

static bool send_to_admin(struct exchange *exchange, bool, struct error *error)
{
    struct session *session = exchange->session;

    exchange->admin_call = admin_start(session->worker, &session->caller, &exchange->request);
    return exchange->admin_call ? await_replies(exchange) : error_no_memory(error);
}

static bool answer_here(struct exchange *exchange, bool, struct error *error)
{
    struct message message;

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
        return nullptr;
    }
    exchange->judged = judged_retain(judged);
    exchange->statement = statement;
    exchange->route = statement_route(session, statement);
    exchange->request.goal = goal;
    exchange->request.user = session->caller.user->name;
    exchange->request.statement = statement;
    exchange->request.bind = bind_nothing;
    exchange->request.timeout_ms = judging_time_left(session, exchange->route == ROUTE_SOURCE);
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
        return nullptr;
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
