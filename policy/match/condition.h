/* Conditions as users write them, before any `ctx` or `arg` has a value. */
#pragma once

#include "policy/document/document.h"
#include "policy/match/match.h"

enum operation {
    OPERATION_EQ,
    OPERATION_NE,
    OPERATION_GT,
    OPERATION_GTE,
    OPERATION_LT,
    OPERATION_LTE,
    OPERATION_CONTAINS,
    OPERATION_IN,
    OPERATION_IS_SET,
    OPERATION_IS_EMPTY,
};

/* "eq", "gte" and so on. */
const char *operation_name(enum operation operation);

enum term_kind {
    TERM_LITERAL,
    TERM_CONTEXT,
    TERM_ARGUMENT,
    TERM_NOW,
};

/* What a column is compared with. */
struct term {
    enum term_kind kind;
    char *text;     /* the literal, or the name of the context field or argument */
    int64_t offset; /* from now, in microseconds */
};

struct condition {
    char *column;
    enum operation operation;
    struct term *terms; /* none for `is_set` and `is_empty`, one or more for `in`, otherwise one */
    size_t term_count;
};

/* A zeroed list is valid and empty. A call that fails leaves it as it was. */
struct conditions {
    struct condition *items;
    size_t count;
};

/* Adds conditions from text: compact, a YAML or JSON list, or either after "base64url:". */
MUST_CHECK bool conditions_parse(struct conditions *conditions, struct slice text,
                                 struct error *error);

/* Adds a rule's conditions: a list, or compact text. On failure `culprit` is the node at fault. */
MUST_CHECK bool conditions_load(struct conditions *conditions, const struct node *node,
                                const struct node **culprit, struct error *error);

/* Adds a copy of each condition in `from`. Fails only without memory. */
MUST_CHECK bool conditions_merge(struct conditions *conditions, const struct conditions *from);

/* These add the names that `names` does not have yet, and fail only without memory. */
MUST_CHECK bool conditions_columns(const struct conditions *conditions, struct strings *names);
/* `kind` is TERM_CONTEXT or TERM_ARGUMENT. */
MUST_CHECK bool conditions_references(const struct conditions *conditions, enum term_kind kind,
                                      struct strings *names);

void conditions_clear(struct conditions *conditions);

/* Reads "row", "absent" or "any". */
MUST_CHECK bool expectation_parse(struct slice text, enum expectation *expect, struct error *error);

/*
 * Resolves references; one that is missing is an error. Either list may be NULL. Under `in`, a
 * value that is a JSON array stands for its items. Borrows nothing. Free with match_free().
 */
struct match *match_new(const struct conditions *conditions, enum expectation expect,
                        const struct pairs *context, const struct pairs *arguments,
                        struct error *error);
