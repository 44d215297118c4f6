/* Lengths of time, as IntervalStyle "postgres" prints them or as in "30d" and "2 hours". */
#pragma once

#include "protocol/values/moment.h"

struct interval {
    int64_t micros;
    int32_t days;
    int32_t months;
};

[[nodiscard]] bool interval_parse(struct slice text, struct interval *interval);

/* The length by which PostgreSQL orders intervals, with 30 days to a month. */
struct moment interval_length(struct interval interval);
