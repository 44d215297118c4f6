/* The life of one upstream connection: opening, leasing, moving and closing. */
#include "proxy/pool/internal.h"

#include "proxy/watch/watch.h"
#include "runtime/log.h"

#include <stdlib.h>

static const struct adapter *adapter_of(const struct slot *slot)
{
    return slot->pool->source->adapter;
}

static void slot_enter(struct slot *slot, enum slot_state state)
{
    if (slot->state == SLOT_LEASED)
        event_del(&slot->idle_limit);
    slot->pool->quick_count -= slot->quick_count;
    slot->quick_count = 0;
    slot->state = state;
    ring_remove(&slot->place);
    if (state == SLOT_IDLE)
        ring_prepend(&slot->pool->idle, &slot->place);
}

void slot_submit(struct slot *slot, struct request *request)
{
    if (request->lease) {
        slot->lease = request->lease;
        *request->lease = (struct lease){LEASE_HELD, slot};
        slot->lease_used = request->started;
        slot->lease_requests++;
    }
    slot_enter(slot, SLOT_BUSY);
    slot->link->state = LINK_BUSY;
    request->link = slot->link;
    adapter_of(slot)->submit(slot->link, request);
}

void slot_flush(struct slot *slot)
{
    adapter_of(slot)->flush(slot->link);
}

static void end_lease(struct slot *slot, enum lease_state state)
{
    if (slot->lease)
        *slot->lease = (struct lease){state, NULL};
    slot->lease = NULL;
}

static void on_ready(struct slot *slot)
{
    if (slot->lease) {
        int64_t idle_ms = (clock_monotonic() - slot->lease_used) / 1000;
        int64_t left_ms = slot->pool->worker->config->hold_timeout_ms - idle_ms;
        slot_enter(slot, SLOT_LEASED);
        timer_start(&slot->idle_limit, left_ms > 0 ? left_ms : 0);
    } else if (slot->lease_requests) {
        slot->lease_requests = 0;
        slot_enter(slot, SLOT_BUSY);
        slot->link->state = LINK_BUSY;
        adapter_of(slot)->release(slot->link);
    } else {
        slot_enter(slot, SLOT_IDLE);
    }
}

static void on_changed(struct link *link)
{
    struct slot *slot = link->owner;

    if (link->state == LINK_READY)
        on_ready(slot);
    else if (link->state == LINK_BUSY)
        slot_enter(slot, SLOT_BUSY);
    else
        slot_close(slot);
    pool_schedule(slot->pool);
}

static void on_idle_limit(evutil_socket_t fd, short what, void *argument)
{
    struct slot *slot = argument;

    (void)fd, (void)what;
    end_lease(slot, LEASE_EXPIRED);
    on_changed(slot->link);
}

void pool_release(struct lease *lease)
{
    struct slot *slot = lease->slot;

    *lease = (struct lease){0};
    if (!slot)
        return;
    slot->lease = NULL;
    if (slot->state == SLOT_LEASED)
        on_changed(slot->link);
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
    end_lease(slot, LEASE_LOST);
    slot_enter(slot, SLOT_CLOSING);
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
    evtimer_assign(&slot->idle_limit, loop_base(link->loop), on_idle_limit, slot);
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
    watch_connect(pool->worker, pool->source, slot->link ? NULL : &slot->error);
    if (slot->link) {
        share_connected(pool, slot->opened, NULL);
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
    return false;
}
