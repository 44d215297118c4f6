/* A transaction's hold on a connection: how it begins, what runs on it, and the ways it ends. */
#include "proxy/pool/internal.h"

void lease_use(struct slot *slot, struct request *request)
{
    if (!slot->lease) {
        slot->lease = request->lease;
        *slot->lease = (struct lease){LEASE_HELD, slot};
        slot->leased_at = request->started;
        share_add_lease(slot);
    }
    slot->lease_used = request->started;
    slot->lease_requests++;
    ring_append(&slot->pool->on_lease, &request->queue);
}

void lease_end(struct slot *slot, enum lease_state state)
{
    if (!slot->lease)
        return;
    *slot->lease = (struct lease){state, nullptr};
    slot->lease = nullptr;
    share_remove_lease(slot);
    if (slot->state == SLOT_LEASED)
        slot_settle(slot);
}

void pool_release(struct lease *lease)
{
    if (lease->slot)
        lease_end(lease->slot, LEASE_NONE);
    lease->state = LEASE_NONE;
}

static void on_idle_limit(evutil_socket_t, short, void *slot)
{
    lease_end(slot, LEASE_EXPIRED);
}

void lease_rest(struct slot *slot)
{
    const struct worker *worker = slot->pool->worker;
    int64_t idle_ms = (clock_monotonic() - slot->lease_used) / 1000;
    int64_t left_ms = worker->config->hold_timeout_ms - idle_ms;

    evtimer_assign(&slot->idle_limit, loop_base(worker->loop), on_idle_limit, slot);
    timer_start(&slot->idle_limit, left_ms > 0 ? left_ms : 0);
}

static void refuse(struct request *request)
{
    const char *source = request->pool->source->name;
    struct error error;

    if (request->lease->state == LEASE_EXPIRED)
        error_set(&error, SQLSTATE_IDLE_TRANSACTION,
                  "transaction was ended because it was idle for longer than hold_timeout");
    else if (request->lease->state == LEASE_RECALLED)
        error_set(&error, SQLSTATE_CONFLICT,
                  "transaction was ended because it kept another user from source \"%s\"", source);
    else
        error_set(&error, SQLSTATE_CONNECTION_FAILURE,
                  "transaction was lost with its connection to source \"%s\"", source);
    error_hint(&error, "Roll back, and begin again.");
    pool_fail(request, &error);
}

void leases_dispatch(struct pool *pool, int64_t now)
{
    struct ring due;

    ring_init(&due);
    RING_EACH (node, &pool->leased)
        ring_append(&due, node);
    for (struct request *request; (request = first_request(&due));) {
        struct slot *slot = request->lease->slot;
        if (!slot) {
            refuse(request);
        } else if (slot->state == SLOT_LEASED) {
            slot_submit(slot, request, now);
            slot_flush(slot);
        } else {
            ring_append(&pool->leased, &request->queue);
        }
    }
}

void lease_recall(struct slot *slot)
{
    lease_end(slot, LEASE_RECALLED);
    RING_EACH (node, &slot->pool->on_lease) {
        struct request *request = CONTAINER_OF(node, struct request, queue);
        if (request->link == slot->link) {
            refuse(request);
            return;
        }
    }
}
