/* One question for one Source, and what its answer must be. */
#pragma once

#include "policy/guard/guard.h"
#include "policy/match/match.h"
#include "policy/rules/rules.h"

enum {
    /* Of a query, a path or a body. The guard can judge that much on any thread's stack. */
    CHECK_TEXT_BYTES = 16 << 10,
    CHECK_RETRIES = 3,
    CHECK_ABSENT_STATUSES = 8,
};

/* Each outranks those before it. */
enum verdict {
    VERDICT_ALLOW,
    VERDICT_HOLD,
    VERDICT_BLOCK,
};

/* By verdict, and then NULL. */
extern const char *const verdict_names[];

struct check {
    char *argument; /* the one under check, which bindings know as `value` */
    char *source;
    bool records; /* the Source takes a lookup, and no query */
    enum dialect dialect;
    struct strings bindings; /* of a query, in the order of its parameters */

    struct script *query; /* one STATEMENT_QUERY */

    /* As in `struct lookup`. */
    char *path;
    bool post;
    char *body;
    char *select;
    int absent_statuses[CHECK_ABSENT_STATUSES];
    size_t absent_status_count;

    struct conditions conditions;
    enum expectation expect;
    int retries;
    enum verdict on_error;
};

/* Fills a zeroed check, which is of use only if no fault was added. Clear it either way. */
void check_load(struct check *check, const char *argument, const struct node *node,
                const struct rule_sources *sources, struct faults *faults);
void check_clear(struct check *check);

/* What a check without a query asks, less the values. It borrows from the check. */
struct lookup check_lookup(const struct check *check);

/* Adds the conditions of a `match` or a `policy`, which may be NULL, for columns or for JSON. */
void check_load_conditions(struct conditions *conditions, const struct node *node, bool for_json,
                           struct faults *faults);
