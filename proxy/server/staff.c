#include "proxy/server/staff.h"

#include "policy/guard/guard.h"
#include "protocol/limits.h"
#include "proxy/pool/pool.h"
#include "proxy/session/session.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    CREW_THREADS = 2,
    JUDGE_STACK_BYTES = WORKER_STACK_BYTES + GUARD_STACK_PER_BYTE * LIMIT_STATEMENT_BYTES,
};

struct summons {
    struct task task;
    struct worker *worker;
};

/* A worker, and what only this file knows of it. */
struct seat {
    struct worker worker;
    pthread_t thread;
    bool running;
    atomic_int connections;
    struct summons summonses[ORDER_COUNT];
};

static void discharge(struct staff *staff)
{
    if (atomic_fetch_sub(&staff->duties, 1) == 1)
        loop_post(staff->home, &staff->emptied);
}

bool worker_admit(struct worker *worker, struct error *error)
{
    int most = worker->config->max_clients;

    for (int count = worker->staff->clients; count < most;)
        if (atomic_compare_exchange_weak(&worker->staff->clients, &count, count + 1))
            return true;
    error_set(error, SQLSTATE_TOO_MANY_CONNECTIONS, "sorry, too many clients already");
    return error_hint(error, "Try again later, or raise max_clients from %d.", most);
}

void worker_stranger_left(struct worker *worker)
{
    CONTAINER_OF(worker, struct seat, worker)->connections--;
    discharge(worker->staff);
}

void worker_client_left(struct worker *worker)
{
    worker->staff->clients--;
    worker_stranger_left(worker);
}

struct worker *worker_sibling(const struct worker *worker, unsigned index)
{
    return staff_worker(worker->staff, index);
}

struct worker *staff_worker(const struct staff *staff, unsigned index)
{
    return index < staff->size ? &staff->seats[index].worker : nullptr;
}

struct config *staff_config(const struct staff *staff)
{
    return config_retain(staff->config);
}

bool staff_is_draining(const struct staff *staff)
{
    return staff->draining;
}

/* The first worker accepts, and wins ties: a lone client never crosses threads. */
static struct seat *least_busy(struct staff *staff)
{
    struct seat *least = staff->seats;

    for (struct seat *seat = least + 1; seat < staff->seats + staff->size; seat++)
        if (seat->connections < least->connections)
            least = seat;
    return least;
}

static void assign(void *context, const struct peer *peer)
{
    struct staff *staff = context;
    struct seat *seat = least_busy(staff);
    struct task *login = login_new(&seat->worker, peer);

    if (!login) {
        close(peer->fd);
        return;
    }
    seat->connections++;
    staff->duties++;
    if (seat == staff->seats)
        login->run(login);
    else
        loop_post(seat->worker.loop, login);
}

static void drain(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct summons, task)->worker;

    if (worker->index == 0)
        listeners_close(&worker->staff->listeners);
    worker->draining = true;
    logins_drain(worker);
    sessions_drain(worker, false);
    discharge(worker->staff);
}

static void force(struct task *task)
{
    sessions_drain(CONTAINER_OF(task, struct summons, task)->worker, true);
}

static void finish(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct summons, task)->worker;

    pools_close(worker);
    loop_stop(worker->loop);
}

void staff_order(struct staff *staff, enum order order)
{
    static void (*const duties[])(struct task *) = {
        [ORDER_DRAIN] = drain,
        [ORDER_FORCE] = force,
        [ORDER_FINISH] = finish,
    };

    staff->draining = true;
    for (struct seat *seat = staff->seats; seat < staff->seats + staff->size; seat++) {
        seat->summonses[order] = (struct summons){{.run = duties[order]}, &seat->worker};
        if (seat->running)
            loop_post(seat->worker.loop, &seat->summonses[order].task);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    pthread_setname_np(pthread_self(), "worker");
    loop_run(worker->loop);
    return nullptr;
}

static bool add_worker(struct staff *staff, struct config *config)
{
    struct worker *worker = &staff->seats[staff->size].worker;

    *worker = (struct worker){
        .staff = staff,
        .index = staff->size++,
        .loop = loop_new(),
        .config = config_retain(config),
        .judges = staff->judges,
        .hashers = staff->hashers,
    };
    ring_init(&worker->logins);
    ring_init(&worker->pools);
    staff->duties++;
    if (!worker->loop)
        return false;
    handshakes_init(worker);
    return sessions_init(worker);
}

static bool hire(struct staff *staff, struct config *config)
{
    unsigned count = (unsigned)config->workers;

    staff->seats = calloc(count, sizeof *staff->seats);
    staff->judges = crew_new(CREW_THREADS, JUDGE_STACK_BYTES);
    staff->hashers = crew_new(CREW_THREADS, 0);
    bool hired = staff->seats && staff->judges && staff->hashers;
    while (hired && staff->size < count)
        hired = add_worker(staff, config);
    return hired;
}

/* The one that accepts is last, so a failure leaves no client to see to. */
static bool start_threads(struct staff *staff)
{
    for (unsigned i = staff->size; i-- > 0;) {
        struct seat *seat = &staff->seats[i];
        seat->running = thread_start(&seat->thread, WORKER_STACK_BYTES, work, &seat->worker);
        if (!seat->running)
            return false;
    }
    return true;
}

static bool cannot_start(struct error *error)
{
    return error_set(error, SQLSTATE_OUT_OF_MEMORY,
                     "could not start the workers: out of memory, threads or file descriptors");
}

bool staff_prepare(struct staff *staff, struct config *config, struct error *error)
{
    staff->config = config_retain(config);
    staff->listeners = (struct listeners){.arrived = assign, .context = staff};
    return (hire(staff, config) || cannot_start(error)) &&
           listeners_open(&staff->listeners, config, staff->seats[0].worker.loop, error);
}

bool staff_start(struct staff *staff, struct error *error)
{
    return start_threads(staff) || cannot_start(error);
}

bool staff_join(struct staff *staff, int seconds)
{
    int64_t end_ms = clock_monotonic() / 1000 + seconds * INT64_C(1000);

    for (struct seat *seat = staff->seats; seat < staff->seats + staff->size; seat++) {
        if (seat->running && !thread_join(seat->thread, end_ms - clock_monotonic() / 1000))
            return false;
        seat->running = false;
    }
    return true;
}

void staff_clear(struct staff *staff)
{
    listeners_clear(&staff->listeners);
    crew_free(staff->judges);
    crew_free(staff->hashers);
    for (unsigned i = 0; i < staff->size; i++) {
        struct worker *worker = &staff->seats[i].worker;
        if (worker->sessions)
            sessions_clear(worker);
        loop_free(worker->loop);
        config_release(worker->config);
    }
    free(staff->seats);
    config_release(staff->config);
    *staff = (struct staff){};
}
