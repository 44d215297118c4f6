/* A match: conditions whose every `ctx` and `arg` has its value, and what to expect. */
#pragma once

#include "policy/match/condition.h"
#include "protocol/pairs.h"

enum {
    MATCH_LIST_ITEMS = 100000, /* in all the lists that one scope's references stand for */
};

/* It keeps what it has worked out about its operands, so only one thread may use it at a time. */
struct match;

/* Where references get their values. */
struct scope {
    /* Gives the text that a term of the condition refers to. It must outlast the match. */
    bool (*find)(const void *values, const struct condition *condition, const struct term *term,
                 struct slice *text, struct error *error);
    const void *values;
    size_t list_items; /* found so far */
};

/* Borrows the conditions. Under `in`, text that is a JSON array stands for its items. */
struct match *match_bind(const struct conditions *conditions, enum expectation expect,
                         struct scope *scope, struct error *error);

/*
 * The same with startup parameters for a scope. It borrows their values; either list may be NULL.
 * On success it takes the conditions, and leaves their list empty.
 */
struct match *match_new(struct conditions *conditions, enum expectation expect,
                        const struct pairs *context, const struct pairs *arguments,
                        struct error *error);

/* How many conditions it has. Both are harmless for NULL. */
size_t match_size(const struct match *match);
void match_free(struct match *match);
