/* Arrays that grow an item at a time, and keep no capacity: it is the next power of two. */
#pragma once

#include <stdlib.h>

/* The array, with room for one more than `count`. NULL without memory, and then it is as it was. */
static inline void *grow_by_one(void *items, size_t count, size_t item_size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, item_size);
}
