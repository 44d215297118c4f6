/* The one matcher: conditions, resolved against a caller's values, judging a result. */
#pragma once

#include "protocol/error.h"
#include "protocol/pairs.h"

struct json_object;

enum expectation {
    EXPECT_ROW,
    EXPECT_ABSENT,
    EXPECT_ANY,
};

/* Conditions with every `ctx` and `arg` resolved, and what to expect. It never changes. */
struct match;

/* How many conditions it has. */
size_t match_size(const struct match *match);
void match_free(struct match *match);

/* What the matcher must know to read a result as its client would. */
struct reading {
    int64_t now;          /* microseconds since 1970 */
    bool records;         /* the rows are JSON records in one column; conditions name their keys */
    bool legacy_encoding; /* text is not UTF-8, so only ASCII can be compared */
    bool rounded_floats;  /* extra_float_digits is below 1, so floats in text have lost digits */
};

/* Judges one result at a time. A zeroed matcher is valid, and it keeps its memory between results.
 */
struct matcher {
    const struct match *match;
    struct reading reading;
    uint64_t rows;
    struct matcher_scratch *scratch;
};

/* Whether a RowDescription has any column that a condition names. */
bool match_concerns(const struct match *match, struct slice description);

/*
 * These take the bodies of a RowDescription (a NULL slice for NoData) and of each DataRow. Each
 * fails with GW001 and a message that holds no value. The match is borrowed until the last.
 */
MUST_CHECK bool matcher_begin(struct matcher *matcher, const struct match *match,
                              const struct reading *reading, struct slice description,
                              struct error *error);
MUST_CHECK bool matcher_row(struct matcher *matcher, struct slice row, struct error *error);
MUST_CHECK bool matcher_end(struct matcher *matcher, struct error *error);

void matcher_clear(struct matcher *matcher);

/* Judges one JSON object as a row, whatever the match expects. Fails as matcher_row() does. */
MUST_CHECK bool match_record(const struct match *match, struct json_object *record, int64_t now,
                             struct error *error);
