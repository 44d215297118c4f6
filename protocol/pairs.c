#include "protocol/pairs.h"

#include "protocol/grow.h"

#include <stdlib.h>

bool strings_add(struct strings *strings, struct slice text)
{
    char **items = grow_by_one(strings->items, strings->count, sizeof *items);

    if (!items)
        return false;
    strings->items = items;
    items[strings->count] = slice_copy(text);
    if (!items[strings->count])
        return false;
    strings->count++;
    return true;
}

bool strings_contain(const struct strings *strings, struct slice text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (slice_is(text, strings->items[i]))
            return true;
    return false;
}

void strings_clear(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){};
}

static struct pair *find(const struct pairs *pairs, struct slice name)
{
    /* The first letter rules out most, without measuring them. */
    for (size_t i = 0; i < pairs->count; i++)
        if ((!name.size || *name.data == *pairs->items[i].name) &&
            slice_is(name, pairs->items[i].name))
            return &pairs->items[i];
    return nullptr;
}

static struct pair *append(struct pairs *pairs, struct slice name)
{
    struct pair *items = grow_by_one(pairs->items, pairs->count, sizeof *items);

    if (!items)
        return nullptr;
    pairs->items = items;
    items[pairs->count] = (struct pair){.name = slice_copy(name)};
    return items[pairs->count].name ? &items[pairs->count++] : nullptr;
}

bool pairs_set(struct pairs *pairs, struct slice name, struct slice value)
{
    char *copy = slice_copy(value);
    struct pair *pair = find(pairs, name);

    if (copy && !pair)
        pair = append(pairs, name);
    if (!copy || !pair) {
        free(copy);
        return false;
    }
    free(pair->value);
    pair->value = copy;
    return true;
}

bool pairs_merge(struct pairs *pairs, const struct pairs *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (!pairs_set(pairs, slice_of(from->items[i].name), slice_of(from->items[i].value)))
            return false;
    return true;
}

const char *pairs_get(const struct pairs *pairs, struct slice name)
{
    const struct pair *pair = find(pairs, name);
    return pair ? pair->value : nullptr;
}

void pairs_clear(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->items[i].name);
        free(pairs->items[i].value);
    }
    free(pairs->items);
    *pairs = (struct pairs){};
}
