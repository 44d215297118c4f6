/*
 * PostgreSQL's parse tree, read from libpg_query's JSON into one array in which each node comes
 * before its descendants. So a walk of any depth is a loop from `node` to `node + node->size`.
 *
 * A value of open type is wrapped: {"SelectStmt": {...}}. One of fixed type is not. Fields that are
 * zero, false or empty are left out.
 */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

struct node {
    const char *key;   /* "" in a list */
    const char *text;  /* of a string, a number or a boolean; else NULL */
    uint32_t size;     /* this node and its descendants */
    uint32_t up;       /* how far back the parent is; 0 at the root */
    uint32_t key_size; /* spares most comparisons of keys */
    uint32_t location; /* the "location" field: an offset in the text that was parsed */
};

struct tree {
    struct node *nodes;
    char *json; /* holds the nodes' strings */
};

/* Parses text that the caller has bounded. The caller clears the tree, also after a failure. */
MUST_CHECK bool tree_parse(struct tree *tree, const char *text, struct error *error);
void tree_clear(struct tree *tree);

/* All of these take NULL for a node that is not there, and return NULL, 0 or false for it. */

static inline bool node_is(const struct node *node, const char *key)
{
    return node && node->key_size == strlen(key) && memcmp(node->key, key, strlen(key)) == 0;
}

const struct node *node_parent(const struct node *node);
const struct node *node_first(const struct node *node);
const struct node *node_next(const struct node *node);
/* The one child, if there are no others. */
const struct node *node_only(const struct node *node);
size_t node_count(const struct node *node);

/* The descendant at a path of keys with dots between them. */
const struct node *node_get(const struct node *node, const char *path);
const char *node_text(const struct node *node, const char *path);
bool node_says(const struct node *node, const char *path, const char *text);
long node_number(const struct node *node, const char *path);
/* Whether it has no fields but those in a list, as names_have() takes it. */
bool node_has_only(const struct node *node, const char *fields);

/* The last two parts of a dotted name. Each is "" where it is missing or is a star. */
struct dotted_name {
    const char *qualifier;
    const char *name;
};

struct dotted_name node_name(const struct node *list);
