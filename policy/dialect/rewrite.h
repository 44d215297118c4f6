/* Turns what PostgreSQL's drivers write ($n, ::type, E'...') into the Source's own SQL. */
#pragma once

#include "policy/dialect/scanner.h"

/*
 * Sets `native`, `parameter_count` and `parameter_types`, for dialect_clear() to free even after a
 * failure. Comments are dropped, so that the Source cannot disagree about where one ends.
 */
[[nodiscard]] bool rewrite_statement(enum dialect dialect, struct statement *statement,
                                     struct error *error);

/* Takes the name of a type, after its "::". Returns 0 for one that has no counterpart. */
uint32_t rewrite_take_type(struct scanner *scanner);
