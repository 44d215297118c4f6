/* Requests: their deadlines, their retries, and which connection each one gets. */
#include "proxy/pool/internal.h"

#include "proxy/watch/watch.h"

#include <stdlib.h>

enum {
    MOST_ATTEMPTS = 2,
    CROWD = 4, /* quick requests under way, from which the next ones gather */
    GATHER_US = 300,
    SMALL_WRITE = 6, /* requests; enough to make the write itself cheap */
    OVERLAP = 4,     /* writes under way that keep the Source, the proxy and the clients busy */
};

static void retire(struct request *request)
{
    ring_remove(&request->queue);
    event_del(&request->timer);
    request->pool = nullptr;
    request->link = nullptr;
}

static void finish(struct request *request, bool reached)
{
    struct pool *pool = request->pool;
    int64_t now = clock_monotonic();
    int64_t started = reached ? request->started : now;
    int ceiling = pool->source->timeout_ms;
    struct request_outcome outcome = {
        .sqlstate = request->sqlstate,
        .reached = reached,
        .own_limit = request->paused || timeout_under(ceiling, request->timeout_ms) < ceiling,
        .waited_us = started - request->submitted,
        .took_us = now - started,
    };

    if (reached && request->goal == REQUEST_EXECUTE)
        pace_record(&pool->paces, request->shape, outcome.took_us);
    watch_request(pool->worker, pool->source, &outcome);
    retire(request);
    request->done(request);
}

static void fail(struct request *request, const struct error *error)
{
    /* The asker may abandon it on seeing the error, and then free it; so mark it and look. */
    struct pool *pool = request->pool;
    bool reached = request->link != nullptr;

    ring_remove(&request->queue);
    request->link = nullptr;
    pool->failing = request;
    request_reply_error(request, error);
    if (pool->failing != request)
        return;
    pool->failing = nullptr;
    finish(request, reached);
}

static void stop_work(struct request *request)
{
    if (request->link)
        request->pool->source->adapter->abandon(request->link, request);
    pool_schedule(request->pool);
}

void pool_fail(struct request *request, const struct error *error)
{
    stop_work(request);
    fail(request, error);
}

void pool_abandon(struct request *request)
{
    if (!request->pool)
        return;
    if (request->pool->failing == request)
        request->pool->failing = nullptr;
    stop_work(request);
    retire(request);
}

void pool_resume(struct request *request)
{
    request->paused = false;
    if (request->link)
        request->pool->source->adapter->resume(request->link);
}

static void explain_wait(const struct source *source, struct error *error)
{
    error_detail(error, "No connection to source \"%s\" became free in time.", source->name);
    error_hint(error,
               "Try again, or raise its pool_size. A transaction keeps a connection until it "
               "ends if it has read now(), has a cursor or is REPEATABLE READ; so commit "
               "sooner, or use autocommit.");
}

static void on_deadline(evutil_socket_t, short, void *argument)
{
    struct request *request = argument;
    const struct source *source = request->pool->source;
    int64_t left = request->deadline - clock_monotonic();
    struct error error;

    if (left > 0) { /* the loop's own clock is coarse */
        timer_start(&request->timer, left / 1000 + 1);
        return;
    }
    error_set(&error, SQLSTATE_CANCELED, "canceling statement due to statement timeout");
    if (!request->link)
        explain_wait(source, &error);
    else if (!(source->adapter->capabilities & ADAPTER_RECORDS))
        error_hint(&error, "Ask for less, for example with a narrower WHERE or a LIMIT.");
    pool_fail(request, &error);
}

static struct line *line_for(struct pool *pool, const char *user)
{
    struct line *line = user ? queue_line(&pool->waiting, user) : &pool->waiting.common;

    if (line)
        return line;
    struct tenant *tenant = share_tenant(pool->share, user);
    line = tenant ? queue_add_line(&pool->waiting, tenant) : nullptr;
    return line ? line : &pool->waiting.common;
}

