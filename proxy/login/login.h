/* The login state machine: all that happens between accept() and session_start(). */
#pragma once

#include "proxy/server/worker.h"

enum {
    LOGIN_MESSAGE_BYTES = 8 << 10, /* a password, or one step of SCRAM */
    LOGIN_SPARE_PLACES = 1000,     /* logins that a worker keeps in progress, beyond max_clients */
};

struct peer {
    int fd;
    bool local;  /* by loopback or a Unix socket */
    bool has_ip; /* not by a Unix socket */
    struct ip ip;
    char address[IP_TEXT_BYTES];
};

/* Sets up the worker's `handshakes`, once it has a loop. */
void handshakes_init(struct worker *worker);

/*
 * On any thread. The task takes the socket and starts the login, and is to be run on the worker's
 * thread. That ends in session_start() or worker_stranger_left(). NULL without memory.
 */
struct task *login_new(struct worker *worker, const struct peer *peer);

/* Refuses the worker's logins in progress. Those that another thread has end on their return. */
void logins_drain(struct worker *worker);
