/* One thread's event loop. Only loop_post() and loop_yield() may be called from another thread. */
#pragma once

#include "protocol/buffer.h"

#include <event2/event.h>
#include <event2/event_struct.h>

enum {
    LOOP_LINGER_US = 150
};

struct loop;

/* Work that is handed between threads. Embed it, and keep it alive until it has run. */
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

/* NULL without memory or descriptors. */
struct loop *loop_new();
void loop_free(struct loop *loop);

struct event_base *loop_base(const struct loop *loop);

/* Runs until loop_stop() has been called and every loop_hold() is released. */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

/* Says that a socket has input. */
void loop_stir(struct loop *loop, int fd);
/* Whether one client and its Source answer each other so quickly that the loop stays awake. */
bool loop_is_lingering(const struct loop *loop);
/* Lets any other thread go first, on behalf of one that lingers. For any thread. */
void loop_yield();

/* Keeps the loop alive for a task that another thread will post to it. */
void loop_hold(struct loop *loop);
void loop_release(struct loop *loop);

/* Runs the task on the loop's thread, in order of posting. Cannot fail. */
void loop_post(struct loop *loop, struct task *task);

/* Runs the task after the callbacks that are due in this turn. Costs no system call. */
void loop_defer(struct loop *loop, struct task *task);

/* Gives an unallocated buffer some spare memory, if there is any. */
void loop_lend(struct loop *loop, struct buffer *buffer);
/* Clears a buffer, and keeps its memory for loop_lend(). */
void loop_reclaim(struct loop *loop, struct buffer *buffer);

/* Starts or restarts a timer made by evtimer_assign(). */
void timer_start(struct event *timer, int64_t milliseconds);

/* Microseconds: since some fixed moment, and since 1970. */
int64_t clock_monotonic();
int64_t clock_wall();
