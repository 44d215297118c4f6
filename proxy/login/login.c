#include "proxy/login/login.h"

#include "certs/tls.h"
#include "protocol/cursor.h"
#include "protocol/login/base64.h"
#include "protocol/login/exchange.h"
#include "protocol/login/greeting.h"
#include "proxy/login/method.h"
#include "proxy/session/session.h"
#include "runtime/log.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    NONCE_BYTES = 18
};

/* The stream is attached in just those states that have a row in `handlers`. */
enum login_state {
    LOGIN_GREETING,   /* awaits a startup packet, or a request that may come before one */
    LOGIN_SASL_FIRST, /* awaits SASLInitialResponse */
    LOGIN_SASL_FINAL, /* awaits SASLResponse */
    LOGIN_PASSWORD,   /* awaits PasswordMessage */
    LOGIN_DISCARDING, /* refused in mid-packet: reads on, lest a reset overtake the error */
    LOGIN_HANDSHAKE,  /* OpenSSL has the socket */
    LOGIN_AWAY,       /* another thread has the login, and nothing may end it */
    LOGIN_ENDED,      /* awaits being freed */
};

struct login {
    enum login_state state;
    struct worker *worker;
    struct ring node; /* in the worker's `logins`, unless it is away */
    struct stream stream;
    struct event timer;
    struct event handshake;
    struct task task;
    struct job job;
    bool job_succeeded;

    bool local;
    unsigned greetings;       /* a bit for each kind that has come */
    struct greeting greeting; /* the last; its slice is stale once it has been answered */
    struct startup startup;
    struct exchange exchange;
    struct slice password; /* in the stream's input */
    struct caller caller;
    struct error error; /* why the function that returned false did */
};

static void on_stream(struct stream *stream, enum stream_event event);

/* Ending. */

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
    event_del(&login->timer);
    event_del(&login->handshake);
    startup_clear(&login->startup);
    exchange_clear(&login->exchange);
    caller_clear(&login->caller);
    login->task.run = free_login;
    loop_defer(login->worker->loop, &login->task);
}

static void hang_up(struct login *login)
{
    retire(login);
    stream_close(&login->stream);
    worker_stranger_left(login->worker);
}

