/*
 * Counters by name, which outlast any configuration. Each thread counts on a page of its own, so
 * that takes no lock. Only the main thread opens accounts, and none is ever closed.
 */
#pragma once

#include "protocol/slice.h"

#include <stdatomic.h>

enum {
    BOOK_BUCKETS = 1024,
    CACHE_LINE_BYTES = 64,
};

typedef _Atomic uint64_t counter;

struct account {
    struct account *next; /* in its bucket */
    struct account *older;
    char *name;
    const void *_Atomic subject; /* what now bears the name; only ever compared */
    atomic_int state;            /* the subject's */
    alignas(CACHE_LINE_BYTES) counter counters[];
};

struct book {
    unsigned pages;
    size_t width; /* counters on each page */
    struct account *newest;
    struct account *_Atomic buckets[BOOK_BUCKETS];
};

/* On a zeroed book. */
void book_init(struct book *book, unsigned pages, size_t counters);
void book_clear(struct book *book);

/* The account of that name, or NULL. */
struct account *book_find(const struct book *book, const char *name);
/* The same, made if need be. NULL without memory. */
struct account *book_open(struct book *book, const char *name);

/* One thread's counters, which only it may change. */
static inline counter *book_page(const struct book *book, struct account *account, unsigned page)
{
    return account->counters + page * book->width;
}

static inline void counter_add(counter *place, uint64_t amount)
{
    atomic_store_explicit(place, atomic_load_explicit(place, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* Sums the first `count` counters over the pages. A NULL account gives zeros. */
void book_total(const struct book *book, struct account *account, size_t count, uint64_t *totals);
