/* What watch.c and health.c write, and readings.c reads. */
#pragma once

#include "proxy/server/staff.h"
#include "proxy/watch/audit.h"
#include "proxy/watch/book.h"
#include "proxy/watch/readings.h"

/* A histogram is its counts, and then its total. */
constexpr int HISTOGRAM_COUNTERS = HISTOGRAM_BOUNDS + 2;

/* Where each counter is in a Source's account. */
enum { /* NOLINT(cert-int09-c): a histogram takes several places */
    SOURCE_LAST_CHECK,
    SOURCE_CONNECTIONS,
    SOURCE_FAILED_CONNECTIONS,
    SOURCE_LATENCY,
    SOURCE_WAITS = SOURCE_LATENCY + HISTOGRAM_COUNTERS,
    SOURCE_ERRORS = SOURCE_WAITS + HISTOGRAM_COUNTERS,
    SOURCE_COUNTERS = SOURCE_ERRORS + TROUBLE_COUNT,
};

/* The state of a Source's account. */
enum {
    FOUND_NOTHING,
    FOUND_WORKING,
    FOUND_TROUBLE, /* plus an `enum trouble` */
};

struct instruments {
    unsigned home; /* the main thread's lane and page, which follow the workers' */
    struct audit *audit;
    struct book sources;
    struct book rules; /* the name "" is for those that connections bring */
    struct book proxy;
    struct account *tallies; /* the one account of `proxy`, by `enum tally_kind` */
};
