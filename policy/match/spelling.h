/* What the two ways of writing conditions, compact and as a document, are built from. */
#pragma once

#include "policy/match/condition.h"

/* Adds a condition that has no terms yet. It is valid until the list changes. */
struct condition *conditions_add(struct conditions *conditions, struct slice column,
                                 enum operation operation, struct error *error);
[[nodiscard]] bool condition_add_term(struct condition *condition, enum term_kind kind,
                                      struct slice text, struct error *error);
/* Adds a term from an offset such as "-30d". Empty text or "0" is this very moment. */
[[nodiscard]] bool condition_add_now(struct condition *condition, struct slice offset,
                                     struct error *error);

/* Keeps the first `count`. */
void conditions_truncate(struct conditions *conditions, size_t count);

/* Reads a name or a symbol, in any letter case. */
[[nodiscard]] bool operation_parse(struct slice text, enum operation *operation);
bool operation_has_terms(enum operation operation);

/* Fills `error` with `condition on "COLUMN" PROBLEM`. Both strings must hold no value. */
bool condition_refuse(struct slice column, const char *problem, const char *hint,
                      struct error *error);

/* Whether unquoted text was meant as a reference. In a rule, so is the word `value`. */
bool term_looks_bound(struct slice text, bool in_rule);

/* On failure the list may have grown. */
[[nodiscard]] bool compact_parse(struct conditions *conditions, struct slice text, bool in_rule,
                                 struct error *error);
