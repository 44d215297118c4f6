/* Short pieces of a report, as people read them. They are passed by value. */
#pragma once

#include "proxy/bench/scoreboard.h"

struct phrase {
    char text[512];
};

[[gnu::format(printf, 1, 2)]]
struct phrase phrase_format(const char *format, ...);
struct phrase phrase_count(uint64_t count);
struct phrase phrase_duration(double microseconds);
struct phrase phrase_value(const struct score *score, const struct score_measure *measure);
struct phrase phrase_ratio(double ratio);
struct phrase phrase_workload(const struct workload *workload);
/* One line of valid UTF-8 with no control character, cut to `most` characters with an ellipsis. */
struct phrase phrase_line(const char *text, size_t most);
/* In characters. */
size_t phrase_width(const char *text);
