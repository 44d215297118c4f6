/* Borrowed bytes with a length. A slice whose data is NULL stands for SQL NULL or "absent". */
#pragma once

#include "protocol/base.h"

#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

/* The arguments for "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).data

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of(text));
}

/* Ignores ASCII letter case. */
bool slice_is_folded(struct slice slice, const char *text);
/* Likewise, its index among the NULL-terminated `words`; or -1. */
int slice_index(struct slice slice, const char *const *words);
bool slice_starts(struct slice slice, const char *prefix);
bool slice_starts_folded(struct slice slice, const char *prefix);

/* What follows the first `count` bytes; empty if there are not that many. */
struct slice slice_after(struct slice slice, size_t count);
struct slice slice_trim(struct slice slice);

bool slice_is_ascii(struct slice slice);
/* Well-formed UTF-8 with no NUL, as PostgreSQL requires of text. */
bool slice_is_utf8(struct slice slice);

uint64_t slice_hash(struct slice slice, uint64_t seed);

/* A NUL-terminated copy for the caller to free, or NULL without memory. */
char *slice_copy(struct slice slice);
