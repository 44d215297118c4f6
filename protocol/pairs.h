/* Short lists of owned text. Zeroed lists are valid and empty. Adding fails only without memory. */
#pragma once

#include "protocol/slice.h"

struct strings {
    char **items;
    size_t count;
};

[[nodiscard]] bool strings_add(struct strings *strings, struct slice text);
bool strings_contain(const struct strings *strings, struct slice text);
void strings_clear(struct strings *strings);

struct pair {
    char *name;
    char *value;
};

struct pairs {
    struct pair *items;
    size_t count;
};

/* Adds a pair, or replaces the value of the one with that name. */
[[nodiscard]] bool pairs_set(struct pairs *pairs, struct slice name, struct slice value);
/* Sets every pair of `from`. */
[[nodiscard]] bool pairs_merge(struct pairs *pairs, const struct pairs *from);
/* The value, borrowed until the list changes, or NULL. */
const char *pairs_get(const struct pairs *pairs, struct slice name);
void pairs_clear(struct pairs *pairs);
