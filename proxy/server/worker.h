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
    struct server *server;
    unsigned index; /* below 256 */
    struct loop *loop;
    struct config *config; /* a reference to the one in force */
    struct crew *judges;   /* the server's, with stacks for the largest statement */

    struct ring pools;         /* proxy/pool's; starts empty */
    struct sessions *sessions; /* proxy/session's */
};

/* A client that was counted against `max_clients` has gone. */
void worker_client_left(struct worker *worker);
