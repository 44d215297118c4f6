#include "runtime/loop.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    DIALOGUE_STREAK = 4,
    STALL_US = 1000,
    LONGEST_STALL_US = 50000,
    STALL_PRICE = 30,
    CREDIT_US = 500000,
    SPARE_COUNT = 256,
    SPARE_BYTES = 16 << 10,
};

struct tasks {
    struct task *first;
    struct task *last;
};

struct loop {
    struct event_base *base;
    size_t holds;
    bool stopping;

    bool stirred;    /* input has come in this turn */
    int talkers[2];  /* the sockets that it last came from */
    unsigned streak; /* how often it has come promptly, and from no other */

    pthread_mutex_t lock; /* guards `posted` */
    struct tasks posted;
    struct event doorbell;

    struct tasks deferred;
    struct event turn_end;

    char *spares[SPARE_COUNT];
    size_t spare_count;
};

/* Returns whether the task is the only one. */
static bool enqueue(struct tasks *tasks, struct task *task)
{
    task->next = nullptr;
    if (tasks->first)
        tasks->last->next = task;
    else
        tasks->first = task;
    tasks->last = task;
    return tasks->first == task;
}

static void run_all(struct task *task)
{
    for (struct task *next; task; task = next) {
        next = task->next;
        task->run(task);
    }
}

static void on_doorbell(evutil_socket_t fd, short, void *argument)
{
    struct loop *loop = argument;
    eventfd_t rings;

    eventfd_read(fd, &rings);
    pthread_mutex_lock(&loop->lock);
    struct task *first = loop->posted.first;
    loop->posted.first = nullptr;
    pthread_mutex_unlock(&loop->lock);
    run_all(first);
}

static void on_turn_end(evutil_socket_t, short, void *argument)
{
    struct loop *loop = argument;
    struct task *first = loop->deferred.first;

    loop->deferred.first = nullptr;
    run_all(first);
}

static struct event_base *new_base()
{
    struct event_config *config = event_config_new();

    if (!config)
        return nullptr;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

struct loop *loop_new()
{
    struct loop *loop = calloc(1, sizeof *loop);
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

    if (!loop || fd < 0 || !(loop->base = new_base())) {
        if (fd >= 0)
            close(fd);
        free(loop);
        return nullptr;
    }
    pthread_mutex_init(&loop->lock, nullptr);
    event_assign(&loop->turn_end, loop->base, -1, 0, on_turn_end, loop);
    event_assign(&loop->doorbell, loop->base, fd, EV_READ | EV_PERSIST, on_doorbell, loop);
    if (event_add(&loop->doorbell, nullptr) < 0) {
        loop_free(loop);
        return nullptr;
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    /* Whoever posted the last task may still be ringing. */
    pthread_mutex_lock(&loop->lock);
    pthread_mutex_unlock(&loop->lock);
    while (loop->spare_count)
        free(loop->spares[--loop->spare_count]);
    event_del(&loop->turn_end);
    event_del(&loop->doorbell);
    close(event_get_fd(&loop->doorbell));
    event_base_free(loop->base);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

struct event_base *loop_base(const struct loop *loop)
{
    return loop->base;
}

void loop_stir(struct loop *loop, int fd)
{
    loop->stirred = true;
    if (fd == loop->talkers[0] || fd == loop->talkers[1]) {
        loop->streak += loop->streak < DIALOGUE_STREAK;
        return;
    }
    loop->talkers[1] = loop->talkers[0];
    loop->talkers[0] = fd;
    loop->streak = 0;
}

/*
 * On a crowded machine a yield loses a whole time slice, where a sleeper would be woken at once.
 * Each such stall is paid for by a longer time without lingering, out of a little credit.
 */
static _Atomic int64_t crowded_until;

void loop_yield()
{
    int64_t before = clock_monotonic();

    sched_yield();
    int64_t stall = clock_monotonic() - before;
    if (stall < STALL_US)
        return;
    int64_t from = crowded_until > before - CREDIT_US ? crowded_until : before - CREDIT_US;
    crowded_until = from + STALL_PRICE * (stall < LONGEST_STALL_US ? stall : LONGEST_STALL_US);
}

bool loop_is_lingering(const struct loop *loop)
{
    return loop->streak == DIALOGUE_STREAK && !loop->stopping && clock_monotonic() > crowded_until;
}

/* Looks for input without sleeping. Any other thread that can run goes first. */
static void linger(struct loop *loop, int64_t since)
{
    while (!loop->stirred && !loop->stopping && clock_monotonic() - since < LOOP_LINGER_US) {
        loop_yield();
        event_base_loop(loop->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
}

/*
 * Waking a thread takes about as long as a quick statement. So while one client and its Source
 * answer each other quickly, the loop stays awake. With more, sleeping gathers work into batches.
 */
void loop_run(struct loop *loop)
{
    while (!loop->stopping || loop->holds || loop->deferred.first) {
        int64_t since = clock_monotonic();

        loop->stirred = false;
        if (loop_is_lingering(loop)) {
            linger(loop, since);
            loop->streak = loop->stirred ? loop->streak : 0;
        } else {
            event_base_loop(loop->base, EVLOOP_ONCE);
            loop->streak = clock_monotonic() - since < 2 * LOOP_LINGER_US ? loop->streak : 0;
        }
    }
    loop->stopping = false;
}

void loop_stop(struct loop *loop)
{
    loop->stopping = true;
}

void loop_hold(struct loop *loop)
{
    loop->holds++;
}

void loop_release(struct loop *loop)
{
    loop->holds--;
}

void loop_post(struct loop *loop, struct task *task)
{
    pthread_mutex_lock(&loop->lock);
    if (enqueue(&loop->posted, task))
        eventfd_write(event_get_fd(&loop->doorbell), 1);
    pthread_mutex_unlock(&loop->lock);
}

void loop_defer(struct loop *loop, struct task *task)
{
    if (enqueue(&loop->deferred, task))
        event_active(&loop->turn_end, 0, 0);
}

void loop_lend(struct loop *loop, struct buffer *buffer)
{
    if (buffer->data)
        return;
    buffer->data = loop->spare_count ? loop->spares[--loop->spare_count] : malloc(SPARE_BYTES);
    buffer->capacity = buffer->data ? SPARE_BYTES : 0;
}

void loop_reclaim(struct loop *loop, struct buffer *buffer)
{
    if (buffer->capacity == SPARE_BYTES && loop->spare_count < SPARE_COUNT) {
        loop->spares[loop->spare_count++] = buffer->data;
        buffer->data = nullptr;
    }
    buffer_clear(buffer);
}

void timer_start(struct event *timer, int64_t milliseconds)
{
    struct timeval delay = {milliseconds / 1000, milliseconds % 1000 * 1000};

    /* A timer that cannot be set fires at once: too early is safe, and never is not. */
    if (event_add(timer, &delay) < 0)
        event_active(timer, EV_TIMEOUT, 0);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_monotonic()
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall()
{
    return read_clock(CLOCK_REALTIME);
}
