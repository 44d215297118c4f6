/* A worker's cache of the guard's verdicts: by exact text, and for plain queries by outline too. */
#pragma once

#include "policy/guard/guard.h"
#include "protocol/ring.h"
#include "protocol/table.h"

/* Past either, the least recently used verdict goes. */
enum {
    SCRIPTS_MOST = 4096,
    SCRIPTS_MOST_BYTES = 32 << 20,
};

struct judged {
    struct script *script;
    bool has_run;
    uint64_t shape; /* alike for texts that differ only in their literals */

    size_t references;
    struct shelf *shelf;
    struct ring age;
    struct table_entry by_text;
    struct table_entry by_outline; /* its key is empty unless it is the model for its outline */
    char outline[];
};

struct scripts {
    struct shelf *shelves; /* one for each set of guard options */
    struct ring by_age;
    size_t count;
    size_t bytes;
    struct buffer outline; /* of the text being judged */
};

void scripts_init(struct scripts *scripts);
void scripts_clear(struct scripts *scripts);

/* What these three return is borrowed until a verdict is next added. */
struct judged *scripts_find(struct scripts *scripts, struct slice text,
                            const struct guard_options *options);
/* Adds the verdict on a text that was not found. Returns NULL without memory. */
struct judged *scripts_judge(struct scripts *scripts, struct slice text,
                             const struct guard_options *options);
/* Likewise, where another thread has judged it. Takes the script, which may be NULL. */
struct judged *scripts_add(struct scripts *scripts, struct script *script,
                           const struct guard_options *options);

struct judged *judged_retain(struct judged *judged);
/* NULL is harmless. */
void judged_release(struct judged *judged);
