/*
 * Gets the guard's verdict on a session's text. A large text goes to the judges' threads, which all
 * workers share, so a worker gives them one text of each user at a time and keeps the rest waiting.
 */
#include "proxy/session/internal.h"

#include <stdlib.h>

enum {
    SOURCELESS_TIMEOUT_MS = 5000
};

/* Once a judge has it, it outlives a session that stops waiting. */
struct judging {
    struct job job;
    struct ring place; /* among the worker's, until it has been judged or given up */
    struct worker *worker;
    struct session *session;
    uint64_t user; /* a hash of the name, which outlasts a reload */
    int64_t turn;  /* the lowest goes first */
    int64_t since;
    struct event timer;
    bool submitted;
    struct error error; /* why the session stopped waiting */

    struct guard_options options;
    struct script *script;
    size_t size;
    char text[];
};

static void discard(struct judging *judging)
{
    ring_remove(&judging->place);
    free(judging);
}

void judging_abandon(struct session *session)
{
    struct judging *judging = session->judging;

    if (!judging)
        return;
    session->judging = nullptr;
    judging->session = nullptr;
    evtimer_del(&judging->timer);
    if (!judging->submitted)
        discard(judging);
}

size_t judging_size(const struct session *session)
{
    return session->judging ? session->judging->size : 0;
}

/* The message is handled again, and then finds the verdict in the cache, or else the error. */
static void resume(struct session *session)
{
    session_enter(session, SESSION_READING);
    session_wake(session);
}

void judging_interrupt(struct session *session, const struct error *error)
{
    session->judging->error = *error;
    evtimer_del(&session->judging->timer);
    resume(session);
}

static void on_deadline(evutil_socket_t, short, void *argument)
{
    struct error error;

    error_set(&error, SQLSTATE_CANCELED, "canceling statement due to statement timeout");
    error_detail(&error, "Its text was still being checked.");
    error_hint(&error, "Send large values and lists as parameters.");
    judging_interrupt(argument, &error);
}

static bool is_awaited(const struct judging *judging)
{
    return judging->session && judging->session->state == SESSION_JUDGING;
}

/* The user's text that is next in turn; NULL if there is none, or a judge has one already. */
static struct judging *next_of(struct worker *worker, uint64_t user)
{
    struct judging *next = nullptr;

    RING_EACH (node, &worker->sessions->judgings) {
        struct judging *judging = CONTAINER_OF(node, struct judging, place);

        if (judging->user == user && judging->submitted)
            return nullptr;
        if (judging->user == user && is_awaited(judging) && (!next || judging->turn < next->turn))
            next = judging;
    }
    return next;
}

static void submit_next(struct worker *worker, uint64_t user)
{
    struct error error;

    for (struct judging *next; (next = next_of(worker, user));) {
        next->submitted = crew_submit(worker->judges, worker->loop, &next->job);
        if (next->submitted)
            return;
        error_no_memory(&error);
        judging_interrupt(next->session, &error);
    }
}

static void judge_aside(struct job *job)
{
    struct judging *judging = CONTAINER_OF(job, struct judging, job);

    judging->script = guard_judge((struct slice){judging->text, judging->size}, &judging->options);
}

static void on_judged(struct job *job)
{
    struct judging *judging = CONTAINER_OF(job, struct judging, job);
    struct session *session = is_awaited(judging) ? judging->session : nullptr;
    struct worker *worker = judging->worker;
    struct error error;

    judging->submitted = false;
    ring_remove(&judging->place);
    submit_next(worker, judging->user);
    /* Even a verdict that came too late is kept, for the client that tries again. */
    bool kept = scripts_add(&worker->sessions->scripts, judging->script, &judging->options);

    if (!judging->session) {
        discard(judging);
    } else if (session && kept) {
        session->judged_ms = (int)((clock_monotonic() - judging->since) / 1000);
        judging_abandon(session);
        session_enter(session, SESSION_READING);
        session_advance(session); /* at once, before other verdicts can push this one out */
    } else if (session) {
        error_no_memory(&error);
        judging_interrupt(session, &error);
    }
}

static int timeout_of(const struct session *session)
{
    int ceiling =
        session->caller.source ? session->caller.source->timeout_ms : SOURCELESS_TIMEOUT_MS;

    return timeout_under(ceiling, settings_timeout_ms(session->current));
}

int judging_time_left(struct session *session, bool for_source)
{
    int spent = session->judged_ms;
    int timeout = for_source ? timeout_of(session) : settings_timeout_ms(session->current);

    session->judged_ms = 0;
    if (timeout == 0)
        return 0;
    return timeout > spent ? timeout - spent : 1;
}

static bool start(struct session *session, struct slice text, const struct guard_options *options)
{
    int64_t now = clock_monotonic();
    struct worker *worker = session->worker;
    struct judging *judging = malloc(sizeof *judging + text.size);

    if (!judging)
        return false;
    *judging = (struct judging){
        .job = {judge_aside, on_judged},
        .worker = worker,
        .session = session,
        .user = slice_hash(slice_of(session->caller.user->name), 0),
        /* For a microsecond a byte, a text lets smaller ones pass. */
        .turn = now + (int64_t)text.size,
        .since = now,
        .options = *options,
        .size = text.size,
    };
    memcpy(judging->text, text.data, text.size);
    ring_init(&judging->place);
    ring_append(&worker->sessions->judgings, &judging->place);
    evtimer_assign(&judging->timer, loop_base(worker->loop), on_deadline, session);
    timer_start(&judging->timer, timeout_of(session));
    session->judging = judging;
    session_enter(session, SESSION_JUDGING);
    submit_next(worker, judging->user);
    return true;
}

struct judged *judging_verdict(struct session *session, struct slice text)
{
    struct scripts *scripts = &session->worker->sessions->scripts;
    struct guard_options options = {
        .dialect = session_dialect(session),
        .server_version = session->server_version,
        .legacy_encoding = settings_have_legacy_encoding(session->current),
    };
    struct error error;

    if (session->judging) {
        error = session->judging->error;
        judging_abandon(session);
        session_refuse(session, text, &error);
        return nullptr;
    }
    if (!guard_check_size(text, &error)) {
        session_refuse(session, (struct slice){}, &error);
        return nullptr;
    }
    struct judged *judged = scripts_find(scripts, text, &options);
    if (!judged && text.size <= WORKER_JUDGES_BYTES)
        judged = scripts_judge(scripts, text, &options);
    else if (!judged && start(session, text, &options))
        return nullptr;
    if (!judged) {
        error_no_memory(&error);
        session_fail(session, &error);
    }
    return judged;
}
