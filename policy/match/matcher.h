/* The one matcher: it holds a result, or a JSON record, to a match. */
#pragma once

#include "policy/match/match.h"

struct json_object;

/* What the matcher must know to read a result as its client would. */
struct reading {
    int64_t now;          /* microseconds since 1970 */
    bool records;         /* the rows are JSON records in one column; conditions name their keys */
    bool legacy_encoding; /* text is not UTF-8, so only ASCII can be compared */
    bool rounded_floats;  /* extra_float_digits is below 1, so floats in text have lost digits */
};

/* Judges one result at a time. A zeroed matcher is valid. It keeps its memory between results. */
struct matcher {
    struct match *match;
    struct reading reading;
    uint64_t rows;
    struct matcher_scratch *scratch;
};

/* Whether a RowDescription has any column that a condition names. */
bool match_concerns(const struct match *match, struct slice description);
/* Whether a RowDescription has exactly one column for each condition, as a match will need. */
[[nodiscard]] bool conditions_fit(const struct conditions *conditions, struct slice description,
                                  struct error *error);

/*
 * These take the bodies of a RowDescription (a NULL slice for NoData) and of each DataRow. Each
 * fails with GW001 and a message that holds no value. The match is borrowed until the last.
 */
[[nodiscard]] bool matcher_begin(struct matcher *matcher, struct match *match,
                                 const struct reading *reading, struct slice description,
                                 struct error *error);
[[nodiscard]] bool matcher_row(struct matcher *matcher, struct slice row, struct error *error);
[[nodiscard]] bool matcher_end(struct matcher *matcher, struct error *error);

/* Fails as matcher_end() does when a row was expected and none came. */
bool matcher_miss_row(struct error *error);

void matcher_clear(struct matcher *matcher);

/* Judges one JSON object as a row, whatever the match expects. Fails as matcher_row() does. */
[[nodiscard]] bool match_record(struct match *match, struct json_object *record, int64_t now,
                                struct error *error);
