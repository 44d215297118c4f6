/* The inside of the login state machine. A function that returns false has filled `error`. */
#pragma once

#include "protocol/login/greeting.h"
#include "protocol/login/sasl.h"
#include "proxy/login/caller.h"
#include "proxy/login/login.h"
#include "runtime/stream.h"

/* The stream is attached in the first six states. */
enum login_state {
    LOGIN_PREAMBLE,   /* awaits a trusted balancer's PROXY header */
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
    struct ring in_line; /* in the worker's `handshakes`, while its socket is ready for one */
    struct task task;
    struct job job;
    bool job_succeeded;

    struct peer peer;         /* the other end of the socket */
    bool local;               /* so is the client, and every hop to it */
    unsigned greetings;       /* a bit for each kind that has come */
    struct greeting greeting; /* the last; its slice is stale once it has been answered */
    struct startup startup;
    struct sasl sasl;
    struct slice password; /* in the stream's input */
    struct caller caller;
    struct error error;
};

static inline bool login_has_greeted(const struct login *login, enum greeting_kind kind)
{
    return login->greetings & 1U << kind;
}

/* The states' handlers. Each takes at most one message. */
[[nodiscard]] bool login_on_preamble(struct login *login);
[[nodiscard]] bool login_on_greeting(struct login *login);
[[nodiscard]] bool login_on_sasl_first(struct login *login);
[[nodiscard]] bool login_on_sasl_final(struct login *login);
[[nodiscard]] bool login_on_password(struct login *login);

/* Hands the socket and its unread input to OpenSSL. A success comes back to LOGIN_GREETING. */
[[nodiscard]] bool login_start_handshake(struct login *login);

/* The steps after the startup packet, and after the proof. */
[[nodiscard]] bool login_ask_for_proof(struct login *login);
[[nodiscard]] bool login_authenticated(struct login *login);

[[nodiscard]] bool login_attach(struct login *login);
/* Takes bytes off the input, but leaves them where they are until the next read. */
void login_advance_to(struct login *login, struct slice rest);

void login_go_away(struct login *login);
/* Goes away to a crew. `work` sets `job_succeeded`, and `done` calls login_come_back(). */
[[nodiscard]] bool login_delegate(struct login *login, struct crew *crew,
                                  void (*work)(struct job *), void (*done)(struct job *));
/* Goes on to `next`, which must end the login or send it away again. */
void login_come_back(struct job *job, bool (*next)(struct login *login));

/* Fills `error`, and returns false. */
bool login_violation(struct login *login, const char *what);
/* Gives `error` to the log, and to the client if it can be told. */
void login_report(struct login *login);
/* Both end the login; the first reports it. */
void login_refuse(struct login *login);
void login_hang_up(struct login *login);
