/* Dates and times in ISO 8601, and in PostgreSQL's ISO style. No other style is ever read. */
#pragma once

#include "protocol/slice.h"

constexpr int SECONDS_PER_MINUTE = 60;
constexpr int SECONDS_PER_HOUR = 60 * 60;
constexpr int SECONDS_PER_DAY = 24 * 60 * 60;
constexpr int MICROS_PER_SECOND = 1000 * 1000;
constexpr int NANOS_PER_MICRO = 1000;
constexpr int EPOCH_SECONDS = 946684800; /* from 1970 to 2000, which PostgreSQL counts from */
constexpr int64_t EPOCH_MICROS = (int64_t)EPOCH_SECONDS * MICROS_PER_SECOND;

/* An instant (from 1970 in UTC), a time of day (from midnight) or a length of time. */
struct moment {
    int64_t seconds; /* INT64_MAX and INT64_MIN are infinity and -infinity */
    int64_t nanos;   /* to be added; less than a second */
};

/* A date, with or without a time and a zone. No time means midnight, and no zone means UTC. */
[[nodiscard]] bool moment_parse(struct slice text, struct moment *moment);
/* A time of day from 00:00 to 24:00, without a zone. */
[[nodiscard]] bool moment_parse_time(struct slice text, struct moment *moment);
/* Takes HH:MM[:SS[.F]] off the front of `rest`, with any number of hours. */
[[nodiscard]] bool moment_scan_clock(struct slice *rest, struct moment *moment);

struct moment moment_from_micros(int64_t micros);
/* Rounds to the nearest microsecond. Fails on overflow. */
[[nodiscard]] bool moment_to_micros(struct moment moment, int64_t *micros);

bool moment_is_finite(struct moment moment);
/* Negative, zero or positive, as `a` is before, at or after `b`. */
int moment_compare(struct moment a, struct moment b);

/* A day of the Gregorian calendar. The year 0 is 1 BC. */
struct civil_date {
    int64_t year;
    int64_t month;
    int64_t day;
};

/* Splits a finite instant into its date, and the seconds since that day's midnight. */
struct civil_date moment_date(struct moment moment, int64_t *seconds);
