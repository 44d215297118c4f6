#include "runtime/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {
        [LOG_LEVEL_INFO] = "info",
        [LOG_LEVEL_WARNING] = "warning",
        [LOG_LEVEL_ERROR] = "error",
    };
    char stamp[32];
    char text[1024];
    time_t now = time(NULL);
    struct tm parts;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &parts));
    (void)fprintf(stderr, "%s %s: %s\n", stamp, names[level], text);
}
