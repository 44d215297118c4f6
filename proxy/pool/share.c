/*
 * All that workers share for a Source, under one lock: how many connections it has, who needs one,
 * and which are leased. An idle one moves to the best bid, so `pool_size` is a true cap.
 */
#include "proxy/pool/internal.h"

#include "proxy/watch/watch.h"

#include <stdlib.h>

enum {
    MOST_WORKERS = 256,
    /* Moving a connection costs system calls, so a busy worker ignores bids younger than this. */
    FAIRNESS_US = 2000,
    RETRY_US = 200000,
    RETRY_LOGIN_US = 1000000,
};

struct source_share {
    pthread_mutex_t lock;
    struct crew *crew;
    int claimed;     /* connections that are opening, open or closing */
    int connecting;  /* of those */
    bool reachable;  /* the last attempt succeeded; otherwise there is one at a time */
    int64_t lost_at; /* when an attempt last failed after one that had succeeded */
    int64_t next_attempt;
    struct error error; /* of the last attempt that failed */
    struct ring leases; /* slots, the latest first */
    struct table tenants;
    struct tenant common;
    size_t member_end;
    struct pool *members[MOST_WORKERS];
};

struct source_share *share_of(struct source *source)
{
    struct source_share *existing = source->share;

    if (existing)
        return existing;
    struct source_share *share = calloc(1, sizeof *share);
    if (!share)
        return nullptr;
    pthread_mutex_init(&share->lock, nullptr);
    ring_init(&share->leases);
    share->crew = crew_new((size_t)source->pool_size, 0);
    if (share->crew && atomic_compare_exchange_strong(&source->share, &existing, share))
        return share;
    source_share_free(share);
    return existing;
}

static void tenant_free(struct table_entry *entry)
{
    struct tenant *tenant = CONTAINER_OF(entry, struct tenant, entry);

    free(tenant->name);
    free(tenant);
}

void source_share_free(struct source_share *share)
{
    if (!share)
        return;
    crew_free(share->crew);
    table_clear(&share->tenants, tenant_free);
    pthread_mutex_destroy(&share->lock);
    free(share);
}

struct crew *share_crew(const struct source_share *share)
{
    return share->crew;
}

struct pool *share_member(const struct source_share *share, const struct worker *worker)
{
    /* Only that worker changes its place, so it reads it without the lock. */
    return share->members[worker->index];
}

static struct tenant *add_tenant(struct source_share *share, const char *user)
{
    struct tenant *tenant = calloc(1, sizeof *tenant);

    if (!tenant)
        return nullptr;
    tenant->name = strdup(user);
    if (tenant->name && table_add(&share->tenants, &tenant->entry, slice_of(tenant->name)))
        return tenant;
    tenant_free(&tenant->entry);
    return nullptr;
}

struct tenant *share_tenant(struct source_share *share, const char *user)
{
    pthread_mutex_lock(&share->lock);
    struct table_entry *entry = table_find(&share->tenants, slice_of(user));
    struct tenant *tenant =
        entry ? CONTAINER_OF(entry, struct tenant, entry) : add_tenant(share, user);
    pthread_mutex_unlock(&share->lock);
    return tenant;
}

static void on_poke(struct task *task)
{
    struct pool *pool = CONTAINER_OF(task, struct pool, poke);
    struct ring gifts;
    struct ring recalls;
    struct error error;

    ring_init(&gifts);
    ring_init(&recalls);
    pthread_mutex_lock(&pool->share->lock);
    bool disappointed = pool->disappointed;
    if (disappointed)
        error = pool->share->error;
    pool->poked = pool->disappointed = false;
    RING_EACH (node, &pool->gifts)
        ring_append(&gifts, node);
    RING_EACH (node, &pool->recalls)
        ring_append(&recalls, node);
    pthread_mutex_unlock(&pool->share->lock);

    RING_EACH (node, &gifts)
        slot_join(CONTAINER_OF(node, struct slot, place), pool);
    while (!ring_is_empty(&recalls))
        lease_recall(CONTAINER_OF(recalls.next, struct slot, place));
    if (disappointed)
        pool_fail_waiting(pool, &error);
    pool_schedule(pool);
}

static void poke(struct pool *pool)
{
    if (!pool->poked)
        loop_post(pool->worker->loop, &pool->poke);
    pool->poked = true;
}

void share_join(struct pool *pool)
{
    struct source_share *share = pool->share;

    queue_init(&pool->waiting, &share->common);
    ring_init(&pool->gifts);
    ring_init(&pool->recalls);
    pool->poke.run = on_poke;
    pthread_mutex_lock(&share->lock);
    share->members[pool->worker->index] = pool;
    if (share->member_end <= pool->worker->index)
        share->member_end = pool->worker->index + 1;
    pthread_mutex_unlock(&share->lock);
}

bool share_leave(struct pool *pool)
{
    pthread_mutex_lock(&pool->share->lock);
    bool left = !pool->poked;
    if (left)
        pool->share->members[pool->worker->index] = nullptr;
    pthread_mutex_unlock(&pool->share->lock);
    return left;
}

bool share_claim(struct pool *pool, int64_t *wait_ms)
{
    struct source_share *share = pool->share;
    bool granted = false;

    pthread_mutex_lock(&share->lock);
    if (share->claimed < pool->source->pool_size && (share->reachable || !share->connecting)) {
        int64_t wait = share->next_attempt - clock_monotonic();
        granted = wait <= 0;
        if (!granted)
            *wait_ms = wait / 1000 + 1;
    }
    share->claimed += granted;
    share->connecting += granted;
    pthread_mutex_unlock(&share->lock);
    return granted;
}

