#include "policy/document/document.h"

#include "policy/document/surrogates.h"
#include "policy/document/syntax.h"
#include "policy/document/text.h"
#include "protocol/table.h"

#include <stdlib.h>

/* One allocation. They are all freed together, which lets aliases share subtrees. */
struct block {
    struct block *next;
    max_align_t bytes[];
};

struct document {
    struct node root;
    struct block *blocks;
};

/* The size of a tree, with its aliases expanded. */
struct extent {
    size_t nodes;
    size_t bytes;
    unsigned depth;
};

struct anchor {
    struct table_entry entry;
    struct node node;
    struct extent extent;
    bool aliased;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct slice text;
    struct slice rest; /* the text after `passed` characters, which is how libyaml counts */
    size_t passed;
    struct document *document;
    struct table anchors;
    struct extent extent; /* of all that has been read; `depth` is the deepest so far */
    unsigned depth;
    unsigned line;
    struct error *error;
};

/* A list or a map that is being read. */
struct members {
    struct buffer nodes;
    struct table keys;
};

static const char brace_hint[] = "Put a value that starts with { in quotes, as in \"{name}\".";

static bool read_node(struct reader *reader, struct node *node);

static void *allocate(struct reader *reader, size_t size)
{
    struct block *block = calloc(1, sizeof(*block) + size);
    if (!block) {
        error_no_memory(reader->error);
        return nullptr;
    }
    block->next = reader->document->blocks;
    reader->document->blocks = block;
    return block->bytes;
}

/* A copy that belongs to the document, with a NUL after it. */
static void *keep(struct reader *reader, struct slice bytes)
{
    void *copy = allocate(reader, bytes.size + 1);
    return copy ? memcpy(copy, bytes.data, bytes.size) : nullptr;
}

static bool refuse(struct reader *reader, const char *message, const char *hint)
{
    error_set(reader->error, SQLSTATE_CONFIGURATION, "%s", message);
    return error_hint(reader->error, "%s", hint);
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->line = syntax_explain(&reader->parser, reader->text, reader->error);
        return false;
    }
    reader->line = (unsigned)reader->event.start_mark.line + 1;
    return true;
}

/* Counts a subtree that hangs at the present depth. */
static bool spend(struct reader *reader, struct extent more)
{
    struct extent *total = &reader->extent;
    total->nodes += more.nodes;
    total->bytes += more.bytes;
    if (reader->depth + more.depth > total->depth)
        total->depth = reader->depth + more.depth;
    if (total->depth > DOCUMENT_DEPTH)
        return error_set(reader->error, SQLSTATE_PAST_LIMIT,
                         "document is nested more than %d levels deep", DOCUMENT_DEPTH);
    if (total->nodes > DOCUMENT_NODES || total->bytes > DOCUMENT_BYTES)
        return error_set(reader->error, SQLSTATE_PAST_LIMIT,
                         "document expands to more than %d values or %d MiB", DOCUMENT_NODES,
                         DOCUMENT_BYTES >> 20);
    return true;
}

static bool means_null(struct slice text)
{
    return text.size == 0 || slice_is(text, "~") || slice_is(text, "null") ||
           slice_is(text, "Null") || slice_is(text, "NULL");
}

/* Whether the sign comes next on the line, after the present event. */
static bool is_followed_by(struct reader *reader, const char *sign)
{
    for (; reader->passed < reader->event.end_mark.index; reader->passed++) {
        do
            reader->rest = slice_after(reader->rest, 1);
        while (reader->rest.size && (*reader->rest.data & 0xc0) == 0x80);
    }
    struct slice rest = reader->rest;
    while (slice_starts(rest, " ") || slice_starts(rest, "\t"))
        rest = slice_after(rest, 1);
    return slice_starts(rest, sign);
}

static bool read_scalar(struct reader *reader, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    struct slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (memchr(text.data, '\0', text.size))
        return refuse(reader, "text cannot hold a NUL character", "");
    node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!node->quoted && means_null(text))
        return spend(reader, (struct extent){.nodes = 1});
    if (!node->quoted && !text_check_unquoted(text, reader->error))
        return false;
    node->kind = NODE_SCALAR;
    node->commented = !node->quoted && is_followed_by(reader, "#");
    node->text = keep(reader, text);
    return node->text && spend(reader, (struct extent){.nodes = 1, .bytes = text.size});
}

