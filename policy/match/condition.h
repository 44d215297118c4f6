/* Conditions as users write them, before any `ctx` or `arg` has a value. */
#pragma once

#include "policy/document/document.h"
#include "policy/match/match.h"

/* A zeroed list is valid and empty. */
struct conditions {
    struct condition *items;
    size_t count;
};

/* Adds conditions from text: compact, a YAML or JSON list, or either after "base64url:". */
MUST_CHECK bool conditions_parse(struct conditions *conditions, struct slice text,
                                 struct error *error);

/* Adds conditions from a list or a compact scalar. On failure `culprit` is the node at fault. */
MUST_CHECK bool conditions_load(struct conditions *conditions, const struct node *node,
                                const struct node **culprit, struct error *error);

void conditions_clear(struct conditions *conditions);

/* Reads "row", "absent" or "any". */
MUST_CHECK bool expectation_parse(struct slice text, enum expectation *expect, struct error *error);

/* Resolves references; one that is missing is an error. Borrows nothing. Free with match_free(). */
struct match *match_new(const struct conditions *conditions, enum expectation expect,
                        const struct pairs *context, const struct pairs *arguments,
                        struct error *error);
