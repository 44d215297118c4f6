#include "protocol/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

[[gnu::format(printf, 3, 0)]]
static void print(char *text, size_t size, const char *format, va_list arguments)
{
    if (vsnprintf(text, size, format, arguments) < (int)size)
        return;
    /* Never leave half a character. */
    size_t end = size - 2;
    while (end > 0 && (text[end] & 0xc0) == 0x80)
        end--;
    text[end] = '\0';
}

bool error_set(struct error *error, const char *sqlstate, const char *format, ...)
{
    /* The arguments may point into the old error, as when a caller adds context to it. */
    struct error fresh = {};
    va_list arguments;

    (void)snprintf(fresh.sqlstate, sizeof fresh.sqlstate, "%s", sqlstate);
    va_start(arguments, format);
    print(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return false;
}

bool error_detail(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    return false;
}

bool error_hint(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error whole;
    va_list arguments;

    va_start(arguments, format);
    print(whole.message, sizeof whole.message, format, arguments);
    va_end(arguments);
    error_set(&whole, error->sqlstate, "%s: %s", whole.message, error->message);
    memcpy(error->message, whole.message, sizeof whole.message);
    return false;
}

bool error_no_memory(struct error *error)
{
    return error_set(error, SQLSTATE_OUT_OF_MEMORY, "out of memory");
}
