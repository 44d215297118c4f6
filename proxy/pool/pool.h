/* One worker's connections to one Source, the requests that wait for them, and their deadlines. */
#pragma once

#include "proxy/server/worker.h"

/*
 * The worker's pool for a Source, made at first use. NULL without memory. It is borrowed for this
 * turn of the loop, and for as long as it has a request.
 */
struct pool *pool_of(struct worker *worker, struct source *source);

/* Closes the worker's pools, once they have no requests or leases. The loop is held meanwhile. */
void pools_close(struct worker *worker);

/* Likewise, those whose Source is not in worker->config. */
void pools_retire(struct worker *worker);

struct pool_facts {
    size_t idle;
    size_t busy; /* also those that are leased, opening or closing */
    size_t waiting;
};

/* This worker's part; all zero if it has not used the Source. */
struct pool_facts pool_facts_of(const struct worker *worker, const struct source *source);

/* Frees what a Source's pools had in common, after the last of them. NULL is harmless. */
void source_share_free(struct source_share *share);

/* What the Source's server reports, as of the last connection; NULL before the first. */
const struct pairs *pool_parameters(const struct pool *pool);

/*
 * Queues a request for its user's turn. If it is not done by its deadline, it ends with 57014.
 * With neither a statement nor a lookup, it only waits for a connection, and gets no reply but an
 * error.
 */
void pool_submit(struct pool *pool, struct request *request);
/* Stops a request, with no further callback. Harmless if it is done, or was never submitted. */
void pool_abandon(struct request *request);
/* Clears `paused`. */
void pool_resume(struct request *request);

enum lease_state {
    LEASE_NONE, /* the next request that names it takes a connection */
    LEASE_HELD,
    LEASE_LOST,     /* the connection broke; requests fail until it is released */
    LEASE_EXPIRED,  /* it was idle for too long; likewise */
    LEASE_RECALLED, /* it kept another user waiting for too long; likewise */
};

/* A claim on one connection, with a transaction open on it. A zeroed lease is valid. */
struct lease {
    enum lease_state state;
    struct slot *slot;
};

/* Rolls the transaction back, and gives up the connection. Abandon its request first. */
void pool_release(struct lease *lease);
