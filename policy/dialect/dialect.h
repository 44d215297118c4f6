/* Judges SQLite's and MySQL's SQL on its lexemes, and rewrites it for their drivers. */
#pragma once

#include "policy/guard/statement.h"

/*
 * Reads `text`, and sets `kind` (a query or an EXPLAIN), `parameter_count`, `parameter_types` and
 * `native`. False means refused.
 */
bool dialect_judge(enum dialect dialect, struct statement *statement, struct error *error);

/* How much dialect_judge() has allocated. */
size_t dialect_bytes(const struct statement *statement);
/* Frees what dialect_judge() allocated. Safe on zeroed fields. */
void dialect_clear(struct statement *statement);

/* False, with SQLSTATE 25006, for a function that the dialect may not call. */
bool dialect_check_function(enum dialect dialect, struct slice name, struct error *error);
