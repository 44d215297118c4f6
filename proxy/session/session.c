/* The session's states: reading messages, waiting, failing and closing. */
#include "proxy/session/session.h"

#include "protocol/limits.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "proxy/session/prepared.h"
#include "proxy/watch/watch.h"

#include <assert.h>
#include <stdlib.h>

void session_enter(struct session *session, enum session_state state)
{
    if (session->state != SESSION_CLOSED)
        session->state = state;
}

bool session_charge(struct session *session, uint32_t *charged, size_t bytes, struct error *error)
{
    if (bytes > LIMIT_SESSION_BYTES - (session->bytes - *charged)) {
        error_set(
            error, SQLSTATE_PAST_LIMIT,
            "a client's prepared statements, portals and savepoints may hold at most %d bytes",
            LIMIT_SESSION_BYTES);
        return error_hint(error, "Close some of them.");
    }
    session->bytes += (uint32_t)bytes - *charged;
    *charged = (uint32_t)bytes;
    return true;
}

void session_refund(struct session *session, uint32_t *charged, size_t bytes)
{
    if (bytes >= *charged)
        return;
    session->bytes -= *charged - (uint32_t)bytes;
    *charged = (uint32_t)bytes;
}

void session_ready(struct session *session)
{
    if (session->transaction.state == TRANSACTION_IMPLICIT)
        transaction_end(session, true);
    greeting_report_changes(session);

    char status = (char)session->transaction.state;
    message_put(session_output(session), (struct message){BACKEND_READY, {&status, 1}});
    session->flush_due = session->at_rest = true;
    session->judged_ms = 0;
    session_enter(session, SESSION_READING);
}

void session_failed(struct session *session)
{
    if (session->owed & OWED_BIND)
        portal_drop(session, session->owed_portal);
    if (session->owed & OWED_PARSE)
        prepared_drop(session, session->owed_prepared);
    session->owed = 0;
    transaction_abort(session);
    session->flush_due = true;
    session_enter(session, SESSION_SKIPPING);
    if (session->in_query)
        messages_end_query(session);
}

void session_fail(struct session *session, const struct error *error)
{
    message_put_error(session_output(session), SEVERITY_ERROR, error);
    session_failed(session);
}

void session_refuse(struct session *session, struct slice text, const struct error *error)
{
    struct statement_outcome outcome = {text, session_dialect(session), error->sqlstate};

    watch_statement(session->worker, &session->caller, &outcome);
    session_fail(session, error);
}

void session_warn(struct session *session, const char *sqlstate, const char *message)
{
    const char *level = settings_get(session->current, "client_min_messages");
    struct error warning;

    error_set(&warning, sqlstate, "%s", message);
    if (!level || strcasecmp(level, "error") != 0)
        message_put_error(session_output(session), SEVERITY_WARNING, &warning);
}

void session_interrupt(struct session *session, const struct error *error)
{
    if (session->state == SESSION_JUDGING)
        judging_interrupt(session, error);
    if (session->state != SESSION_WAITING)
        return;
    results_fail(session->exchange, error);
    results_finish(session->exchange);
    session_advance(session);
}

static void on_task(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, task);
    struct worker *worker = session->worker;

    session->wake_due = false;
    if (session->state != SESSION_CLOSED) {
        session_advance(session);
        return;
    }
    caller_clear(&session->caller);
    free(session);
    worker_client_left(worker);
}

void session_wake(struct session *session)
{
    if (!session->wake_due)
        loop_defer(session->worker->loop, &session->task);
    session->wake_due = true;
}

static void let_go(struct session *session)
{
    judging_abandon(session);
    if (session->exchange)
        exchange_drop(session->exchange);
    transaction_end(session, false);
    prepared_drop_all(session, true);
    judged_release(session->query);
    settings_assign(&session->initial, nullptr);
    settings_assign(&session->committed, nullptr);
    settings_assign(&session->lasting, nullptr);
    settings_assign(&session->current, nullptr);
    settings_assign(&session->reported, nullptr);
    assert(session->bytes == 0);
    backlog_forget(session);
    sessions_remove(session);
}

