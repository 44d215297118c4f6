/* What the pool's parts know of each other: requests, connections, leases, and other workers. */
#pragma once

#include "proxy/pool/pace.h"
#include "proxy/pool/pool.h"
#include "proxy/pool/queue.h"

struct pool {
    struct worker *worker;
    struct source *source; /* a reference */
    struct source_share *share;
    struct ring place; /* in the worker's list */
    bool closing;      /* keeps no idle connection, and is freed when it has nothing left */

    struct queue waiting;
    struct ring leased;   /* requests that wait for the connection that their lease already has */
    struct ring on_lease; /* requests that are running on one */
    struct request *failing;
    struct ring idle; /* slots, the most recently used first */
    size_t slot_count;
    size_t connecting_count;
    struct pairs parameters;
    bool has_connected;
    struct paces paces;
    size_t quick_count; /* of quick requests that its connections are answering */
    int64_t quick_sent; /* when the last of them left */

    struct task dispatch;
    bool dispatch_due;
    struct event pause; /* while requests gather; or until the next attempt to connect, or recall */

    /* Guarded by the share's lock. */
    struct bid hunger; /* if it has more requests than connections on their way */
    bool has_spare;
    bool poked;
    bool disappointed;   /* another worker's attempt to connect, which it waited for, has failed */
    struct ring gifts;   /* detached slots from other workers */
    struct ring recalls; /* its own slots, whose leases must end */
    struct task poke;
};

enum slot_state {
    SLOT_CONNECTING,
    SLOT_IDLE,
    SLOT_BUSY,
    SLOT_LEASED,  /* ready, in its lease's transaction */
    SLOT_CLOSING, /* the link is broken or unwanted */
};

/* One of the `pool_size` connections that a Source may have. */
struct slot {
    struct pool *pool;
    struct link *link;
    enum slot_state state;
    int64_t opened;
    size_t quick_count; /* its part of the pool's */
    struct ring place;  /* among the idle; or, under the share's lock, gifts, leases or recalls */
    struct tenant *tenant; /* who took it, until it is idle again */

    struct lease *lease;
    int64_t leased_at;
    uint64_t lease_requests; /* not 0 while a lease's transaction is open */
    int64_t lease_used;
    struct event idle_limit;

    struct job job;
    struct error error;
};

/* pool.c */
/* Matches requests with connections at the end of this turn of the loop. */
void pool_schedule(struct pool *pool);
/* Stops a request's work, and ends it with that error. */
void pool_fail(struct request *request, const struct error *error);
void pool_fail_waiting(struct pool *pool, const struct error *error);
void pool_finished(struct link *link, struct request *request);
void pool_returned(struct link *link, struct request *request, const struct error *cause);

/* slot.c */
/* Starts connecting, once share_claim() has allowed it. On failure, waiting requests may end. */
bool slot_open(struct pool *pool);
void slot_close(struct slot *slot);
/* Hands the link a request, to start at slot_flush(). */
void slot_submit(struct slot *slot, struct request *request, int64_t now);
void slot_flush(struct slot *slot);
/* Finds the state of a slot whose link is ready. */
void slot_settle(struct slot *slot);
/* Moves an idle slot between pools. */
void slot_leave(struct slot *slot);
void slot_join(struct slot *slot, struct pool *pool);

/* lease.c */
/* The slot is given a request that names a lease. */
void lease_use(struct slot *slot, struct request *request);
/* The slot has become SLOT_LEASED. */
void lease_rest(struct slot *slot);
/* Harmless if the slot has no lease. */
void lease_end(struct slot *slot, enum lease_state state);
/* Ends the lease, and the request that is running on it. */
void lease_recall(struct slot *slot);
/* Starts or refuses the requests in `leased`. */
void leases_dispatch(struct pool *pool, int64_t now);

/* share.c */
struct source_share *share_of(struct source *source);
struct crew *share_crew(const struct source_share *share);
struct pool *share_member(const struct source_share *share, const struct worker *worker);
/* Made at first use, and kept as long as the share. NULL without memory. */
struct tenant *share_tenant(struct source_share *share, const char *user);
void share_join(struct pool *pool);
/* Fails while another worker's poke is on its way. */
bool share_leave(struct pool *pool);

/* Whether the pool may open a connection. If it is too soon after a failure, sets `wait_ms`. */
bool share_claim(struct pool *pool, int64_t *wait_ms);
/*
 * Reports an attempt that began at `began`; `error` is NULL for success. Returns whether requests
 * should go on waiting: another connection is open, or the Source worked until just now. If not,
 * those of other workers end with the error.
 */
bool share_connected(struct pool *pool, int64_t began, const struct error *error);
void share_closed(struct pool *pool);

/* Gives an idle slot to a worker whose bid clearly precedes this one's, if there is any. */
bool share_yield(struct pool *pool, struct bid own, int64_t now);
/* Tells other workers what this one lacks or can spare. */
void share_publish(struct pool *pool, struct bid hunger);

void share_add_lease(struct slot *slot);
void share_remove_lease(struct slot *slot);
/*
 * Recalls another user's lease, if leases have kept every connection for too long. Returns the
 * milliseconds after which to ask again, or 0.
 */
int64_t share_recall(struct pool *pool, const struct tenant *waiter, int64_t now);
