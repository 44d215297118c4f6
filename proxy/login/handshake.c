/*
 * TLS handshakes. One costs a stranger nothing and the worker up to milliseconds, so they wait in
 * line, and get only a part of each turn of the loop.
 */
#include "proxy/login/machine.h"

#include "certs/tls.h"

enum {
    SHARE_OF_TURN_US = 10 * 1000
};

static void join_line(struct login *login)
{
    struct worker *worker = login->worker;

    if (ring_is_empty(&worker->handshakes))
        timer_start(&worker->handshakes_due, 0);
    ring_append(&worker->handshakes, &login->in_line);
}

static void on_ready(evutil_socket_t, short, void *login)
{
    join_line(login);
}

static bool await_socket(struct login *login, short what)
{
    event_assign(&login->handshake, loop_base(login->worker->loop), login->stream.fd, what,
                 on_ready, login);
    return event_add(&login->handshake, nullptr) == 0 || error_no_memory(&login->error);
}

static bool take_step(struct login *login)
{
    enum tls_progress progress = tls_handshake(login->stream.tls, &login->error);

    if (progress != TLS_ESTABLISHED)
        return progress != TLS_FAILED &&
               await_socket(login, progress == TLS_WANTS_READ ? EV_READ : EV_WRITE);
    login->state = LOGIN_GREETING;
    if (!login_attach(login))
        return false;
    /* Nothing else says that a direct client meant to reach this kind of server. */
    return !login_has_greeted(login, GREETING_TLS_HELLO) ||
           tls_speaks_postgresql(login->stream.tls) ||
           login_violation(login, "direct TLS requires the ALPN protocol \"postgresql\"");
}

static void serve_line(evutil_socket_t, short, void *argument)
{
    struct worker *worker = argument;
    int64_t until = clock_monotonic() + SHARE_OF_TURN_US;

    while (!ring_is_empty(&worker->handshakes)) {
        struct login *login = CONTAINER_OF(ring_take(&worker->handshakes), struct login, in_line);
        if (!take_step(login))
            login_refuse(login);
        if (clock_monotonic() >= until) {
            timer_start(&worker->handshakes_due, 0);
            return;
        }
    }
}

bool login_start_handshake(struct login *login)
{
    struct stream *stream = &login->stream;

    stream->tls = tls_accept(login->caller.config->tls, stream->fd, buffer_slice(&stream->in));
    stream_clear(stream);
    login->state = LOGIN_HANDSHAKE;
    if (!stream->tls)
        return error_no_memory(&login->error);
    join_line(login);
    return true;
}

void handshakes_init(struct worker *worker)
{
    ring_init(&worker->handshakes);
    evtimer_assign(&worker->handshakes_due, loop_base(worker->loop), serve_line, worker);
}
