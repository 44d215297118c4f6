/* What must be true of an action's arguments before it may go ahead. */
#pragma once

#include "policy/rules/check.h"
#include "protocol/table.h"

enum {
    RULE_CHECKS = 100
};

struct rule {
    struct table_entry entry;
    struct rule *next; /* in the order of loading */
    char *name;
    bool monitor;
    struct conditions policy; /* their columns are arguments */
    struct check *checks;
    size_t check_count;
};

/* Borrowed from `rules`, which may be NULL; NULL if there is none of that name. */
const struct rule *rules_find(const struct rules *rules, struct slice name);
const struct rule *rules_first(const struct rules *rules);
