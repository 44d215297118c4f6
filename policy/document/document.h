/* A YAML or JSON document as a tree. Scalars stay text, so 19.90 keeps its digits. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

/* Limits, counted with every alias expanded. */
enum {
    DOCUMENT_DEPTH = 64,
    DOCUMENT_NODES = 1000000,
    DOCUMENT_BYTES = 64 << 20,
};

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    unsigned line;       /* from 1; of the key, for a member of a map */
    const char *key;     /* for a member of a map */
    const char *text;    /* of a scalar */
    bool quoted;         /* a scalar that is a string whatever it looks like */
    bool commented;      /* a plain scalar that a comment follows, and so may have cut short */
    const bool *aliased; /* for a value with an anchor: whether any alias names it */
    struct node *children;
    size_t count;
};

/*
 * Expands anchors and merge keys; refuses duplicate keys, tags and excessive size or depth.
 * On failure `line` says where, and the error quotes no value. An empty document is NODE_NULL.
 * Aliases share their children, so the tree must not be changed. Free it with document_free().
 */
struct node *document_parse(struct slice text, unsigned *line, struct error *error);
void document_free(struct node *root);

/* Appends YAML that document_parse() reads back as the same values. */
void document_write(struct buffer *out, const struct node *root);

/* A member of a map, or NULL. */
const struct node *node_get(const struct node *map, const char *key);

/* Whether a member's key starts with "x-". At the top of a file, those are a home for anchors. */
bool node_is_extension(const struct node *member);

/* Appends the node as JSON. Plain scalars that are JSON numbers or booleans stay so. */
void node_put_json(struct buffer *out, const struct node *node);
/* Appends text as a JSON string; or the same without its quotes. */
void node_put_string(struct buffer *out, struct slice text);
void node_put_escaped(struct buffer *out, struct slice text);