void session_close(struct session *session, const struct error *error)
{
    if (session->state == SESSION_CLOSED)
        return;
    session_enter(session, SESSION_CLOSED);
    if (error)
        message_put_error(session_output(session), SEVERITY_FATAL, error);
    stream_flush(&session->stream);
    let_go(session);
    stream_close(&session->stream);
    session_wake(session);
}

void session_dismiss(struct session *session)
{
    struct error error;

    error_set(&error, SQLSTATE_SHUTDOWN, "terminating connection due to administrator command");
    session_close(session, &error);
}

/* Returns false if more input is needed. */
static bool take_message(struct session *session)
{
    struct slice input = buffer_slice(&session->stream.in);
    struct slice following = input;
    struct message message;

    if (session->discard) {
        size_t size = input.size < session->discard ? input.size : session->discard;
        session->discard -= (uint32_t)size;
        stream_consume(&session->stream, size);
        return session->discard == 0;
    }
    enum decoded decoded = message_next(&following, LIMIT_MESSAGE_BYTES, &message);
    if (decoded == DECODED_NEED_MORE)
        return false;
    session->at_rest = false;
    if (!messages_handle(session, message, following) || session->state == SESSION_CLOSED)
        return true;
    if (decoded == DECODED_INVALID)
        session->discard = (uint32_t)message.body.size;
    stream_consume(&session->stream, MESSAGE_HEADER_BYTES + message.body.size - session->discard);
    return true;
}

static bool can_read(struct session *session)
{
    if (session->state != SESSION_READING && session->state != SESSION_SKIPPING)
        return false;
    if (buffer_size(&session->stream.out) >= SESSION_BATCH_BYTES)
        stream_flush(&session->stream);
    return buffer_size(&session->stream.out) < SESSION_BATCH_BYTES;
}

static void follow_reload(struct session *session)
{
    const struct source *before = session_source(session);
    struct lease *lease = &session->transaction.lease;
    struct error error;

    if (!caller_refresh(&session->caller, session->worker->config, &error)) {
        session_close(session, &error);
        return;
    }
    if (session_source(session) != before && lease->state == LEASE_HELD) {
        pool_release(lease);
        lease->state = LEASE_LOST;
    }
}

static bool is_dismissed(const struct session *session)
{
    return session->worker->sessions->draining && session->at_rest &&
           buffer_size(&session->stream.in) == 0 && !session->stream.writable;
}

void session_advance(struct session *session)
{
    struct stream *stream = &session->stream;
    bool starved = false;

    while (!starved && can_read(session)) {
        if (session->caller.config != session->worker->config)
            follow_reload(session);
        else if (session->query)
            messages_continue_query(session);
        else
            starved = !take_message(session);
    }
    if (session->state == SESSION_CLOSED)
        return;
    if (session->flush_due)
        stream_flush(stream);
    session->flush_due = false;
    /* Reading goes on while it waits, within bounds, so as to notice a client that leaves. */
    stream_pause(stream, !starved && buffer_size(&stream->in) >=
                                         SESSION_BATCH_BYTES + judging_size(session));
    backlog_weigh(session);
    if (is_dismissed(session))
        session_dismiss(session);
}

static void on_stream(struct stream *stream, enum stream_event event)
{
    struct session *session = CONTAINER_OF(stream, struct session, stream);

    if (event == STREAM_CLOSED)
        session_close(session, nullptr);
    else if (event == STREAM_DRAINED && session->exchange && session->exchange->request.paused)
        pool_resume(&session->exchange->request);
    else
        session_advance(session);
}

void session_start(struct worker *worker, struct stream *stream, struct caller *caller,
                   const struct pairs *settings)
{
    struct session *session = calloc(1, sizeof *session);

    if (!session) {
        stream_close(stream);
        caller_clear(caller);
        worker_client_left(worker);
        return;
    }
    session->worker = worker;
    session->caller = *caller;
    session->task.run = on_task;
    session->server_isolation = ISOLATION_READ_COMMITTED;
    session->transaction.state = TRANSACTION_IMPLICIT;
    ring_init(&session->prepared.all);
    ring_init(&session->portals.all);
    if (stream_move(&session->stream, stream, on_stream) && sessions_add(session))
        greeting_start(session, settings);
    else
        session_close(session, nullptr);
}
