/* A check's query, from named bindings to numbered parameters. */
#pragma once

#include "policy/guard/statement.h"
#include "protocol/buffer.h"
#include "protocol/pairs.h"

/*
 * Appends the query with each %(name)s, and on SQLite each :name, as $n; `names` gets the name of
 * each n, in order. The guard judges the outcome, so nothing here is relied on for safety.
 */
[[nodiscard]] bool query_rewrite(struct slice query, enum dialect dialect, struct buffer *out,
                                 struct strings *names, struct error *error);
