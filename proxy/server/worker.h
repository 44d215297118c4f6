/* One event-loop thread, and all that it shares with no other. */
#pragma once

#include "protocol/ring.h"
#include "proxy/config/config.h"

/* Statements up to this size are judged on the worker's own stack; larger ones by `judges`. */
enum {
    WORKER_JUDGES_BYTES = 8 << 10,
    WORKER_STACK_BYTES = 8 << 20,
};

struct worker {
    struct staff *staff;
    unsigned index; /* below 256 */
    struct loop *loop;
    struct config *config; /* a reference to the one in force */
    struct crew *judges;   /* the server's, with stacks for the largest statement */
    struct crew *hashers;  /* the server's, for passwords */
    bool draining;

    struct ring logins;     /* proxy/login's, oldest first; starts empty */
    size_t login_count;     /* with those that another thread has */
    struct ring handshakes; /* logins that await their turn at TLS */
    struct event handshakes_due;
    struct ring pools;         /* proxy/pool's; starts empty */
    struct sessions *sessions; /* proxy/session's */
};

/* Counts a connection against `max_clients`, now that it has logged in. */
[[nodiscard]] bool worker_admit(struct worker *worker, struct error *error);
/* A connection that was never admitted has gone. */
void worker_stranger_left(struct worker *worker);
/* A client that was counted against `max_clients` has gone. */
void worker_client_left(struct worker *worker);

/* The server's worker with that index, or NULL. Only its `loop` may be used, to post to it. */
struct worker *worker_sibling(const struct worker *worker, unsigned index);