static bool add_member(struct reader *reader, struct members *members, const struct node *member)
{
    if (member->key) {
        struct table_entry *entry = allocate(reader, sizeof(*entry));
        if (!entry || !table_add(&members->keys, entry, slice_of(member->key)))
            return error_no_memory(reader->error);
    }
    buffer_put(&members->nodes, (struct slice){(const char *)member, sizeof(*member)});
    return !members->nodes.failed || error_no_memory(reader->error);
}

static bool read_items(struct reader *reader, struct members *members)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct node item;
        if (!read_node(reader, &item) || !add_member(reader, members, &item))
            break;
    }
    return false;
}

/* Adds the members that the map does not have already. */
static bool merge_map(struct reader *reader, struct members *members, const struct node *map)
{
    if (map->kind != NODE_MAP) {
        reader->line = map->line;
        return refuse(reader, "merge key \"<<\" takes a map or a list of maps", "");
    }
    for (size_t i = 0; i < map->count; i++) {
        const struct node *member = &map->children[i];
        if (!table_find(&members->keys, slice_of(member->key)) &&
            !add_member(reader, members, member))
            return false;
    }
    return true;
}

static bool merge(struct reader *reader, struct members *members, const struct node *value)
{
    if (value->kind != NODE_LIST)
        return merge_map(reader, members, value);
    for (size_t i = 0; i < value->count; i++)
        if (!merge_map(reader, members, &value->children[i]))
            return false;
    return true;
}

/* YAML would read a key with no colon as one whose value is null, which nobody means. */
static bool check_colon(struct reader *reader, const char *key, bool first)
{
    if (!is_followed_by(reader, ",") && !is_followed_by(reader, "}"))
        return true;
    /* No message names the key: in {password: ab,cd} it is the rest of a secret. */
    if (strchr(key, ':'))
        return refuse(reader, "the colon after a key has no space after it",
                      "Write \"key: value\". Text that holds { or a comma needs quotes.");
    if (first)
        return refuse(reader, "a key has no colon after it", brace_hint);
    return refuse(reader, "a comma ends the value before it",
                  "Between { }, put text that holds a comma in quotes.");
}

/* Reads a key and its value. That of a merge key is put aside, since the other keys outrank it. */
static bool read_pair(struct reader *reader, struct members *members, struct node *merged)
{
    struct node key;
    if (!read_node(reader, &key))
        return false;
    if (key.kind != NODE_SCALAR)
        return refuse(reader, "a key must be text", brace_hint);
    if (!check_colon(reader, key.text, !buffer_size(&members->nodes)))
        return false;
    bool merges = !key.quoted && strcmp(key.text, "<<") == 0;
    if (merges ? merged->key != nullptr : table_find(&members->keys, slice_of(key.text)) != nullptr)
        return error_set(reader->error, SQLSTATE_CONFIGURATION, "key \"%s\" is given twice",
                         key.text);
    struct node value;
    if (!advance(reader) || !read_node(reader, &value))
        return false;
    value.key = key.text;
    value.line = key.line;
    if (merges)
        *merged = value;
    return merges || add_member(reader, members, &value);
}

static bool read_pairs(struct reader *reader, struct members *members)
{
    struct node merged = {};
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return !merged.key || merge(reader, members, &merged);
        if (!read_pair(reader, members, &merged))
            break;
    }
    return false;
}

static bool read_collection(struct reader *reader, struct node *node)
{
    if (!spend(reader, (struct extent){.nodes = 1, .depth = 1}))
        return false;
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    struct members members = {};
    reader->depth++;
    if (node->kind == NODE_MAP ? read_pairs(reader, &members) : read_items(reader, &members)) {
        node->count = buffer_size(&members.nodes) / sizeof(struct node);
        node->children = keep(reader, buffer_slice(&members.nodes));
    }
    reader->depth--;
    buffer_clear(&members.nodes);
    table_clear(&members.keys, nullptr);
    return node->children != nullptr;
}

static bool read_value(struct reader *reader, struct node *node)
{
    return reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader, node)
                                                   : read_collection(reader, node);
}

