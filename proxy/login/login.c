#include "proxy/login/login.h"

#include "proxy/login/machine.h"
#include "proxy/session/session.h"
#include "proxy/watch/watch.h"
#include "runtime/log.h"

#include <stdlib.h>

static void on_stream(struct stream *stream, enum stream_event event);

static void free_login(struct task *task)
{
    free(CONTAINER_OF(task, struct login, task));
}

/* Lets go of all but the stream. */
static void retire(struct login *login)
{
    login->state = LOGIN_ENDED;
    login->worker->login_count--;
    ring_remove(&login->node);
    ring_remove(&login->in_line);
    event_del(&login->timer);
    if (event_initialized(&login->handshake))
        event_del(&login->handshake);
    startup_clear(&login->startup);
    sasl_clear(&login->sasl);
    caller_clear(&login->caller);
    login->task.run = free_login;
    loop_defer(login->worker->loop, &login->task);
}

void login_hang_up(struct login *login)
{
    retire(login);
    stream_close(&login->stream);
    worker_stranger_left(login->worker);
}

static void record(const struct login *login, const char *sqlstate)
{
    const struct source *source = login->caller.source;
    const char *database = source ? source->name : login->startup.database;

    watch_login(login->worker, &(struct login_outcome){login->startup.user, database,
                                                       login->caller.address, sqlstate});
}

void login_report(struct login *login)
{
    const char *user = login->startup.user;

    record(login, login->error.sqlstate);
    if (user)
        log_line(LOG_LEVEL_WARNING, "login of %suser \"%.100s\" from %s failed: %s",
                 config_user(login->caller.config, slice_of(user)) ? "" : "unknown ", user,
                 login->caller.address, login->error.message);
    else
        log_line(LOG_LEVEL_WARNING, "login from %s failed: %s", login->caller.address,
                 login->error.message);
    if (!login->stream.loop)
        return;
    message_put_error(stream_output(&login->stream), SEVERITY_FATAL, &login->error);
    stream_flush(&login->stream);
}

void login_refuse(struct login *login)
{
    if (login->state != LOGIN_DISCARDING)
        login_report(login);
    login_hang_up(login);
}

bool login_violation(struct login *login, const char *what)
{
    return error_set(&login->error, SQLSTATE_PROTOCOL_VIOLATION, "%s", what);
}

static bool is_welcome(struct login *login)
{
    return !login->worker->draining ||
           error_set(&login->error, SQLSTATE_SHUTDOWN, "the server is shutting down");
}

bool login_attach(struct login *login)
{
    return stream_attach(&login->stream, login->worker->loop, on_stream) ||
           error_no_memory(&login->error);
}

void login_go_away(struct login *login)
{
    login->state = LOGIN_AWAY;
    ring_remove(&login->node);
    event_del(&login->timer);
    stream_detach(&login->stream);
}

bool login_delegate(struct login *login, struct crew *crew, void (*work)(struct job *),
                    void (*done)(struct job *))
{
    login->job = (struct job){.work = work, .done = done};
    if (!crew_submit(crew, login->worker->loop, &login->job))
        return error_no_memory(&login->error);
    login_go_away(login);
    return true;
}

void login_come_back(struct job *job, bool (*next)(struct login *login))
{
    struct login *login = CONTAINER_OF(job, struct login, job);

    if (!login_attach(login) || !login->job_succeeded || !is_welcome(login) || !next(login))
        login_refuse(login);
}

static bool admit(struct login *login)
{
    /* There may have been a reload since the startup packet. */
    if (!caller_refresh(&login->caller, login->worker->config, &login->error) ||
        !worker_admit(login->worker, &login->error))
        return false;
    record(login, "");
    stream_consume(&login->stream, 0);
    session_start(login->worker, &login->stream, &login->caller, &login->startup.settings);
    login->caller = (struct caller){};
    retire(login);
    return true;
}

static void build_caller(struct job *job)
{
    struct login *login = CONTAINER_OF(job, struct login, job);

    login->job_succeeded = caller_build(&login->caller, &login->startup, &login->error);
}

static void caller_built(struct job *job)
{
    login_come_back(job, admit);
}

