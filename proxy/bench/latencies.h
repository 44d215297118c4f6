/* A histogram of microseconds, of fixed size: exact up to 255, and within 0.4% above that. */
#pragma once

#include "protocol/base.h"

enum {
    LATENCY_STEPS = 128,                  /* buckets for each doubling */
    LATENCY_BUCKETS = 30 * LATENCY_STEPS, /* reaches 19 hours; the last takes whatever is longer */
};

/* A zeroed one is valid and empty. */
struct latencies {
    uint64_t count;
    uint64_t sum;
    uint64_t least;
    uint64_t most;
    uint64_t buckets[LATENCY_BUCKETS];
};

void latencies_add(struct latencies *latencies, uint64_t microseconds);

/* The least value that so many thousandths of them do not exceed; 0 if there are none. */
uint64_t latencies_quantile(const struct latencies *latencies, unsigned thousandths);

/* How many are at least `low`, and less than `high`. */
uint64_t latencies_between(const struct latencies *latencies, uint64_t low, uint64_t high);

/* Round numbers to divide a histogram at, six for each power of ten: 0, 15, 20, 30, 50, 70, 100. */
uint64_t latencies_edge(unsigned index);
/* The index of the last edge that is not above the value. */
unsigned latencies_edge_below(uint64_t microseconds);
