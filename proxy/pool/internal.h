/* What the pool's three parts know of each other: requests, connections, and other workers. */
#pragma once

#include "proxy/pool/pace.h"
#include "proxy/pool/pool.h"

struct pool {
    struct worker *worker;
    struct source *source; /* a reference */
    struct source_share *share;
    struct ring place; /* in the worker's list */
    bool closing;      /* keeps no idle connection, and is freed when it has nothing left */

    struct ring waiting; /* requests, oldest first */
    struct ring leased;  /* requests for a connection that their lease already has */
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
    struct event pause; /* while requests gather, or between attempts on a failing Source */

    /* Guarded by the share's lock. */
    int64_t hungry_since; /* when the oldest request that no connection awaits came; or 0 */
    bool has_spare;
    bool poked;
    struct ring gifts; /* detached slots from other workers */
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
    struct ring place;

    struct lease *lease;
    uint64_t lease_requests; /* not 0 while a lease's transaction is open */
    int64_t lease_used;
    struct event idle_limit;

    struct job job;
    struct error error;
};

/* pool.c */
/* Matches requests with connections at the end of this turn of the loop. */
void pool_schedule(struct pool *pool);
void pool_fail_waiting(struct pool *pool, const struct error *error);
void pool_finished(struct link *link, struct request *request);
void pool_returned(struct link *link, struct request *request, const struct error *cause);

/* slot.c */
/* Starts connecting, once share_claim() has allowed it. On failure, waiting requests may end. */
bool slot_open(struct pool *pool);
void slot_close(struct slot *slot);
/* Hands the link a request, to start at slot_flush(). */
void slot_submit(struct slot *slot, struct request *request);
void slot_flush(struct slot *slot);
/* Moves an idle slot between pools. */
void slot_leave(struct slot *slot);
void slot_join(struct slot *slot, struct pool *pool);

/* share.c */
struct source_share *share_of(struct source *source);
struct crew *share_crew(const struct source_share *share);
struct pool *share_member(const struct source_share *share, const struct worker *worker);
void share_join(struct pool *pool);
/* Fails while another worker's poke is on its way. */
bool share_leave(struct pool *pool);

/* Whether the pool may open a connection. If it is too soon after a failure, sets `wait_ms`. */
bool share_claim(struct pool *pool, int64_t *wait_ms);
/*
 * Reports an attempt that began at `began`; `error` is NULL for success. Returns whether requests
 * should go on waiting: another connection is open, or the Source worked until just now.
 */
bool share_connected(struct pool *pool, int64_t began, const struct error *error);
void share_closed(struct pool *pool);

/* Gives idle slots to workers whose requests have waited longer than this one's. */
void share_yield(struct pool *pool, int64_t waiting_since);
/* Tells other workers what this one lacks or can spare. */
void share_publish(struct pool *pool, int64_t hungry_since);
