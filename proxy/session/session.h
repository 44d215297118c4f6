/* The client session machine: all that happens between AuthenticationOk and goodbye. */
#pragma once

#include "proxy/login/caller.h"
#include "proxy/server/worker.h"
#include "runtime/stream.h"

/* Sets up worker->sessions. */
[[nodiscard]] bool sessions_init(struct worker *worker);
/* Frees it, after the worker's loop has ended. */
void sessions_clear(struct worker *worker);

/*
 * Ends idle sessions with 57P01 now, and busy ones after their statement; with `force`, at once.
 * Each calls worker_client_left() as it goes.
 */
void sessions_drain(struct worker *worker, bool force);

/*
 * Takes the stream, whose `out` ends with AuthenticationOk, and the caller; also on failure.
 * `settings` is borrowed: the startup parameters, with names in lower case, less user, database,
 * options, replication, _pq_.* and ground.*.
 */
void session_start(struct worker *worker, struct stream *stream, struct caller *caller,
                   const struct pairs *settings);

/*
 * worker->config has been replaced. Each session moves to it once its statement has finished, or
 * ends if caller_refresh() says that it may not.
 */
void sessions_reload(struct worker *worker);

/* Borrowed for the call of `visit`. */
struct session_facts {
    const struct caller *caller;
    uint32_t process;
    const char *application_name;
    const char *state; /* "active", "idle" or "idle in transaction" */
    bool holds_connection;
};

void sessions_each(struct worker *worker, void (*visit)(const struct session_facts *, void *),
                   void *context);

/* The index of the worker that a BackendKeyData's process id belongs to. */
unsigned session_worker_index(uint32_t process);
/* Acts on a CancelRequest, on that worker's thread. A wrong key does nothing. */
void session_cancel(struct worker *worker, uint32_t process, uint32_t secret);