static void poke_hungry(struct source_share *share)
{
    for (size_t i = 0; i < share->member_end; i++)
        if (share->members[i] && share->members[i]->hunger.tenant)
            poke(share->members[i]);
}

bool share_connected(struct pool *pool, int64_t began, const struct error *error)
{
    struct source_share *share = pool->share;

    pthread_mutex_lock(&share->lock);
    share->connecting--;
    if (error && share->reachable)
        share->lost_at = clock_monotonic();
    share->reachable = !error;
    if (error) {
        bool unreachable = connection_trouble(error) == TROUBLE_CONNECTION;
        share->next_attempt = clock_monotonic() + (unreachable ? RETRY_US : RETRY_LOGIN_US);
        share->claimed--;
        share->error = *error;
    }
    poke_hungry(share);
    /* A server that dies during a login hides the next host from that attempt. */
    bool hopeful = share->claimed > share->connecting || began <= share->lost_at;
    for (size_t i = 0; !hopeful && i < share->member_end; i++)
        if (share->members[i] && share->members[i] != pool && share->members[i]->hunger.tenant)
            share->members[i]->disappointed = true;
    pthread_mutex_unlock(&share->lock);
    return hopeful;
}

void share_closed(struct pool *pool)
{
    pthread_mutex_lock(&pool->share->lock);
    pool->share->claimed--;
    poke_hungry(pool->share);
    pthread_mutex_unlock(&pool->share->lock);
}

/* The other worker with the best bid of those made before `latest`, or NULL. */
static struct pool *best_bidder(const struct pool *pool, int64_t latest)
{
    struct pool *best = nullptr;

    for (size_t i = 0; i < pool->share->member_end; i++) {
        struct pool *other = pool->share->members[i];
        if (other && other != pool && other->hunger.tenant && other->hunger.since < latest &&
            (!best || bid_precedes(other->hunger, best->hunger)))
            best = other;
    }
    return best;
}

static void give(struct pool *pool, struct pool *other)
{
    struct slot *slot = CONTAINER_OF(pool->idle.previous, struct slot, place);

    slot_leave(slot);
    ring_append(&other->gifts, &slot->place);
    other->hunger = (struct bid){};
    poke(other);
}

bool share_yield(struct pool *pool, struct bid own, int64_t now)
{
    own.since -= FAIRNESS_US;
    pthread_mutex_lock(&pool->share->lock);
    struct pool *other = best_bidder(pool, now - FAIRNESS_US);
    bool outbid = other && bid_precedes(other->hunger, own);
    if (outbid)
        give(pool, other);
    pthread_mutex_unlock(&pool->share->lock);
    return outbid;
}

void share_publish(struct pool *pool, struct bid hunger)
{
    struct source_share *share = pool->share;

    pthread_mutex_lock(&share->lock);
    for (struct pool *other; !ring_is_empty(&pool->idle) && (other = best_bidder(pool, INT64_MAX));)
        give(pool, other);
    pool->has_spare = !ring_is_empty(&pool->idle);
    pool->hunger = hunger;
    for (size_t i = 0; hunger.tenant && i < share->member_end; i++)
        if (share->members[i] && share->members[i]->has_spare)
            poke(share->members[i]);
    /* A place may have come free since share_claim() found none. */
    if (hunger.tenant && share->reachable && share->claimed < pool->source->pool_size)
        poke(pool);
    pthread_mutex_unlock(&share->lock);
}

void share_add_lease(struct slot *slot)
{
    pthread_mutex_lock(&slot->pool->share->lock);
    ring_prepend(&slot->pool->share->leases, &slot->place);
    pthread_mutex_unlock(&slot->pool->share->lock);
}

void share_remove_lease(struct slot *slot)
{
    pthread_mutex_lock(&slot->pool->share->lock);
    ring_remove(&slot->place);
    pthread_mutex_unlock(&slot->pool->share->lock);
}

/* The latest lease of the user who has most; or NULL if some connection has no lease. */
static struct slot *lease_to_recall(const struct source_share *share)
{
    struct slot *found = nullptr;
    int count = 0;

    RING_EACH (node, &share->leases) {
        struct slot *slot = CONTAINER_OF(node, struct slot, place);
        if (!found || slot->tenant->held > found->tenant->held)
            found = slot;
        count++;
    }
    return count == share->claimed ? found : nullptr;
}

/* Two users must not take one connection from each other by turns, unless one would have none. */
static bool is_owed(const struct tenant *waiter, const struct tenant *holder)
{
    return waiter->held == 0 || waiter->held + 1 < holder->held;
}

/* Returns the microseconds after which to try again. Half a deadline is left for the waiter. */
static int64_t recall(struct pool *pool, const struct tenant *waiter, int64_t now)
{
    struct source_share *share = pool->share;
    int64_t grace = pool->source->timeout_ms * INT64_C(1000) / 2;
    struct slot *slot = lease_to_recall(share);

    if (!slot || !is_owed(waiter, slot->tenant))
        return grace;
    int64_t kept = now - CONTAINER_OF(share->leases.next, struct slot, place)->leased_at;
    if (kept < grace)
        return grace - kept;
    ring_append(&slot->pool->recalls, &slot->place);
    poke(slot->pool);
    return grace;
}

int64_t share_recall(struct pool *pool, const struct tenant *waiter, int64_t now)
{
    pthread_mutex_lock(&pool->share->lock);
    int64_t wait = pool->share->tenants.count > 1 ? recall(pool, waiter, now) : 0;
    pthread_mutex_unlock(&pool->share->lock);
    return (wait + 999) / 1000;
}
