/* Long-lived helper threads, for work that would block a loop. */
#pragma once

#include "runtime/loop.h"

#include <pthread.h>

struct crew;

/* Embed it, and keep it alive until `done` has run. */
struct job {
    void (*work)(struct job *job); /* on a helper thread */
    void (*done)(struct job *job); /* afterwards, on the loop */
    struct loop *loop;
    struct task task;
};

/* Threads are started as work needs them, up to `most`. A `stack_bytes` of 0 is the default. */
struct crew *crew_new(size_t most, size_t stack_bytes);
/* Waits for the jobs that were submitted. */
void crew_free(struct crew *crew);

/* Call it on `loop`'s thread. Fails only if there is no thread and none can be started. */
[[nodiscard]] bool crew_submit(struct crew *crew, struct loop *loop, struct job *job);

/* Starts a joinable thread that takes no signals. */
[[nodiscard]] bool thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                                void *argument);
/* False if the thread is still running after that long. */
[[nodiscard]] bool thread_join(pthread_t thread, int64_t milliseconds);
