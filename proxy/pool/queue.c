#include "proxy/pool/queue.h"

#include <stdlib.h>

static void line_init(struct line *line, struct tenant *tenant)
{
    line->tenant = tenant;
    ring_init(&line->requests);
    ring_init(&line->place);
}

static void line_free(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct line, entry));
}

void queue_init(struct queue *queue, struct tenant *common)
{
    *queue = (struct queue){};
    ring_init(&queue->open);
    line_init(&queue->common, common);
}

void queue_clear(struct queue *queue)
{
    table_clear(&queue->lines, line_free);
}

struct line *queue_line(struct queue *queue, const char *user)
{
    if (!queue->recent || strcmp(queue->recent->tenant->name, user) != 0) {
        struct table_entry *entry = table_find(&queue->lines, slice_of(user));
        queue->recent = entry ? CONTAINER_OF(entry, struct line, entry) : nullptr;
    }
    return queue->recent;
}

struct line *queue_add_line(struct queue *queue, struct tenant *tenant)
{
    struct line *line = malloc(sizeof *line);

    if (!line || !table_add(&queue->lines, &line->entry, tenant->entry.key)) {
        free(line);
        return nullptr;
    }
    line_init(line, tenant);
    return line;
}

static struct ring *open_line(struct queue *queue, struct line *line)
{
    if (ring_is_empty(&line->place))
        ring_append(&queue->open, &line->place);
    return &line->requests;
}

void queue_append(struct queue *queue, struct request *request)
{
    ring_append(open_line(queue, request->line), &request->queue);
}

void queue_prepend(struct queue *queue, struct request *request)
{
    ring_prepend(open_line(queue, request->line), &request->queue);
}

bool bid_precedes(struct bid bid, struct bid other)
{
    if (bid.tenant == other.tenant)
        return bid.since < other.since;
    int more_held = bid.tenant->held - other.tenant->held;
    return more_held ? more_held < 0 : bid.tenant->served < other.tenant->served;
}

struct request *queue_next(struct queue *queue)
{
    struct request *next = nullptr;

    RING_EACH (node, &queue->open) {
        struct request *first = first_request(requests_of(node));
        if (!first)
            ring_remove(node);
        else if (!next || bid_precedes(bid_of(first), bid_of(next)))
            next = first;
    }
    return next;
}

size_t queue_length(const struct queue *queue, size_t most)
{
    size_t length = 0;

    RING_EACH (place, &queue->open)
        RING_EACH (node, requests_of(place))
            if (++length == most)
                return length;
    return length;
}
