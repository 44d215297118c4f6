/* One connection string under test, reached through libpq. These functions block. */
#pragma once

#include "proxy/bench/workload.h"

#include <libpq-fe.h>

/* A zeroed one is safe to clear. */
struct bench_target {
    char *conninfo;
    char *options;   /* replaces the connection string's own, unless NULL */
    bool found_rows; /* in a rehearsal */
};

/* The values for one run of the query. They may point into `digits`. */
struct bench_values {
    const char *values[BENCH_MOST_PARAMETERS];
    struct bench_digits digits[BENCH_MOST_PARAMETERS];
    int count;
};

/*
 * Refuses the words of a string that lost its quotes: each would reach some server by default.
 * "port=5432" beside "port=6433" is two strings, and passes.
 */
[[nodiscard]] bool bench_check_quoting(char *const *conninfos, size_t count, struct error *error);

/* Copies the string. The error quotes none of it, since any part may be a mistyped password. */
[[nodiscard]] bool bench_target_init(struct bench_target *target, const char *conninfo,
                                     struct error *error);
void bench_target_clear(struct bench_target *target);

/* The caller ends the connection with PQfinish(). */
PGconn *bench_connect(const struct bench_target *target, struct error *error);

void bench_draw(struct bench_values *values, const struct workload *workload, uint64_t *seed);

/* Runs one statement; `values` may be NULL. The caller frees the result with PQclear(). */
PGresult *bench_query(PGconn *connection, const char *sql, const struct bench_values *values,
                      struct error *error);
/* The same, with the result dropped. */
bool bench_execute(PGconn *connection, const char *sql, const struct bench_values *values,
                   struct error *error);

/* Rolls back, and returns whether that and the transaction (`ok`) both went well. */
bool bench_roll_back(PGconn *connection, bool ok, struct error *error);
