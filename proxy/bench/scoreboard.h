/* What a benchmark measured, and the three forms that it is reported in. No I/O. */
#pragma once

#include "proxy/bench/latencies.h"
#include "proxy/bench/workload.h"

enum {
    SCORE_LABEL_BYTES = 64,
    SCORE_FAILURE_KINDS = 8, /* further kinds count only in `errors` */
    SCORE_MEASURES = 5,
};

/* The errors that had one SQLSTATE. */
struct score_failure {
    struct error first;
    uint64_t count;
};

/* Of one connection string. A zeroed one is valid. */
struct score {
    char label[SCORE_LABEL_BYTES + 1];
    struct latencies latencies; /* of the checks that succeeded */
    uint64_t errors;
    uint64_t unsent; /* due at the fixed rate, but no client came free in time */
    struct score_failure failures[SCORE_FAILURE_KINDS];
    double turns[BENCH_MOST_ROUNDS]; /* checks a second in each */
    size_t turn_count;
};

struct scoreboard {
    struct workload workload;
    struct score scores[BENCH_MOST_TARGETS];
    size_t count;
};

/* A row of every report. */
struct score_measure {
    const char *name;
    unsigned thousandths; /* a quantile of latency; 0 for throughput */
};

extern const struct score_measure score_measures[SCORE_MEASURES];

void score_fail(struct score *score, const struct error *error);

/* Checks a second in the median turn, or microseconds over all turns. 0 if nothing succeeded. */
double score_value(const struct score *score, const struct score_measure *measure);

/* How many times better than the first score. 0 for the first, and where either has no value. */
double scoreboard_ratio(const struct scoreboard *board, size_t index,
                        const struct score_measure *measure);

/* Each appends a whole report. */
void scoreboard_put_text(struct buffer *out, const struct scoreboard *board, bool colour);
void scoreboard_put_json(struct buffer *out, const struct scoreboard *board);
void scoreboard_put_svg(struct buffer *out, const struct scoreboard *board);
