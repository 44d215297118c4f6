#include "policy/guard/arena.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SPARE_BYTES = 768 /* holds all that is known about an ordinary statement */
};

struct arena_block {
    struct arena_block *next;
    char data[];
};

static bool add_block(struct arena *arena, size_t size)
{
    size_t capacity = size + SPARE_BYTES + arena->bytes / 4;
    struct arena_block *block = malloc(sizeof *block + capacity);

    if (!block) {
        arena->failed = true;
        return false;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    arena->next = block->data;
    arena->left = capacity;
    arena->bytes += capacity;
    return true;
}

static char *take(struct arena *arena, size_t size)
{
    size = (size + alignof(uint64_t) - 1) & ~(alignof(uint64_t) - 1);
    if (size > arena->left && !add_block(arena, size))
        return nullptr;
    char *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = take(arena, size);

    return copy ? memcpy(copy, data, size) : nullptr;
}

char *arena_string(struct arena *arena, struct slice text)
{
    char *copy = take(arena, text.size + 1);

    if (!copy)
        return nullptr;
    if (text.size > 0)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_lower(struct arena *arena, struct slice text)
{
    char *copy = arena_string(arena, text);

    for (char *at = copy; at && *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return copy;
}

char *arena_join(struct arena *arena, const char *list, const char *name)
{
    if (!list)
        return arena_string(arena, slice_of(name));

    size_t size = strlen(list) + strlen(" ") + strlen(name) + 1;
    char *joined = take(arena, size);

    if (joined)
        (void)snprintf(joined, size, "%s %s", list, name);
    return joined;
}

void *arena_append(struct arena *arena, const void *array, size_t count, const void *item,
                   size_t size)
{
    if (count == 0)
        return arena_copy(arena, item, size);

    char *items = (char *)array;
    if ((count & (count - 1)) == 0) { /* full at each power of two */
        items = take(arena, 2 * count * size);
        if (!items)
            return nullptr;
        memcpy(items, array, count * size);
    }
    memcpy(items + count * size, item, size);
    return items;
}

void arena_free(struct arena arena)
{
    for (struct arena_block *block = arena.blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}
