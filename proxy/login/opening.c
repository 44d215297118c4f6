/* What a connection opens with: a PROXY header, a request for TLS, a cancel or a startup packet. */
#include "proxy/login/machine.h"

#include "protocol/login/preamble.h"
#include "proxy/session/session.h"

#include <sys/socket.h>

static void cancel_done(struct task *task)
{
    login_hang_up(CONTAINER_OF(task, struct login, task));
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
        login_hang_up(login);
        return true;
    }
    login_go_away(login);
    login->task.run = cancel_there;
    loop_post(target->loop, &login->task);
    return true;
}

static bool answer_tls_hello(struct login *login)
{
    if (login->greetings != 1U << GREETING_TLS_HELLO)
        return login_violation(login, "unexpected TLS handshake");
    if (!login->caller.config->tls)
        return error_set(&login->error, SQLSTATE_UNSUPPORTED, "the server has no TLS certificate");
    return login_start_handshake(login);
}

static bool answer_encryption_request(struct login *login)
{
    bool agreed = login->greeting.kind == GREETING_SSL_REQUEST && login->caller.config->tls;

    if (login->stream.tls)
        return login_violation(login, "the connection is encrypted already");
    /* Anyone on the path could have put it there, to be taken for the client's (CVE-2021-23214). */
    if (buffer_size(&login->stream.in))
        return login_violation(login, "received unencrypted data after an encryption request");
    buffer_put_u8(stream_output(&login->stream), agreed ? 'S' : 'N');
    stream_flush(&login->stream);
    return !agreed || login_start_handshake(login);
}

static bool answer_startup(struct login *login)
{
    if (!startup_read(&login->startup, login->greeting.parameters, &login->error))
        return false;
    greeting_negotiate(&login->greeting, stream_output(&login->stream));
    return login_ask_for_proof(login);
}

static bool start_discarding(struct login *login)
{
    login_report(login);
    shutdown(login->stream.fd, SHUT_WR);
    login->state = LOGIN_DISCARDING;
    return true;
}

bool login_on_preamble(struct login *login)
{
    struct slice input = buffer_slice(&login->stream.in);
    struct preamble preamble;
    enum decoded decoded = preamble_next(&input, &preamble, &login->error);

    if (decoded != DECODED_COMPLETE)
        return decoded == DECODED_NEED_MORE || start_discarding(login);
    /* A client on the loopback of a balancer elsewhere is not on ours. */
    login->local &= preamble.has_client && ip_is_loopback(&preamble.client);
    if (preamble.has_client)
        ip_print(&preamble.client, login->caller.address);
    login_advance_to(login, input);
    login->state = LOGIN_GREETING;
    return true;
}

static bool refuse_greeting(struct login *login)
{
    if (preamble_begins(buffer_slice(&login->stream.in)))
        login_violation(login, "a PROXY header is accepted once, and only from trusted_proxies");
    return start_discarding(login);
}

bool login_on_greeting(struct login *login)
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
        return decoded == DECODED_NEED_MORE || refuse_greeting(login);
    if (login_has_greeted(login, login->greeting.kind))
        return login_violation(login, "encryption was requested twice");
    login->greetings |= 1U << login->greeting.kind;
    login_advance_to(login, input);
    config_assign(&login->caller.config, login->worker->config);
    return answers[login->greeting.kind](login);
}
