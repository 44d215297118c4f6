/* One connection string's turn under load, with a thread for each client. */
#pragma once

#include "proxy/bench/scoreboard.h"
#include "proxy/bench/target.h"

/* Called about ten times a second. `done` goes from 0 to 1, and is negative during the warm-up. */
typedef void turn_progress(void *context, double done, double checks_a_second);

/*
 * Connects, warms up, measures, disconnects, and adds the turn to `score`. A check that fails is
 * counted there; the turn itself fails only if its clients cannot be started.
 */
[[nodiscard]] bool turn_take(const struct bench_target *target, const struct workload *workload,
                             struct score *score, turn_progress *progress, void *context,
                             struct error *error);
