/* An intrusive circular list. The head is a ring too; one that is in no list points at itself. */
#pragma once

#include "protocol/base.h"

struct ring {
    struct ring *previous;
    struct ring *next;
};

/* The body may remove `node`, and no other. */
#define RING_EACH(node, head)                                                         \
    for (struct ring *node = (head)->next, *node##_next = node->next; node != (head); \
         node = node##_next, node##_next = node->next)

static inline void ring_init(struct ring *ring)
{
    ring->previous = ring->next = ring;
}

static inline bool ring_is_empty(const struct ring *head)
{
    return head->next == head;
}

/* Harmless if the node is in no list. */
static inline void ring_remove(struct ring *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    ring_init(node);
}

/* Moves an initialised node from wherever it is to the end of the list. */
static inline void ring_append(struct ring *head, struct ring *node)
{
    ring_remove(node);
    node->previous = head->previous;
    node->next = head;
    head->previous->next = node;
    head->previous = node;
}

/* Removes the first node of a list that is not empty. */
static inline struct ring *ring_take(struct ring *head)
{
    struct ring *node = head->next;

    head->next = node->next;
    node->next->previous = head;
    ring_init(node);
    return node;
}

static inline void ring_prepend(struct ring *head, struct ring *node)
{
    ring_remove(node);
    ring_append(head->next, node);
}
