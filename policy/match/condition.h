/* Conditions as users write them, before any `ctx` or `arg` has a value. */
#pragma once

#include "policy/document/document.h"
#include "policy/match/value.h"

enum {
    CONDITIONS_MOST = 1000, /* in one list */
};

enum expectation {
    EXPECT_ROW,
    EXPECT_ABSENT,
    EXPECT_ANY,
};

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
    char *text;         /* the literal, or the name of the context field or argument */
    int64_t offset;     /* from now, in microseconds */
    struct value value; /* of a literal; read fully when it was parsed */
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
[[nodiscard]] bool conditions_parse(struct conditions *conditions, struct slice text,
                                    struct error *error);

/* Adds a rule's conditions: a list, or compact text. On failure `culprit` is the node at fault. */
[[nodiscard]] bool conditions_load(struct conditions *conditions, const struct node *node,
                                   const struct node **culprit, struct error *error);

/* Refuses one that no JSON value could meet, though a column of some type might. */
[[nodiscard]] bool condition_vet_for_json(const struct condition *condition, struct error *error);

void conditions_clear(struct conditions *conditions);

/* Reads "row", "absent" or "any". */
[[nodiscard]] bool expectation_parse(struct slice text, enum expectation *expect,
                                     struct error *error);
