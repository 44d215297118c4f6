/* A worker's cache of the guard's verdicts, by exact text. */
#pragma once

#include "policy/guard/guard.h"
#include "protocol/ring.h"
#include "protocol/table.h"

struct judged {
    struct script *script;
    bool has_run;
    uint64_t shape; /* alike for texts that differ only in their literals */

    size_t references;
    struct table_entry entry;
    struct table *table;
    struct ring age;
};

struct scripts {
    struct shelf *shelves; /* one for each set of guard options */
    struct ring by_age;
    size_t count;
    size_t bytes;
};

void scripts_init(struct scripts *scripts);
void scripts_clear(struct scripts *scripts);

/* What these two return is borrowed until the next scripts_add(). */
struct judged *scripts_find(struct scripts *scripts, struct slice text,
                            const struct guard_options *options);
/* Takes the script, which may be NULL. Returns NULL without memory. */
struct judged *scripts_add(struct scripts *scripts, struct script *script,
                           const struct guard_options *options);

struct judged *judged_retain(struct judged *judged);
/* NULL is harmless. */
void judged_release(struct judged *judged);
