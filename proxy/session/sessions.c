/* A worker's sessions: their cancel keys, and ending them all. */
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <sys/random.h>

/* A process id is a worker's index, then a slot, plus one so that it is never 0. */
enum {
    SLOT_BITS = 22,
    MOST_SLOTS = 1 << SLOT_BITS,
};

bool sessions_init(struct worker *worker)
{
    worker->sessions = calloc(1, sizeof *worker->sessions);
    if (!worker->sessions)
        return false;
    scripts_init(&worker->sessions->scripts);
    ring_init(&worker->sessions->judgings);
    ring_init(&worker->sessions->spare_portals);
    return true;
}

void sessions_clear(struct worker *worker)
{
    struct sessions *sessions = worker->sessions;

    if (!sessions)
        return;
    for (struct exchange *spare = sessions->spare_exchanges, *next; spare; spare = next) {
        next = spare->next_spare;
        exchange_free(spare);
    }
    RING_EACH (node, &sessions->spare_portals)
        portal_free(CONTAINER_OF(node, struct portal, named.place));
    scripts_clear(&sessions->scripts);
    free(sessions->slots);
    free(sessions);
    worker->sessions = nullptr;
}

static bool grow(struct sessions *sessions)
{
    uint32_t count = sessions->slot_count ? 2 * sessions->slot_count : 64;
    struct session **slots = count <= MOST_SLOTS
                                 ? reallocarray(sessions->slots, count, sizeof(struct session *))
                                 : nullptr;

    if (!slots)
        return false;
    for (uint32_t i = sessions->slot_count; i < count; i++)
        slots[i] = nullptr;
    sessions->slots = slots;
    sessions->slot_count = count;
    return true;
}

bool sessions_add(struct session *session)
{
    struct sessions *sessions = session->worker->sessions;

    /* Some are always left free, so that the search is short. */
    if (sessions->used >= sessions->slot_count - sessions->slot_count / 8 && !grow(sessions))
        return false;
    if (getrandom(&session->secret, sizeof session->secret, 0) != sizeof session->secret)
        return false;
    do
        sessions->next_slot = (sessions->next_slot + 1) % sessions->slot_count;
    while (sessions->slots[sessions->next_slot]);
    sessions->slots[sessions->next_slot] = session;
    sessions->used++;
    session->process = (session->worker->index << SLOT_BITS | sessions->next_slot) + 1;
    return true;
}

static uint32_t slot_of(uint32_t process)
{
    return (process - 1) % MOST_SLOTS;
}

void sessions_remove(struct session *session)
{
    if (!session->process)
        return;
    session->worker->sessions->slots[slot_of(session->process)] = nullptr;
    session->worker->sessions->used--;
}

unsigned session_worker_index(uint32_t process)
{
    return (process - 1) >> SLOT_BITS;
}

void session_cancel(struct worker *worker, uint32_t process, uint32_t secret)
{
    const struct sessions *sessions = worker->sessions;
    uint32_t slot = slot_of(process);
    struct session *session = slot < sessions->slot_count ? sessions->slots[slot] : nullptr;
    struct error error;

    if (!session || session->process != process ||
        CRYPTO_memcmp(&session->secret, &secret, sizeof secret) != 0)
        return;
    error_set(&error, SQLSTATE_CANCELED, "canceling statement due to user request");
    session_interrupt(session, &error);
}

void sessions_drain(struct worker *worker, bool force)
{
    struct sessions *sessions = worker->sessions;

    sessions->draining = true;
    for (uint32_t i = 0; i < sessions->slot_count; i++) {
        if (sessions->slots[i] && force)
            session_dismiss(sessions->slots[i]);
        else if (sessions->slots[i])
            session_wake(sessions->slots[i]);
    }
}

void sessions_reload(struct worker *worker)
{
    for (uint32_t i = 0; i < worker->sessions->slot_count; i++)
        if (worker->sessions->slots[i])
            session_wake(worker->sessions->slots[i]);
}

static const char *state_of(const struct session *session)
{
    if (!session->at_rest)
        return "active";
    return session->transaction.state == TRANSACTION_IMPLICIT ? "idle" : "idle in transaction";
}

void sessions_each(struct worker *worker, void (*visit)(const struct session_facts *, void *),
                   void *context)
{
    for (uint32_t i = 0; i < worker->sessions->slot_count; i++) {
        const struct session *session = worker->sessions->slots[i];
        if (!session)
            continue;
        const char *name = settings_get(session->current, "application_name");
        visit(&(struct session_facts){&session->caller, session->process, name ? name : "",
                                      state_of(session),
                                      session->transaction.lease.state == LEASE_HELD},
              context);
    }
}
