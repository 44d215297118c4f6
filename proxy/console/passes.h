/* Who is logged in to the console, and who has been guessing. No I/O: the caller tells the time. */
#pragma once

#include "protocol/login/scram.h"
#include "proxy/config/config.h"

enum {
    PASS_COUNT = 64, /* one more login ends the oldest */
    PASS_SECONDS = 12 * 60 * 60,
    PASS_TOKEN_BYTES = 44, /* 32 bytes as base64 */

    GUESS_TALLIES = 1024,
    GUESSES_FREE = 5,
    GUESS_LONGEST_WAIT_SECONDS = 60,
    GUESS_MEMORY_SECONDS = 15 * 60,
};

struct pass {
    char *user; /* NULL for a free place */
    char token[PASS_TOKEN_BYTES];
    unsigned char password[SCRAM_KEY_BYTES]; /* a digest, to notice a change */
    int64_t expires;
};

struct tally {
    int attempts;
    int64_t latest;
};

/* Zero it, and make `key` random. Times are in seconds. */
struct passes {
    unsigned char key[SCRAM_KEY_BYTES];
    struct pass items[PASS_COUNT];
    struct tally tallies[GUESS_TALLIES];
};

/* These two return what is borrowed until the next call. The first is NULL without memory. */
struct pass *passes_issue(struct passes *passes, const struct user *user, int64_t now);
/* First ends each pass that has expired, or whose user is no admin or has another password. */
struct pass *passes_find(struct passes *passes, struct slice token, const struct config *config,
                         int64_t now);
void pass_end(struct pass *pass);
void passes_clear(struct passes *passes);

/* The attempts on one name from one address, whether or not there is such a user. */
struct tally *passes_tally(struct passes *passes, const char *address, const char *name);
/* Counts an attempt and returns 0; or says how many seconds too early it is. Zero it on success. */
int64_t tally_attempt(struct tally *tally, int64_t now);
