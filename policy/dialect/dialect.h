/* Judges SQLite's and MySQL's SQL on its tokens, and rewrites it for their drivers. */
#pragma once

#include "policy/guard/statement.h"

/*
 * Takes the next statement off `rest`, by that dialect's lexer, without its ';'. Blank ones are
 * skipped. False when none is left.
 */
bool dialect_split(enum dialect dialect, struct slice *rest, struct slice *text);

/*
 * Reads `text`, and sets `kind` (a query or an EXPLAIN), `parameter_count`, `parameter_types` and
 * `native`. False means refused.
 */
bool dialect_judge(enum dialect dialect, struct statement *statement, struct error *error);

/* Frees what dialect_judge() allocated. Safe on zeroed fields. */
void dialect_clear(struct statement *statement);

/* False, with SQLSTATE 25006, for a function that the dialect may not call. */
bool dialect_check_function(enum dialect dialect, struct slice name, struct error *error);