/* The anchor is known only once its value has ended, so no value can contain itself. */
static bool read_anchored(struct reader *reader, struct node *node, const char *label)
{
    struct anchor *anchor = allocate(reader, sizeof(*anchor));
    struct slice name = slice_of(keep(reader, slice_of(label)));
    struct extent before = reader->extent;
    reader->extent.depth = reader->depth;
    if (!anchor || !name.data || !read_value(reader, node))
        return false;
    node->aliased = &anchor->aliased;
    anchor->node = *node;
    anchor->extent =
        (struct extent){reader->extent.nodes - before.nodes, reader->extent.bytes - before.bytes,
                        reader->extent.depth - reader->depth};
    if (before.depth > reader->extent.depth)
        reader->extent.depth = before.depth;
    struct table_entry *hidden = table_find(&reader->anchors, name);
    if (hidden)
        table_remove(&reader->anchors, hidden);
    return table_add(&reader->anchors, &anchor->entry, name) || error_no_memory(reader->error);
}

/* No message names an alias or a tag, since it may be an unquoted password. */
static bool read_alias(struct reader *reader, struct node *node)
{
    struct slice name = slice_of((const char *)reader->event.data.alias.anchor);
    struct table_entry *entry = table_find(&reader->anchors, name);
    if (!entry)
        return refuse(reader, "alias has no anchor before it",
                      "Put text that starts with * in quotes.");
    struct anchor *anchor = CONTAINER_OF(entry, struct anchor, entry);
    anchor->aliased = true;
    *node = anchor->node;
    node->line = reader->line;
    return spend(reader, anchor->extent);
}

/* Reads the node that the present event starts. */
static bool read_node(struct reader *reader, struct node *node)
{
    *node = (struct node){.line = reader->line};
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, node);
    /* A scalar, a list and a map share these two members: a common initial sequence. */
    const char *anchor = (const char *)reader->event.data.scalar.anchor;
    if (reader->event.data.scalar.tag)
        return refuse(reader, "YAML tags are not supported",
                      "Put text that starts with ! in quotes.");
    return anchor ? read_anchored(reader, node, anchor) : read_value(reader, node);
}

/* Further documents may follow only if they are empty, as after a closing "---". */
static bool read_stream(struct reader *reader)
{
    struct node *root = &reader->document->root;
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct node node;
        if (!advance(reader) || !read_node(reader, &node))
            break;
        if (root->kind == NODE_NULL) {
            *root = node;
        } else if (node.kind != NODE_NULL) {
            reader->line = node.line;
            return refuse(reader, "only one YAML document is allowed",
                          "Remove the \"---\" above this line.");
        }
    }
    return false;
}

static bool check_lines(struct reader *reader, struct slice text)
{
    for (reader->line = 1; text.size; reader->line++) {
        struct slice line = text_take_line(&text);
        /* libyaml decodes as it goes, and might first report what the wrong bytes caused. */
        if (!text_check_encoding(line, reader->error))
            return false;
        /* libyaml would compare each %TAG with every other, and no tag may be used anyway. */
        if (slice_starts(line, "%TAG"))
            return refuse(reader, "YAML tags are not supported", "");
    }
    return true;
}

static bool read_text(struct reader *reader, struct slice text)
{
    if (!check_lines(reader, text))
        return false;
    if (!yaml_parser_initialize(&reader->parser))
        return error_no_memory(reader->error);
    reader->text = reader->rest = text;
    yaml_parser_set_encoding(&reader->parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text.data, text.size);
    bool ok = read_stream(reader);
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    table_clear(&reader->anchors, nullptr);
    return ok;
}

struct node *document_parse(struct slice text, unsigned *line, struct error *error)
{
    struct reader reader = {.document = calloc(1, sizeof(struct document)), .error = error};
    struct buffer yaml = {};
    surrogates_join(&yaml, text_skip_mark(text));
    bool ok = reader.document && !yaml.failed ? read_text(&reader, buffer_slice(&yaml))
                                              : error_no_memory(error);
    buffer_clear(&yaml);
    *line = ok ? 0 : reader.line;
    struct node *root = reader.document ? &reader.document->root : nullptr;
    if (!ok)
        document_free(root);
    return ok ? root : nullptr;
}

void document_free(struct node *root)
{
    if (!root)
        return;
    struct document *document = CONTAINER_OF(root, struct document, root);
    while (document->blocks) {
        struct block *block = document->blocks;
        document->blocks = block->next;
        free(block);
    }
    free(document);
}