void pool_submit(struct pool *pool, struct request *request)
{
    int timeout = timeout_under(pool->source->timeout_ms, request->timeout_ms);
    enum pace pace = pace_of(&pool->paces, request->shape);

    request->pool = pool;
    request->line = line_for(pool, request->user);
    request->link = nullptr;
    request->attempts = 0;
    request->quick = pace == PACE_QUICK;
    request->repeated &= pace != PACE_SLOW;
    request->sqlstate[0] = '\0';
    request->submitted = request->started = clock_monotonic();
    request->deadline = request->started + timeout * INT64_C(1000);
    evtimer_assign(&request->timer, loop_base(pool->worker->loop), on_deadline, request);
    timer_start(&request->timer, timeout);
    ring_init(&request->queue);
    if (request->lease && request->lease->state != LEASE_NONE)
        ring_append(&pool->leased, &request->queue);
    else
        queue_append(&pool->waiting, request);
    pool_schedule(pool);
}

void pool_finished(struct link *link, struct request *request)
{
    struct slot *slot = link->owner;

    if (slot->lease)
        slot->lease_used = clock_monotonic();
    finish(request, true);
}

void pool_returned(struct link *link, struct request *request, const struct error *cause)
{
    struct slot *slot = link->owner;
    struct pool *pool = request->pool;

    /* Older connections may all be to a server that is going down, so they are no fair attempt. */
    request->attempts += cause && slot->opened >= request->submitted;
    /* A read can be repeated, but not the transaction that went before it. */
    if (cause && (request->attempts == MOST_ATTEMPTS || slot->lease_requests > 1)) {
        fail(request, cause);
        return;
    }
    if (request->lease)
        pool_release(request->lease);
    request->link = nullptr;
    request->quick = false;
    queue_prepend(&pool->waiting, request);
    pool_schedule(pool);
}

void pool_fail_waiting(struct pool *pool, const struct error *error)
{
    struct ring doomed;

    /* An asker may submit its next request at once; that one deserves an attempt of its own. */
    ring_init(&doomed);
    for (struct request *request; (request = queue_next(&pool->waiting));)
        ring_append(&doomed, &request->queue);
    for (struct request *request; (request = first_request(&doomed));)
        fail(request, error);
}

static bool may_share(const struct request *request)
{
    return request && request->quick && !request->lease && !request->session.sees_prepared &&
           request->pool->source->adapter->capabilities & ADAPTER_PIPELINES;
}

/* If a few clients all went in one write, each stage would wait while another one worked. */
static size_t room_in_write(const struct pool *pool)
{
    size_t load = pool->quick_count + queue_length(&pool->waiting, OVERLAP * PIPELINE_DEPTH);
    size_t share = load / OVERLAP < PIPELINE_DEPTH ? load / OVERLAP : PIPELINE_DEPTH;

    return share > SMALL_WRITE ? share : SMALL_WRITE;
}

/* Fills the write of a quick request. That takes nobody's turn, so any user's may go along. */
static void add_riders(struct slot *slot, int64_t now)
{
    struct pool *pool = slot->pool;
    size_t room = room_in_write(pool);
    size_t count = 1;

    RING_EACH (node, &pool->waiting.open)
        for (const struct ring *requests = requests_of(node);
             count < room && may_share(first_request(requests)); count++)
            slot_submit(slot, first_request(requests), now);
    pool->quick_count += slot->quick_count = count;
    pool->quick_sent = now;
}

static void start(struct pool *pool, struct request *request, int64_t now)
{
    struct slot *slot = CONTAINER_OF(pool->idle.next, struct slot, place);

    if (!request->statement && !request->lookup) {
        retire(request);
        request->done(request);
        return;
    }
    slot_submit(slot, request, now);
    if (may_share(request))
        add_riders(slot, now);
    slot_flush(slot);
}

/*
 * A write and a wake-up cost the Source more than a quick statement does. So behind a crowd that
 * has only just left, quick requests wait for its answer, or until they fill a write of their own.
 */
static bool are_gathering(const struct pool *pool, int64_t now)
{
    size_t count = 0;

    if (pool->quick_count < CROWD || now - pool->quick_sent > GATHER_US)
        return false;
    RING_EACH (place, &pool->waiting.open)
        RING_EACH (node, requests_of(place))
            if (!may_share(CONTAINER_OF(node, struct request, queue)) || ++count == SMALL_WRITE)
                return false;
    return count > 0;
}

/* Opens connections for requests that have none coming. Returns a bid if some are left over. */
static struct bid grow(struct pool *pool, int64_t now)
{
    int64_t wait_ms = 0;

