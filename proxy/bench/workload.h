/* What a benchmark asks of each connection string. A check is one run of the query. */
#pragma once

#include "proxy/bench/parameter.h"

enum {
    BENCH_MOST_TARGETS = 8,
    BENCH_MOST_PARAMETERS = 64,
    BENCH_MOST_CLIENTS = 1000,
    BENCH_MOST_ROUNDS = 1000,
};

struct workload {
    const char *query; /* borrowed */
    struct bench_parameter parameters[BENCH_MOST_PARAMETERS];
    size_t parameter_count;
    unsigned clients;
    unsigned rounds; /* each connection string has one turn in each */
    double seconds;  /* that are measured in a turn */
    double warmup;   /* the seconds before those */
    double rate;     /* checks a second from all clients together; 0 for a closed loop */
    bool reconnect;  /* for each check */
    bool autocommit; /* otherwise BEGIN READ ONLY, the query, ROLLBACK */
};
