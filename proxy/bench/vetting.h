/* Makes sure, before any load, that a benchmark works and cannot write. */
#pragma once

#include "proxy/bench/target.h"

/*
 * Judges the query, and rehearses it on the target in a read-only transaction. It may set the
 * target's `options` and `found_rows`. An empty `label`, of SCORE_LABEL_BYTES + 1, is filled with
 * the address.
 */
[[nodiscard]] bool bench_vet(struct bench_target *target, const struct workload *workload,
                             char *label, struct error *error);
