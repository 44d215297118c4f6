/* The life of one upstream connection: opening, working, moving and closing. */
#include "proxy/pool/internal.h"

#include "adapters/conceal.h"
#include "proxy/watch/watch.h"
#include "runtime/log.h"

#include <stdlib.h>

static const struct adapter *adapter_of(const struct slot *slot)
{
    return slot->pool->source->adapter;
}

static void slot_enter(struct slot *slot, enum slot_state state)
{
    if (slot->state == SLOT_IDLE)
        ring_remove(&slot->place);
    else if (slot->state == SLOT_LEASED)
        event_del(&slot->idle_limit);
    slot->pool->quick_count -= slot->quick_count;
    slot->quick_count = 0;
    slot->state = state;
    if (state == SLOT_IDLE)
        ring_prepend(&slot->pool->idle, &slot->place);
    else if (state == SLOT_LEASED)
        lease_rest(slot);
}

static void vacate(struct slot *slot)
{
    if (slot->tenant)
        slot->tenant->held--;
    slot->tenant = nullptr;
}

static void make_busy(struct slot *slot)
{
    slot_enter(slot, SLOT_BUSY);
    slot->link->state = LINK_BUSY;
}

void slot_submit(struct slot *slot, struct request *request, int64_t now)
{
    if (!slot->tenant) {
        slot->tenant = request->line->tenant;
        slot->tenant->held++;
        atomic_store_explicit(&slot->tenant->served, now, memory_order_relaxed);
    }
    make_busy(slot);
    ring_remove(&request->queue);
    request->started = now;
    request->link = slot->link;
    if (request->lease)
        lease_use(slot, request);
    adapter_of(slot)->submit(slot->link, request);
}

void slot_flush(struct slot *slot)
{
    adapter_of(slot)->flush(slot->link);
}

void slot_settle(struct slot *slot)
{
    if (slot->lease) {
        slot_enter(slot, SLOT_LEASED);
    } else if (slot->lease_requests) {
        slot->lease_requests = 0;
        make_busy(slot);
        adapter_of(slot)->release(slot->link);
    } else {
        vacate(slot);
        slot_enter(slot, SLOT_IDLE);
    }
}

static void on_changed(struct link *link)
{
    struct slot *slot = link->owner;

    if (link->state == LINK_READY)
        slot_settle(slot);
    else if (link->state == LINK_BUSY)
        slot_enter(slot, SLOT_BUSY);
    else
        slot_close(slot);
    pool_schedule(slot->pool);
}

static void free_slot(struct slot *slot)
{
    slot->pool->slot_count--;
    pool_schedule(slot->pool);
    free(slot);
}

static void close_link(struct job *job)
{
    struct slot *slot = CONTAINER_OF(job, struct slot, job);

    adapter_of(slot)->close(slot->link);
}

static void on_closed(struct job *job)
{
    struct slot *slot = CONTAINER_OF(job, struct slot, job);

    share_closed(slot->pool);
    free_slot(slot);
}

static bool run_job(struct slot *slot, void (*work)(struct job *), void (*done)(struct job *))
{
    slot->job = (struct job){.work = work, .done = done};
    return crew_submit(share_crew(slot->pool->share), slot->pool->worker->loop, &slot->job);
}

static void start_closing(struct slot *slot)
{
    /* The thread that opened the link is still there, so this cannot fail. */
    run_job(slot, close_link, on_closed);
}

static void finish_closing(struct task *task)
{
    struct slot *slot = CONTAINER_OF(task, struct slot, job.task);

    adapter_of(slot)->detach(slot->link);
    start_closing(slot);
}

void slot_close(struct slot *slot)
{
    if (slot->state == SLOT_CLOSING)
        return;
    slot_enter(slot, SLOT_CLOSING);
    lease_end(slot, LEASE_LOST);
    vacate(slot);
    slot->link->state = LINK_BROKEN;
    /* The adapter may be in the middle of reporting. */
    slot->job.task.run = finish_closing;
    loop_defer(slot->pool->worker->loop, &slot->job.task);
}

static void attach(struct slot *slot)
{
    static const struct link_host host = {on_changed, pool_finished, pool_returned};
    struct pool *pool = slot->pool;
    struct link *link = slot->link;

    link->source = pool->source;
    link->host = &host;
    link->loop = pool->worker->loop;
    link->crew = share_crew(pool->share);
    link->owner = slot;
    link->state = LINK_READY;
    if (pairs_merge(&pool->parameters, &link->parameters) && adapter_of(slot)->attach(link)) {
        pool->has_connected = true;
        slot_enter(slot, SLOT_IDLE);
    } else {
        slot_enter(slot, SLOT_CLOSING);
        start_closing(slot);
    }
}

void slot_leave(struct slot *slot)
{
    adapter_of(slot)->detach(slot->link);
    ring_remove(&slot->place);
    slot->pool->slot_count--;
}

void slot_join(struct slot *slot, struct pool *pool)
{
    slot->pool = pool;
    pool->slot_count++;
    attach(slot);
}

static void connect_link(struct job *job)
{
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    slot->link = adapter_of(slot)->connect(slot->pool->source, &slot->error);
    if (!slot->link)
        conceal_settings(slot->pool->source, &slot->error);
}

static void report_failure(struct pool *pool, int64_t began, const struct error *error)
{
    log_line(LOG_LEVEL_WARNING, "source \"%s\": %s", pool->source->name, error->message);
    if (!share_connected(pool, began, error))
        pool_fail_waiting(pool, error);
}

static void on_connected(struct job *job)
{
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    struct pool *pool = slot->pool;

    pool->connecting_count--;
    pool_schedule(pool);
    watch_connect(pool->worker, pool->source, slot->link ? nullptr : &slot->error);
    if (slot->link) {
        share_connected(pool, slot->opened, nullptr);
        attach(slot);
    } else {
        report_failure(pool, slot->opened, &slot->error);
        free_slot(slot);
    }
}

bool slot_open(struct pool *pool)
{
    struct slot *slot = calloc(1, sizeof *slot);
    struct error error;

    if (slot) {
        slot->pool = pool;
        slot->opened = clock_monotonic();
        ring_init(&slot->place);
    }
    if (slot && run_job(slot, connect_link, on_connected)) {
        pool->slot_count++;
        pool->connecting_count++;
        return true;
    }
    free(slot);
    error_no_memory(&error);
    report_failure(pool, clock_monotonic(), &error);
    pool_schedule(pool);
    return false;
}
