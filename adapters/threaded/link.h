/*
 * A link whose driver blocks. Each has a thread of its own, so that no Source waits for another.
 * The thread works on a copy of the request, and hands the loop chunks of encoded replies.
 */
#pragma once

#include "adapters/adapter.h"
#include "adapters/threaded/chore.h"

struct threaded_link;

struct driver {
    /* On the link's thread. Gives every reply but the last, and leaves nothing open. */
    bool (*run)(struct threaded_link *link, struct chore *chore, struct error *error);
    /* On the link's thread, after the last reply has left. */
    void (*rest)(struct threaded_link *link);
    /* On the loop, so it never blocks. Makes `run` return soon, even if it has yet to start. */
    void (*interrupt)(struct threaded_link *link);
};

enum turn {
    TURN_IDLE,
    TURN_WORKING, /* the chore is the thread's, until it hands over the last chunk */
    TURN_CLOSING,
};

/* A driver's own connection struct starts with one. */
struct threaded_link {
    struct link link;
    const struct driver *driver;
    struct chore chore;
    atomic_bool abandoned;
    atomic_bool brisk; /* the next request is likely to follow at once */
    atomic_bool dead;  /* set by the driver: the connection is of no further use */

    pthread_t thread;
    pthread_mutex_t lock; /* guards `turn` and `handed` */
    pthread_cond_t wake;
    _Atomic enum turn turn; /* may be read without the lock */
    bool handed;            /* `chunk` is the loop's */

    struct chunk {
        struct buffer replies;
        bool last;
        bool failed; /* `error` follows the replies */
        struct error error;
    } chunk;
    struct task delivery;

    /* The loop's. */
    struct request *request;
    bool stalled; /* by `paused`, in the middle of a chunk */
};

/* Starts the thread of a zeroed link. */
[[nodiscard]] bool threaded_start(struct threaded_link *link, const struct driver *driver,
                                  struct error *error);
/* Ends the thread, if it was started, and frees all but the link itself. */
void threaded_stop(struct threaded_link *link);

/* Hands over the replies so far, once the loop has taken the last. False if abandoned. */
bool threaded_flush(struct threaded_link *link);

/* The part of `struct adapter` that runs on the loop. */
bool threaded_attach(struct link *link);
void threaded_ignore(struct link *link);
void threaded_submit(struct link *link, struct request *request);
void threaded_abandon(struct link *link, struct request *request);
void threaded_resume(struct link *link);

#define THREADED_OPERATIONS                                                          \
    .attach = threaded_attach, .detach = threaded_ignore, .submit = threaded_submit, \
    .flush = threaded_ignore, .abandon = threaded_abandon, .resume = threaded_resume
