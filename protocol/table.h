/* An intrusive hash table keyed by bytes. A zeroed table is valid and empty. */
#pragma once

#include "protocol/slice.h"

struct table_entry {
    struct table_entry *next;
    struct slice key; /* borrowed from the entry's owner while it is in the table */
    uint64_t hash;
};

struct table {
    struct table_entry **buckets;
    uint32_t bucket_count;
    uint32_t count;
};

struct table_entry *table_find(const struct table *table, struct slice key);
/* The key must be new. Fails only without memory. */
[[nodiscard]] bool table_add(struct table *table, struct table_entry *entry, struct slice key);
void table_remove(struct table *table, struct table_entry *entry);
/* Hands each entry to `release`, unless that is NULL, and frees the table's own memory. */
void table_clear(struct table *table, void (*release)(struct table_entry *entry));
