/* A YAML or JSON document as a tree. Scalars stay text, so 19.90 keeps its digits. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    unsigned line;    /* from 1; of the key, for a member of a map */
    const char *key;  /* for a member of a map */
    const char *text; /* of a scalar */
    bool quoted;      /* a scalar that is a string whatever it looks like */
    struct node *children;
    size_t count;
};

/*
 * Expands anchors and merge keys; refuses duplicate keys, tags and excessive size or depth.
 * On failure `line` says where. Free the result with document_free().
 */
struct node *document_parse(struct slice text, unsigned *line, struct error *error);
void document_free(struct node *root);

/* A member of a map, or NULL. */
const struct node *node_get(const struct node *map, const char *key);

/* Appends the node as JSON. Plain scalars that are JSON numbers or booleans stay so. */
void node_put_json(struct buffer *out, const struct node *node);
