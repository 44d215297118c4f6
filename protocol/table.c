#include "protocol/table.h"

#include <stdlib.h>

static struct table_entry **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

/* The buckets' address seeds the hash, so a peer cannot choose keys that collide. */
static uint64_t hash_of(const struct table *table, struct slice key)
{
    return slice_hash(key, (uintptr_t)table->buckets);
}

static void insert(struct table *table, struct table_entry *entry)
{
    entry->hash = hash_of(table, entry->key);
    entry->next = *bucket_of(table, entry->hash);
    *bucket_of(table, entry->hash) = entry;
    table->count++;
}

static bool grow(struct table *table)
{
    struct table larger = {.bucket_count = table->bucket_count ? 4 * table->bucket_count : 4};

    larger.buckets = calloc(larger.bucket_count, sizeof(struct table_entry *));
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            insert(&larger, entry);
        }
    free(table->buckets);
    *table = larger;
    return true;
}

struct table_entry *table_find(const struct table *table, struct slice key)
{
    if (table->count == 0)
        return nullptr;
    uint64_t hash = hash_of(table, key);
    struct table_entry *entry = *bucket_of(table, hash);
    while (entry && (entry->hash != hash || !slice_equal(entry->key, key)))
        entry = entry->next;
    return entry;
}

bool table_add(struct table *table, struct table_entry *entry, struct slice key)
{
    if (table->count == table->bucket_count && !grow(table))
        return false;
    entry->key = key;
    insert(table, entry);
    return true;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **place = bucket_of(table, entry->hash);

    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    table->count--;
}

void table_clear(struct table *table, void (*release)(struct table_entry *entry))
{
    for (size_t i = 0; release && i < table->bucket_count; i++)
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            release(entry);
        }
    free(table->buckets);
    *table = (struct table){};
}