static void report(struct login *login)
{
    const char *user = login->startup.user;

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

static void refuse(struct login *login)
{
    if (login->state != LOGIN_DISCARDING)
        report(login);
    hang_up(login);
}

static bool violation(struct login *login, const char *what)
{
    return error_set(&login->error, SQLSTATE_PROTOCOL_VIOLATION, "%s", what);
}

static bool wrong_password(struct login *login)
{
    return error_set(&login->error, SQLSTATE_BAD_PASSWORD,
                     "password authentication failed for user \"%s\"", login->startup.user);
}

static bool is_welcome(struct login *login)
{
    return !login->worker->draining ||
           error_set(&login->error, SQLSTATE_SHUTDOWN, "the server is shutting down");
}

static bool attach(struct login *login)
{
    return stream_attach(&login->stream, login->worker->loop, on_stream) ||
           error_no_memory(&login->error);
}

/* Work on other threads. */

static void go_away(struct login *login)
{
    login->state = LOGIN_AWAY;
    ring_remove(&login->node);
    event_del(&login->timer);
    stream_detach(&login->stream);
}

static bool delegate(struct login *login, struct crew *crew, void (*work)(struct job *),
                     void (*done)(struct job *))
{
    login->job = (struct job){.work = work, .done = done};
    if (!crew_submit(crew, login->worker->loop, &login->job))
        return error_no_memory(&login->error);
    go_away(login);
    return true;
}

/* After a job: goes on to `next`, which must end the login or send it away again. */
static void come_back(struct job *job, bool (*next)(struct login *login))
{
    struct login *login = CONTAINER_OF(job, struct login, job);

    if (!attach(login) || !login->job_succeeded || !is_welcome(login) || !next(login))
        refuse(login);
}

static void cancel_done(struct task *task)
{
    hang_up(CONTAINER_OF(task, struct login, task));
}

static struct worker *cancel_target(const struct login *login)
{
    return worker_sibling(login->worker, session_worker_index(login->greeting.process));
}

static void cancel_there(struct task *task)
{
    struct login *login = CONTAINER_OF(task, struct login, task);

    session_cancel(cancel_target(login), login->greeting.process, login->greeting.secret);
    task->run = cancel_done;
    loop_post(login->worker->loop, task);
}

/* A client sends its next statement once we hang up, so by then the cancel must have landed. */
static bool answer_cancel(struct login *login)
{
    struct worker *target = cancel_target(login);

    if (!target) {
        hang_up(login);
        return true;
    }
    go_away(login);
    login->task.run = cancel_there;
    loop_post(target->loop, &login->task);
    return true;
}

/* From proof of identity to a session. */

static bool admit(struct login *login)
{
    if (!worker_admit(login->worker, &login->error))
        return false;
    stream_consume(&login->stream, 0);
    stream_detach(&login->stream);
    session_start(login->worker, &login->stream, &login->caller, &login->startup.settings);
    login->stream = (struct stream){.fd = -1};
    login->caller = (struct caller){0};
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
    come_back(job, admit);
}

static bool authenticated(struct login *login)
{
    authentication_put(stream_output(&login->stream), AUTHENTICATION_OK, SLICE(""));
    if (login->greeting.parameters.size > WORKER_JUDGES_BYTES)
        return delegate(login, login->worker->judges, build_caller, caller_built);
    return caller_build(&login->caller, &login->startup, &login->error) && admit(login);
}

/* Passwords. */

/* Takes bytes off the input, but leaves them where they are until the next read. */
static void advance_to(struct login *login, struct slice rest)
{
    buffer_consume(&login->stream.in, buffer_size(&login->stream.in) - rest.size);
}

/* Hands the body of the client's next message to `use`, if all of it is there. */
static bool with_response(struct login *login, bool (*use)(struct login *, struct slice body))
{
    struct slice input = buffer_slice(&login->stream.in);
    struct message message = {0};
    enum decoded decoded = message_next(&input, LOGIN_MESSAGE_BYTES, &message);

    if (decoded == DECODED_NEED_MORE)
        return true;
    if (message.type != FRONTEND_PASSWORD)
        return violation(login, "expected a password message");
    if (message.body.size > LOGIN_MESSAGE_BYTES)
        return error_set(&login->error, SQLSTATE_PAST_LIMIT,
                         "password message is longer than the limit of %d bytes",
                         LOGIN_MESSAGE_BYTES);
    if (decoded == DECODED_INVALID)
        return violation(login, "invalid message length");
    advance_to(login, input);
    return use(login, message.body);
}

static void hash_password(struct job *job)
{
    struct login *login = CONTAINER_OF(job, struct login, job);

    login->job_succeeded =
        scram_secret_accepts(&login->exchange.secret, login->password) || wrong_password(login);
    explicit_bzero((char *)login->password.data, login->password.size);
}

static void password_hashed(struct job *job)
{
    come_back(job, authenticated);
}

static bool check_password(struct login *login, struct slice body)
{
    struct cursor cursor = cursor_on(body);

    login->password = cursor_string(&cursor);
    if (!cursor_finished(&cursor))
        return violation(login, "invalid password message");
    return delegate(login, login->worker->hashers, hash_password, password_hashed);
}

static bool challenge(struct login *login, struct slice body)
{
    unsigned char random[NONCE_BYTES];
    struct buffer nonce = {0};

    if (RAND_bytes(random, sizeof random) != 1)
        return error_set(&login->error, SQLSTATE_INTERNAL, "could not generate a nonce: %s",
                         tls_failure());
    base64_put(&nonce, random, sizeof random);
    bool sent = nonce.failed ? error_no_memory(&login->error)
                             : exchange_challenge(&login->exchange, body, buffer_slice(&nonce),
                                                  stream_output(&login->stream), &login->error);
    buffer_clear(&nonce);
    login->state = LOGIN_SASL_FINAL;
    return sent;
}

static bool check_proof(struct login *login, struct slice body)
{
    if (exchange_verify(&login->exchange, body, stream_output(&login->stream), &login->error))
        return authenticated(login);
    return strcmp(login->error.sqlstate, SQLSTATE_BAD_PASSWORD) == 0 && wrong_password(login);
}

static bool find_secret(struct login *login)
{
    return method_secret(login->caller.config, slice_of(login->startup.user),
                         login->worker->mock_key, &login->exchange.secret, &login->error);
}

static bool ask_for_password(struct login *login)
{
    authentication_put(stream_output(&login->stream), AUTHENTICATION_PASSWORD, SLICE(""));
    login->state = LOGIN_PASSWORD;
    return find_secret(login);
}

static bool ask_for_scram(struct login *login)
{
    if (login->stream.tls)
        login->exchange.binding_size = tls_binding(login->stream.tls, login->exchange.binding);
    exchange_offer(&login->exchange, stream_output(&login->stream));
    login->state = LOGIN_SASL_FIRST;
    return find_secret(login);
}

/* Encryption. */

static bool has_greeted(const struct login *login, enum greeting_kind kind)
{
    return login->greetings & 1U << kind;
}

static void on_handshake(evutil_socket_t fd, short what, void *argument);

static bool await_handshake(struct login *login, short what)
{
    event_assign(&login->handshake, loop_base(login->worker->loop), login->stream.fd, what,
                 on_handshake, login);
    return event_add(&login->handshake, NULL) == 0 || error_no_memory(&login->error);
}

static bool continue_handshake(struct login *login)
{
    enum tls_progress progress = tls_handshake(login->stream.tls, &login->error);

    if (progress != TLS_ESTABLISHED)
        return progress != TLS_FAILED &&
               await_handshake(login, progress == TLS_WANTS_READ ? EV_READ : EV_WRITE);
    login->state = LOGIN_GREETING;
    if (!attach(login))
        return false;
    /* Nothing else says that a direct client meant to reach this kind of server. */
    return !has_greeted(login, GREETING_TLS_HELLO) || tls_speaks_postgresql(login->stream.tls) ||
           violation(login, "direct TLS requires the ALPN protocol \"postgresql\"");
}

static void on_handshake(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    if (!continue_handshake(argument))
        refuse(argument);
}

static bool start_handshake(struct login *login)
{
    struct stream *stream = &login->stream;

    stream->tls = tls_accept(login->caller.config->tls, stream->fd, buffer_slice(&stream->in));
    stream_clear(stream);
    login->state = LOGIN_HANDSHAKE;
    return stream->tls ? continue_handshake(login) : error_no_memory(&login->error);
}

static bool answer_tls_hello(struct login *login)
{
    if (login->greetings != 1U << GREETING_TLS_HELLO)
        return violation(login, "unexpected TLS handshake");
    if (!login->caller.config->tls)
        return error_set(&login->error, SQLSTATE_UNSUPPORTED, "the server has no TLS certificate");
    return start_handshake(login);
}

static bool answer_encryption_request(struct login *login)
{
    bool agreed = login->greeting.kind == GREETING_SSL_REQUEST && login->caller.config->tls;

    if (login->stream.tls)
        return violation(login, "the connection is encrypted already");
    /* Anyone on the path could have put it there, to be taken for the client's (CVE-2021-23214). */
    if (buffer_size(&login->stream.in))
        return violation(login, "received unencrypted data after an encryption request");
    buffer_put_u8(stream_output(&login->stream), agreed ? 'S' : 'N');
    stream_flush(&login->stream);
    return !agreed || start_handshake(login);
}

/* Greetings. */

static bool answer_startup(struct login *login)
{
    static bool (*const first_steps[])(struct login *) = {
        [AUTH_SCRAM] = ask_for_scram,
        [AUTH_CERT] = authenticated,
        [AUTH_PASSWORD] = ask_for_password,
        [AUTH_TRUST] = authenticated,
    };
    struct caller *caller = &login->caller;

    if (!startup_read(&login->startup, login->greeting.parameters, &login->error))
        return false;
    greeting_negotiate(&login->greeting, stream_output(&login->stream));
    caller->user = config_user(caller->config, slice_of(login->startup.user));
    return method_permitted(caller->user, (struct route){login->local, login->stream.tls},
                            &login->error) &&
           first_steps[method_of(caller->user)](login);
}

static bool start_discarding(struct login *login)
{
    report(login);
    shutdown(login->stream.fd, SHUT_WR);
    login->state = LOGIN_DISCARDING;
    return true;
}

/* The states' handlers. Each takes at most one message. */

static bool on_greeting(struct login *login)
{
    static bool (*const answers[])(struct login *) = {
        [GREETING_STARTUP] = answer_startup,
        [GREETING_CANCEL] = answer_cancel,
        [GREETING_SSL_REQUEST] = answer_encryption_request,
        [GREETING_GSS_REQUEST] = answer_encryption_request,
        [GREETING_TLS_HELLO] = answer_tls_hello,
    };
    struct slice input = buffer_slice(&login->stream.in);
    enum decoded decoded = greeting_next(&input, &login->greeting, &login->error);

    if (decoded != DECODED_COMPLETE)
        return decoded == DECODED_NEED_MORE || start_discarding(login);
    if (has_greeted(login, login->greeting.kind))
        return violation(login, "encryption was requested twice");
    login->greetings |= 1U << login->greeting.kind;
    advance_to(login, input);
    return answers[login->greeting.kind](login);
}

static bool on_sasl_first(struct login *login)
{
    return with_response(login, challenge);
}

static bool on_sasl_final(struct login *login)
{
    return with_response(login, check_proof);
}

static bool on_password(struct login *login)
{
    return with_response(login, check_password);
}

static bool on_discarding(struct login *login)
{
    advance_to(login, SLICE(""));
    return true;
}

static bool (*const handlers[LOGIN_ENDED + 1])(struct login *) = {
    [LOGIN_GREETING] = on_greeting,     [LOGIN_SASL_FIRST] = on_sasl_first,
    [LOGIN_SASL_FINAL] = on_sasl_final, [LOGIN_PASSWORD] = on_password,
    [LOGIN_DISCARDING] = on_discarding,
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
        hang_up(login);
    else if (!read_input(login))
        refuse(login);
}

static void on_timeout(evutil_socket_t fd, short what, void *argument)
{
    struct login *login = argument;

    (void)fd, (void)what;
    error_set(&login->error, SQLSTATE_PAST_LIMIT, "login took longer than the limit of %d ms",
              login->caller.config->login_timeout_ms);
    refuse(login);
}

/* The oldest goes, so that connections which stall cannot keep out those that do not. */
static void make_room(struct worker *worker)
{
    if (worker->login_count <= (size_t)worker->config->max_clients + LOGIN_SPARE_PLACES)
        return;

    struct login *oldest = CONTAINER_OF(worker->logins.next, struct login, node);
    error_set(&oldest->error, SQLSTATE_TOO_MANY_CONNECTIONS, "too many logins are in progress");
    refuse(oldest);
}

static void begin(struct task *task)
{
    struct login *login = CONTAINER_OF(task, struct login, task);
    struct worker *worker = login->worker;

    login->caller.config = config_retain(worker->config);
    ring_init(&login->node);
    ring_append(&worker->logins, &login->node);
    worker->login_count++;
    evtimer_assign(&login->handshake, loop_base(worker->loop), on_handshake, login);
    evtimer_assign(&login->timer, loop_base(worker->loop), on_timeout, login);
    timer_start(&login->timer, worker->config->login_timeout_ms);
    if (attach(login) && is_welcome(login))
        make_room(worker);
    else
        refuse(login);
}

struct task *login_new(struct worker *worker, const struct peer *peer)
{
    struct login *login = calloc(1, sizeof *login);

    if (!login)
        return NULL;
    login->worker = worker;
    login->stream.fd = peer->fd;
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
            refuse(login);
    }
}
