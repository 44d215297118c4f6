/*
 * The only state that workers share for a Source: how many connections it has, and who needs one.
 * An idle connection moves to the worker that has waited longest, so `pool_size` is a true cap.
 */
#include "proxy/pool/internal.h"

#include <stdlib.h>

enum {
    MOST_WORKERS = 256,
    /* Moving a connection costs system calls, so a busy worker keeps it unless it is this unfair.
     */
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
        return NULL;
    pthread_mutex_init(&share->lock, NULL);
    share->crew = crew_new((size_t)source->pool_size, 0);
    if (share->crew && atomic_compare_exchange_strong(&source->share, &existing, share))
        return share;
    source_share_free(share);
    return existing;
}

void source_share_free(struct source_share *share)
{
    if (!share)
        return;
    crew_free(share->crew);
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

static void on_poke(struct task *task)
{
    struct pool *pool = CONTAINER_OF(task, struct pool, poke);
    struct ring gifts;

    ring_init(&gifts);
    pthread_mutex_lock(&pool->share->lock);
    pool->poked = false;
    RING_EACH (node, &pool->gifts)
        ring_append(&gifts, node);
    pthread_mutex_unlock(&pool->share->lock);

    RING_EACH (node, &gifts)
        slot_join(CONTAINER_OF(node, struct slot, place), pool);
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

    ring_init(&pool->gifts);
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
        pool->share->members[pool->worker->index] = NULL;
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
        if (share->members[i] && share->members[i]->hungry_since)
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
        bool unreachable = slice_starts(slice_of(error->sqlstate), "08");
        share->next_attempt = clock_monotonic() + (unreachable ? RETRY_US : RETRY_LOGIN_US);
        share->claimed--;
    }
    poke_hungry(share);
    /* A server that dies during a login hides the next host from that attempt. */
    bool hopeful = share->claimed > share->connecting || began <= share->lost_at;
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

static struct pool *hungriest_other(const struct pool *pool, int64_t before)
{
    struct pool *found = NULL;

    for (size_t i = 0; i < pool->share->member_end; i++) {
        struct pool *other = pool->share->members[i];
        if (other && other != pool && other->hungry_since && other->hungry_since < before) {
            found = other;
            before = other->hungry_since;
        }
    }
    return found;
}

static void give_away(struct pool *pool, int64_t before)
{
    for (struct pool *other;
         !ring_is_empty(&pool->idle) && (other = hungriest_other(pool, before));) {
        struct slot *slot = CONTAINER_OF(pool->idle.previous, struct slot, place);
        slot_leave(slot);
        ring_append(&other->gifts, &slot->place);
        other->hungry_since = 0;
        poke(other);
    }
}

void share_yield(struct pool *pool, int64_t waiting_since)
{
    pthread_mutex_lock(&pool->share->lock);
    give_away(pool, waiting_since - FAIRNESS_US);
    pthread_mutex_unlock(&pool->share->lock);
}

void share_publish(struct pool *pool, int64_t hungry_since)
{
    struct source_share *share = pool->share;

    pthread_mutex_lock(&share->lock);
    give_away(pool, INT64_MAX);
    pool->has_spare = !ring_is_empty(&pool->idle);
    pool->hungry_since = hungry_since;
    for (size_t i = 0; hungry_since && i < share->member_end; i++)
        if (share->members[i] && share->members[i]->has_spare)
            poke(share->members[i]);
    /* A place may have come free since share_claim() found none. */
    if (hungry_since && share->reachable && share->claimed < pool->source->pool_size)
        poke(pool);
    pthread_mutex_unlock(&share->lock);
}
