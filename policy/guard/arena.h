/* Memory that is freed all at once. It remembers a failed allocation. A zeroed arena is valid. */
#pragma once

#include "protocol/slice.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    size_t bytes; /* taken from the system */
    bool failed;
};

/* Each returns NULL without memory. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, struct slice text);
char *arena_lower(struct arena *arena, struct slice text);
/* The list, which may be NULL, with a space and one more name. */
char *arena_join(struct arena *arena, const char *list, const char *name);
/* The array, which only this function has made, with one more item. It may have moved. */
void *arena_append(struct arena *arena, const void *array, size_t count, const void *item,
                   size_t size);

/* Taken by value, since an arena may live in its own memory. */
void arena_free(struct arena arena);