    do {
        if (queue_length(&pool->waiting, pool->connecting_count + 1) <= pool->connecting_count)
            return (struct bid){};
    } while (share_claim(pool, &wait_ms) && slot_open(pool));

    struct request *next = queue_next(&pool->waiting);
    if (!next)
        return (struct bid){};
    if (!wait_ms)
        wait_ms = share_recall(pool, next->line->tenant, now);
    if (wait_ms)
        timer_start(&pool->pause, wait_ms);
    return bid_of(next);
}

static void wind_down(struct pool *pool)
{
    RING_EACH (node, &pool->idle)
        slot_close(CONTAINER_OF(node, struct slot, place));
    if (pool->slot_count || pool->dispatch_due || queue_next(&pool->waiting) ||
        !ring_is_empty(&pool->leased) || !share_leave(pool))
        return;
    event_del(&pool->pause);
    ring_remove(&pool->place);
    queue_clear(&pool->waiting);
    pairs_clear(&pool->parameters);
    source_release(pool->source);
    loop_release(pool->worker->loop);
    free(pool);
}

static void dispatch(struct task *task)
{
    struct pool *pool = CONTAINER_OF(task, struct pool, dispatch);
    int64_t now = clock_monotonic();

    pool->dispatch_due = false;
    if (!ring_is_empty(&pool->leased))
        leases_dispatch(pool, now);
    for (struct request *next; !ring_is_empty(&pool->idle) && (next = queue_next(&pool->waiting)) &&
                               !are_gathering(pool, now);)
        if (!share_yield(pool, bid_of(next), now))
            start(pool, next, now);

    bool gathering = are_gathering(pool, now);
    if (gathering)
        timer_start(&pool->pause, 1);
    share_publish(pool, gathering ? (struct bid){} : grow(pool, now));
    if (pool->closing)
        wind_down(pool);
}

void pool_schedule(struct pool *pool)
{
    if (!pool->dispatch_due)
        loop_defer(pool->worker->loop, &pool->dispatch);
    pool->dispatch_due = true;
}

static void on_pause_over(evutil_socket_t, short, void *pool)
{
    pool_schedule(pool);
}

static bool is_retired(const struct pool *pool)
{
    return config_source(pool->worker->config, slice_of(pool->source->name)) != pool->source;
}

struct pool *pool_of(struct worker *worker, struct source *source)
{
    struct source_share *share = share_of(source);
    struct pool *pool = share ? share_member(share, worker) : nullptr;

    if (pool || !share || !(pool = calloc(1, sizeof *pool)))
        return pool;
    pool->worker = worker;
    pool->source = source_retain(source);
    pool->share = share;
    pool->closing = is_retired(pool);
    pool->dispatch.run = dispatch;
    ring_init(&pool->leased);
    ring_init(&pool->on_lease);
    ring_init(&pool->idle);
    ring_init(&pool->place);
    ring_append(&worker->pools, &pool->place);
    evtimer_assign(&pool->pause, loop_base(worker->loop), on_pause_over, pool);
    share_join(pool);
    loop_hold(worker->loop);
    return pool;
}

void pools_retire(struct worker *worker)
{
    RING_EACH (node, &worker->pools) {
        struct pool *pool = CONTAINER_OF(node, struct pool, place);
        pool->closing |= is_retired(pool);
        pool_schedule(pool);
    }
}

static size_t length_of(const struct ring *head)
{
    size_t length = 0;

    RING_EACH (node, head)
        length++;
    return length;
}

struct pool_facts pool_facts_of(const struct worker *worker, const struct source *source)
{
    const struct pool *pool = source->share ? share_member(source->share, worker) : nullptr;

    if (!pool)
        return (struct pool_facts){};
    size_t idle = length_of(&pool->idle);
    return (struct pool_facts){idle, pool->slot_count - idle,
                               queue_length(&pool->waiting, SIZE_MAX)};
}

void pools_close(struct worker *worker)
{
    RING_EACH (node, &worker->pools) {
        struct pool *pool = CONTAINER_OF(node, struct pool, place);
        pool->closing = true;
        pool_schedule(pool);
    }
}

const struct pairs *pool_parameters(const struct pool *pool)
{
    return pool->has_connected ? &pool->parameters : nullptr;
}
