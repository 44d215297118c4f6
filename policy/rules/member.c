#include "policy/rules/member.h"

#include <stdlib.h>

static bool is_listed(const char *key, const char *const *keys)
{
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != nullptr;
}

bool member_map(const struct node *node, const char *what, const char *const *keys,
                struct faults *faults)
{
    if (node->kind != NODE_MAP)
        return faults_add(faults, node->line, "%s must be a map", what);
    for (size_t i = 0; keys && i < node->count; i++)
        if (!is_listed(node->children[i].key, keys))
            faults_unknown(faults, node->children[i].line, "key", node->children[i].key, keys);
    return true;
}

const struct node *member_required(const struct node *map, const char *key, struct faults *faults)
{
    const struct node *member = node_get(map, key);

    if (!member)
        faults_add(faults, map->line, "\"%s\" is missing", key);
    return member;
}

const char *member_text(const struct node *member, struct faults *faults)
{
    if (!member)
        return nullptr;
    if (member->kind == NODE_SCALAR && *member->text)
        return member->text;
    faults_add(faults, member->line, "\"%s\" must be text", member->key);
    return nullptr;
}

int member_choice(const struct node *member, const char *const *choices, struct faults *faults)
{
    const char *text = member_text(member, faults);

    if (!text)
        return 0;
    int index = slice_index(slice_of(text), choices);
    if (index >= 0)
        return index;
    faults_unknown(faults, member->line, member->key, text, choices);
    return 0;
}

int member_integer(const struct node *node, const char *what, int least, int most,
                   struct faults *faults)
{
    if (!node)
        return least;
    if (node->kind == NODE_SCALAR) {
        char *end;
        long number = strtol(node->text, &end, 10);
        if (end != node->text && !*end && number >= least && number <= most)
            return (int)number;
    }
    faults_add(faults, node->line, "\"%s\" must be a whole number from %d to %d", what, least,
               most);
    return least;
}

const struct node *member_items(const struct node *node, size_t *count)
{
    if (node && node->kind == NODE_LIST) {
        *count = node->count;
        return node->children;
    }
    *count = node ? 1 : 0;
    return node;
}
