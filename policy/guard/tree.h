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

struct tree_node {
    const char *key;   /* "" in a list */
    const char *text;  /* of a string, a number or a boolean; else NULL */
    uint32_t size;     /* this node and its descendants */
    uint32_t up;       /* how far back the parent is; 0 at the root */
    uint32_t key_size; /* spares most comparisons of keys */
    uint32_t location; /* the "location" field: an offset in the text that was parsed */
};

struct tree {
    struct tree_node *nodes;
    char *json; /* holds the nodes' strings */
};

/* The caller clears the tree, also after a failure. */
[[nodiscard]] bool tree_parse(struct tree *tree, const char *text, struct error *error);
void tree_clear(struct tree *tree);

/* All of these take NULL for a node that is not there, and return NULL, 0 or false for it. */

static inline bool tree_is(const struct tree_node *node, const char *key)
{
    return node && node->key_size == strlen(key) && memcmp(node->key, key, strlen(key)) == 0;
}

static inline const struct tree_node *tree_parent(const struct tree_node *node)
{
    return node && node->up ? node - node->up : nullptr;
}

static inline const struct tree_node *tree_first(const struct tree_node *node)
{
    return node && node->size > 1 ? node + 1 : nullptr;
}

static inline const struct tree_node *tree_next(const struct tree_node *node)
{
    const struct tree_node *parent = tree_parent(node);

    return parent && node + node->size < parent + parent->size ? node + node->size : nullptr;
}

/* The one child, if there are no others. */
const struct tree_node *tree_only(const struct tree_node *node);
size_t tree_count(const struct tree_node *node);

/* The descendant at a path of keys with dots between them. */
const struct tree_node *tree_get(const struct tree_node *node, const char *path);
const char *tree_text(const struct tree_node *node, const char *path);
bool tree_says(const struct tree_node *node, const char *path, const char *text);
long tree_number(const struct tree_node *node, const char *path);
/* Whether it has no fields but those in a list, as names_have() takes it. */
bool tree_has_only(const struct tree_node *node, const char *fields);

/* The last two parts of a dotted name. Each is "" where it is missing or is a star. */
struct dotted_name {
    const char *qualifier;
    const char *name;
};

struct dotted_name tree_name(const struct tree_node *list);
/* A ResTarget's label, or the column that it names; else "". */
const char *tree_target_name(const struct tree_node *target);
