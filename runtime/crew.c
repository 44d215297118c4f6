#include "runtime/crew.h"

#include <signal.h>
#include <stdlib.h>

struct crew {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct task *first;
    struct task **end;
    size_t unfinished; /* jobs, queued or running */
    bool closing;
    size_t stack_bytes;
    size_t most;
    size_t count;
    pthread_t threads[];
};

bool thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;

    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = (!stack_bytes || pthread_attr_setstacksize(&attributes, stack_bytes) == 0) &&
                   pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return started;
}

bool thread_join(pthread_t thread, int64_t milliseconds)
{
    int64_t end = clock_wall() + milliseconds * 1000;
    struct timespec deadline = {end / 1000000, end % 1000000 * 1000};

    return pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

static void finish(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    loop_release(job->loop);
    job->done(job);
}

/* Called with the lock held. NULL means that the crew is closing. */
static struct job *await_job(struct crew *crew)
{
    while (!crew->first && !crew->closing)
        pthread_cond_wait(&crew->wake, &crew->lock);

    struct task *task = crew->first;
    if (!task)
        return nullptr;
    crew->first = task->next;
    if (!crew->first)
        crew->end = &crew->first;
    return CONTAINER_OF(task, struct job, task);
}

static void *serve(void *argument)
{
    struct crew *crew = argument;

    pthread_mutex_lock(&crew->lock);
    for (struct job *job; (job = await_job(crew));) {
        pthread_mutex_unlock(&crew->lock);
        job->work(job);
        pthread_mutex_lock(&crew->lock);
        crew->unfinished--;
        loop_post(job->loop, &job->task);
    }
    pthread_mutex_unlock(&crew->lock);
    return nullptr;
}

struct crew *crew_new(size_t most, size_t stack_bytes)
{
    struct crew *crew = calloc(1, sizeof *crew + most * sizeof(pthread_t));

    if (!crew)
        return nullptr;
    pthread_mutex_init(&crew->lock, nullptr);
    pthread_cond_init(&crew->wake, nullptr);
    crew->end = &crew->first;
    crew->most = most;
    crew->stack_bytes = stack_bytes;
    return crew;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    pthread_cond_broadcast(&crew->wake);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->count; i++)
        pthread_join(crew->threads[i], nullptr);
    pthread_cond_destroy(&crew->wake);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

bool crew_submit(struct crew *crew, struct loop *loop, struct job *job)
{
    pthread_mutex_lock(&crew->lock);
    if (crew->unfinished >= crew->count && crew->count < crew->most &&
        thread_start(&crew->threads[crew->count], crew->stack_bytes, serve, crew))
        crew->count++;

    bool staffed = crew->count > 0;
    if (staffed) {
        loop_hold(loop);
        job->loop = loop;
        job->task = (struct task){.run = finish};
        *crew->end = &job->task;
        crew->end = &job->task.next;
        crew->unfinished++;
        pthread_cond_signal(&crew->wake);
    }
    pthread_mutex_unlock(&crew->lock);
    return staffed;
}