bool login_authenticated(struct login *login)
{
    authentication_put(stream_output(&login->stream), AUTHENTICATION_OK, SLICE(""));
    if (login->greeting.parameters.size > WORKER_JUDGES_BYTES)
        return login_delegate(login, login->worker->judges, build_caller, caller_built);
    return caller_build(&login->caller, &login->startup, &login->error) && admit(login);
}

void login_advance_to(struct login *login, struct slice rest)
{
    buffer_consume(&login->stream.in, buffer_size(&login->stream.in) - rest.size);
}

static bool on_discarding(struct login *login)
{
    login_advance_to(login, SLICE(""));
    return true;
}

static bool (*const handlers[LOGIN_ENDED + 1])(struct login *) = {
    [LOGIN_PREAMBLE] = login_on_preamble,     [LOGIN_GREETING] = login_on_greeting,
    [LOGIN_SASL_FIRST] = login_on_sasl_first, [LOGIN_SASL_FINAL] = login_on_sasl_final,
    [LOGIN_PASSWORD] = login_on_password,     [LOGIN_DISCARDING] = on_discarding,
};

static bool read_input(struct login *login)
{
    struct stream *stream = &login->stream;

    for (size_t before = 0; handlers[login->state];) {
        size_t size = buffer_size(&stream->in);
        if (size == 0 || size == before) {
            stream_consume(stream, 0);
            stream_flush(stream);
            break;
        }
        before = size;
        if (!handlers[login->state](login))
            return false;
    }
    return true;
}

static void on_stream(struct stream *stream, enum stream_event event)
{
    struct login *login = CONTAINER_OF(stream, struct login, stream);

    if (event == STREAM_CLOSED)
        login_hang_up(login);
    else if (!read_input(login))
        login_refuse(login);
}

static void on_timeout(evutil_socket_t, short, void *argument)
{
    struct login *login = argument;

    error_set(&login->error, SQLSTATE_PAST_LIMIT, "login took longer than the limit of %d ms",
              login->caller.config->login_timeout_ms);
    login_refuse(login);
}

/* The oldest goes, so that connections which stall cannot keep out those that do not. */
static void make_room(struct worker *worker)
{
    if (worker->login_count <= (size_t)worker->config->max_clients + LOGIN_SPARE_PLACES)
        return;

    struct login *oldest = CONTAINER_OF(worker->logins.next, struct login, node);
    error_set(&oldest->error, SQLSTATE_TOO_MANY_CONNECTIONS, "too many logins are in progress");
    login_refuse(oldest);
}

static void begin(struct task *task)
{
    struct login *login = CONTAINER_OF(task, struct login, task);
    struct worker *worker = login->worker;

    login->caller.config = config_retain(worker->config);
    bool balanced = login->peer.has_ip && config_trusts(worker->config, &login->peer.ip);
    login->state = balanced ? LOGIN_PREAMBLE : LOGIN_GREETING;
    ring_init(&login->in_line);
    ring_init(&login->node);
    ring_append(&worker->logins, &login->node);
    worker->login_count++;
    evtimer_assign(&login->timer, loop_base(worker->loop), on_timeout, login);
    timer_start(&login->timer, worker->config->login_timeout_ms);
    if (!login_attach(login) || !is_welcome(login)) {
        login_refuse(login);
        return;
    }
    /* The client speaks first. If it has not yet, the attempt keeps a lingering loop awake. */
    stream_try_read(&login->stream);
    make_room(worker);
}

struct task *login_new(struct worker *worker, const struct peer *peer)
{
    struct login *login = calloc(1, sizeof *login);

    if (!login)
        return nullptr;
    login->worker = worker;
    login->stream.fd = peer->fd;
    login->peer = *peer;
    login->local = peer->local;
    memcpy(login->caller.address, peer->address, sizeof login->caller.address);
    login->task.run = begin;
    return &login->task;
}

void logins_drain(struct worker *worker)
{
    RING_EACH (node, &worker->logins) {
        struct login *login = CONTAINER_OF(node, struct login, node);
        if (!is_welcome(login))
            login_refuse(login);
    }
}
