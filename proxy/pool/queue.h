/* Requests that wait for a connection, in a line for each user, and whose turn it is. */
#pragma once

#include "adapters/request.h"
#include "protocol/table.h"

#include <stdatomic.h>

/* One user's use of one Source, across all workers. */
struct tenant {
    struct table_entry entry; /* by `name` */
    atomic_int held;          /* connections */
    _Atomic int64_t served;   /* when it last took one */
    char *name;               /* NULL for the common one */
};

/* A bid for the next free connection. A zeroed one is none. */
struct bid {
    const struct tenant *tenant;
    int64_t since;
};

/* One user's requests in one worker, oldest first. */
struct line {
    struct table_entry entry;
    struct tenant *tenant;
    struct ring requests; /* ring_remove() takes one out */
    struct ring place;    /* in its queue's `open` */
};

struct queue {
    struct table lines; /* by the user's name */
    struct ring open;   /* every line that has a request, and some that have just lost their last */
    struct line *recent; /* the last that was looked up; or NULL */
    struct line common;  /* for requests of no user, or whose own line could not be made */
};

void queue_init(struct queue *queue, struct tenant *common);
/* The queue must be empty. */
void queue_clear(struct queue *queue);

/* NULL if the user has none yet. */
struct line *queue_line(struct queue *queue, const char *user);
/* NULL without memory. */
struct line *queue_add_line(struct queue *queue, struct tenant *tenant);

/* Each puts a request in its `line`: at the back, or at the front. */
void queue_append(struct queue *queue, struct request *request);
void queue_prepend(struct queue *queue, struct request *request);

/* The request whose turn it is, or NULL. */
struct request *queue_next(struct queue *queue);
/* The number of requests, counting no further than `most`. */
size_t queue_length(const struct queue *queue, size_t most);

/* Of the line at that place in `open`. */
static inline struct ring *requests_of(struct ring *place)
{
    return &CONTAINER_OF(place, struct line, place)->requests;
}

/* NULL if the ring is empty. */
static inline struct request *first_request(const struct ring *requests)
{
    return ring_is_empty(requests) ? nullptr : CONTAINER_OF(requests->next, struct request, queue);
}

static inline struct bid bid_of(const struct request *request)
{
    return (struct bid){request->line->tenant, request->started};
}

/*
 * The user who holds fewer connections goes first, then the one who was served longer ago. Age
 * decides only within a user, since whoever floods the queue also has its oldest requests.
 */
bool bid_precedes(struct bid bid, struct bid other);
