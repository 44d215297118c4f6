/* Everything that is wrong with some files, gathered so that users can mend it all at once. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

/* Further faults are only counted. */
enum {
    FAULTS_LISTED = 1000,
};

/* A zeroed list is valid and empty. */
struct faults {
    struct buffer text; /* one line for each: "FILE:LINE: message" */
    size_t count;
    const char *file; /* borrowed; the file being read, or NULL */
};

/* Line 0 is left out. Returns false, for `return faults_add(...)`. */
[[gnu::format(printf, 3, 4)]]
bool faults_add(struct faults *faults, unsigned line, const char *format, ...);

/* Reports an error, with its detail and hint. */
bool faults_add_error(struct faults *faults, unsigned line, const struct error *error);
bool faults_no_memory(struct faults *faults);

/* Reports an unknown `what` (such as "key"), with the nearest of the NULL-terminated `known`. */
bool faults_unknown(struct faults *faults, unsigned line, const char *what, const char *name,
                    const char *const *known);

/* How many insertions, deletions, changes and swaps turn one into the other. Case is free. */
size_t faults_distance(struct slice a, struct slice b);

/* Appends the first fault, less all that it quotes: in a broken file, even a key may be a secret.
 */
void faults_put_summary(const struct faults *faults, struct buffer *out);

void faults_clear(struct faults *faults);
