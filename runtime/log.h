/* Lines for the operator, on stderr, from any thread. Never pass a secret or a Source's value. */
#pragma once

#include "protocol/base.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

/*
 * Control characters are replaced, so that users' text cannot forge a line. While nobody reads
 * stderr it does not wait: lines are kept, and past 64 KiB dropped and counted.
 */
[[gnu::format(printf, 2, 3)]]
void log_line(enum log_level level, const char *format, ...);

/* Before an exit: gives the lines that are kept a second or two to be written. */
void log_flush();
