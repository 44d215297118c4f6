#include "runtime/log.h"

#include "runtime/crew.h"

#include <ctype.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    TEXT_BYTES = 1024,
    BACKLOG_BYTES = 64 << 10,
};

/* A write to stderr may block, and its flags are not ours to change. So a thread does it. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    char lines[BACKLOG_BYTES];
    size_t size; /* not 0 while a writer is at work */
    size_t dropped;
} backlog = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void add_line(enum log_level level, const char *text)
{
    static const char *const names[] = {
        [LOG_LEVEL_INFO] = "info",
        [LOG_LEVEL_WARNING] = "warning",
        [LOG_LEVEL_ERROR] = "error",
    };
    char stamp[32];
    time_t now = time(nullptr);
    struct tm parts;
    size_t room = sizeof backlog.lines - backlog.size;

    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &parts));
    size_t size = (size_t)snprintf(backlog.lines + backlog.size, room, "%s %s: %s\n", stamp,
                                   names[level], text);
    if (size < room)
        backlog.size += size;
    else
        backlog.dropped++;
}

/* One line a write, so that none is mixed with the audit log's in a pipe. */
static void *write_backlog(void *argument)
{
    pthread_mutex_lock(&backlog.lock);
    while (backlog.size) {
        size_t size = strcspn(backlog.lines, "\n") + 1;
        pthread_mutex_unlock(&backlog.lock);
        ssize_t written = write(STDERR_FILENO, backlog.lines, size);
        pthread_mutex_lock(&backlog.lock);
        size = written > 0 ? (size_t)written : size;
        backlog.size -= size;
        memmove(backlog.lines, backlog.lines + size, backlog.size);
        if (backlog.dropped && !backlog.size) {
            char text[TEXT_BYTES];
            (void)snprintf(text, sizeof text, "%zu lines of this log were dropped",
                           backlog.dropped);
            backlog.dropped = 0;
            add_line(LOG_LEVEL_WARNING, text);
        }
    }
    pthread_cond_broadcast(&backlog.emptied);
    pthread_mutex_unlock(&backlog.lock);
    return argument;
}

void log_flush()
{
    const struct timespec deadline = {.tv_sec = time(nullptr) + 2};

    pthread_mutex_lock(&backlog.lock);
    while (backlog.size && pthread_cond_timedwait(&backlog.emptied, &backlog.lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&backlog.lock);
}

void log_line(enum log_level level, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    pthread_t writer;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';

    pthread_mutex_lock(&backlog.lock);
    bool has_writer = backlog.size > 0;
    add_line(level, text);
    pthread_mutex_unlock(&backlog.lock);
    if (!has_writer && thread_start(&writer, 0, write_backlog, nullptr))
        pthread_detach(writer);
    else if (!has_writer)
        write_backlog(nullptr);
    /* As a rule, the line is out before whatever it tells of can be seen. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0)
        log_flush();
}
