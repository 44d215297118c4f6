#include "proxy/console/draft.h"

#include "proxy/config/fields.h"
#include "proxy/console/emit.h"
#include "proxy/console/secrecy.h"

#include <stdio.h>
#include <stdlib.h>

#define PREAMBLE "# Groundwire's console rewrites this file, and does not keep comments.\n"

/* From the document: a part, an entry, a setting, and so on. */
struct trail {
    const struct node *nodes[DOCUMENT_DEPTH];
    size_t depth;
};

/* A shallow copy, with `value` in place of the member `old`; either may be NULL. */
static bool substitute(struct node *copy, const struct node *map, const struct node *old,
                       const struct node *value, const char *key)
{
    size_t count = map ? map->count : 0;

    *copy = (struct node){NODE_MAP, .children = calloc(count + 1, sizeof(struct node))};
    for (size_t i = 0; copy->children && i <= count; i++) {
        const struct node *member = i < count ? &map->children[i] : nullptr;
        if (member == old && value) {
            copy->children[copy->count] = *value;
            copy->children[copy->count++].key = key;
        } else if (member != old && member) {
            copy->children[copy->count++] = *member;
        }
    }
    return copy->children != nullptr;
}

bool draft_write(struct draft *draft, const struct node *document, struct error *error)
{
    const struct node *part = document ? form_member(document, draft->part) : nullptr;
    struct node entries = {};
    struct node root = {};
    unsigned line;

    buffer_put(&draft->text, SLICE(PREAMBLE));
    bool ok = substitute(&entries, part, node_get(part, draft->name), draft->body, draft->name) &&
              substitute(&root, document, part, &entries, draft->part);
    if (ok)
        document_write(&draft->text, &root);
    free(entries.children);
    free(root.children);
    if (!ok || draft->text.failed)
        return error_no_memory(error);
    draft->root = document_parse(buffer_slice(&draft->text), &line, error);
    return draft->root != nullptr;
}

void draft_clear(struct draft *draft)
{
    buffer_clear(&draft->text);
    document_free(draft->root);
    draft->root = nullptr;
}

static struct trail trail_to(const struct node *node, unsigned long line)
{
    struct trail trail = {};

    while (node->count && node->children->line <= line && trail.depth < DOCUMENT_DEPTH) {
        const struct node *last = &node->children[node->count - 1];
        for (node = node->children; node < last && node[1].line <= line;)
            node++;
        trail.nodes[trail.depth++] = node;
        if (node->line == line)
            break;
    }
    return trail;
}

/* Within the entry that is being changed, the place starts from that entry. */
static void put_place(struct buffer *out, const struct draft *draft, const struct trail *trail)
{
    const struct node *entry = node_get(node_get(draft->root, draft->part), draft->name);
    size_t first = trail->depth > 1 && trail->nodes[1] == entry ? 2 : 0;

    emit_raw(out, "place", "\"");
    for (size_t i = first; i < trail->depth; i++) {
        const struct node *node = trail->nodes[i];
        if (node->key || i == 0) {
            buffer_put(out, i > first ? SLICE(".") : SLICE(""));
            node_put_escaped(out, slice_of(node->key));
        } else {
            buffer_printf(out, "[%td]", node - trail->nodes[i - 1]->children + 1);
        }
    }
    buffer_put_u8(out, '"');
}

/* Messages put values in quotes. Those that start like this quote only what was written. */
static bool quotes_a_value(const char *message)
{
    static const char *const harmless[] = {"\"",       "environment variable ", "header ",
                                           "unknown ", "invalid source name ",  "source "};

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (slice_starts(slice_of(message), harmless[i]))
            return false;
    return strchr(message, '"') != nullptr;
}

static void put_own_fault(struct buffer *out, const struct draft *draft, const char *after_path)
{
    char *rest;
    struct trail trail = trail_to(draft->root, strtoul(after_path, &rest, 10));
    const char *message = rest + strspn(rest, ": ");
    bool at_risk = trail.depth > 1 && trail.nodes[0] == form_member(draft->root, "sources") &&
                   secrecy_is_at_risk(trail.nodes[1], trail.nodes[trail.depth > 2 ? 2 : 1]);

    put_place(out, draft, &trail);
    if (!at_risk || !quotes_a_value(message)) {
        emit_text(out, "message", message);
        return;
    }
    emit_raw(out, "message", "\"");
    node_put_escaped(out, (struct slice){message, strcspn(message, "\"")});
    buffer_put(out, SLICE("… (the rest could show a variable's value)\""));
}

static bool names_entry(const struct draft *draft, const char *message)
{
    const char *quoted = strstr(message, "source \"");

    if (!quoted)
        return false;
    quoted += strlen("source \"");
    return slice_is((struct slice){quoted, strcspn(quoted, "\"")}, draft->name);
}

/* A file that has been broken since it was loaded may have a secret anywhere, even in a key. */
static void put_other_fault(struct buffer *out, const struct draft *draft, char *line)
{
    char *message = strstr(line, ": ");

    if (!message) {
        emit_text(out, "message", line);
        return;
    }
    *message = '\0';
    message += strlen(": ");
    emit_text(out, "place", basename(line));
    emit_text(out, "message",
              names_entry(draft, message)
                  ? message
                  : "this file has a fault, or would have one; see \"groundwire check\"");
}

void draft_put_faults(const struct draft *draft, struct slice faults, struct buffer *out)
{
    char *text = slice_copy(faults);
    size_t path_size = strlen(draft->path);

    out->failed |= !text;
    buffer_put(out, SLICE("{\"faults\":["));
    for (char *rest = text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        emit_raw(out, nullptr, "{");
        if (strncmp(line, draft->path, path_size) == 0 && line[path_size] == ':')
            put_own_fault(out, draft, line + path_size + 1);
        else
            put_other_fault(out, draft, line);
        buffer_put_u8(out, '}');
    }
    buffer_put(out, SLICE("]}"));
    free(text);
}
