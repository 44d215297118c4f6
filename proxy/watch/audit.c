#include "proxy/watch/audit.h"

#include "proxy/watch/lane.h"
#include "proxy/watch/readings.h"
#include "runtime/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GATHER_MS = 25, /* between two rounds of a busy writer, which nobody has to wake */
    FAREWELL_MS = 3000,
    FILE_MODE = 0640,
    FILE_BATCH_BYTES = 64 << 10,
};

struct audit {
    int fd; /* its number never changes: dup3() turns it to another file */
    int bell;
    pthread_t writer;
    bool running;
    atomic_bool asleep;
    atomic_bool stopping;
    counter unwritten;

    pthread_mutex_t lock; /* guards the next two, between the writer and the console */
    uint64_t sequence;
    struct buffer recent[ACTIVITY_ENTRIES];

    /* The writer's. */
    struct parcel parcel;
    struct buffer line;
    struct buffer scratch;
    struct buffer batch;
    size_t batch_limit;
    uint64_t admitted; /* dropped lines that the log has told of */
    bool failing;
    bool torn; /* the file ends within a line */

    unsigned lane_count;
    struct lane lanes[];
};

uint64_t audit_dropped(const struct audit *audit)
{
    uint64_t dropped = audit->unwritten;

    for (unsigned i = 0; i < audit->lane_count; i++)
        dropped += audit->lanes[i].refused;
    return dropped;
}

/* Leaves in the batch what the file would not take. */
static void write_batch(struct audit *audit)
{
    while (buffer_size(&audit->batch)) {
        struct slice rest = buffer_slice(&audit->batch);
        ssize_t size = write(audit->fd, rest.data, rest.size);
        if (size > 0) {
            audit->torn = rest.data[size - 1] != '\n';
            audit->failing = false;
            buffer_consume(&audit->batch, (size_t)size);
        } else if (errno == EAGAIN || errno == EINTR) {
            (void)poll(&(struct pollfd){audit->fd, POLLOUT}, 1, -1);
        } else {
            if (!audit->failing)
                log_line(LOG_LEVEL_ERROR, "could not write the audit log, so lines are dropped: %s",
                         strerrordesc_np(errno));
            audit->failing = true;
            return;
        }
    }
}

/* Returns how many lines were lost. */
static uint64_t flush(struct audit *audit)
{
    uint64_t lost = 0;

    if (audit->torn && write(audit->fd, "\n", 1) == 1)
        audit->torn = false;
    write_batch(audit);

    struct slice rest = buffer_slice(&audit->batch);
    for (size_t i = 0; i < rest.size; i++)
        lost += rest.data[i] == '\n';
    buffer_reset(&audit->batch);
    return lost;
}

static void remember(struct audit *audit, struct slice line)
{
    pthread_mutex_lock(&audit->lock);
    struct buffer *place = &audit->recent[++audit->sequence % ACTIVITY_ENTRIES];
    buffer_recycle(place);
    buffer_put(place, line);
    pthread_mutex_unlock(&audit->lock);
}

/* A batch of at most PIPE_BUF bytes reaches a pipe whole, whoever else writes to it. */
static size_t batch_limit_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? FILE_BATCH_BYTES : PIPE_BUF;
}

static void add_line(struct audit *audit, const struct audit_entry *entry)
{
    struct buffer *line = &audit->line;

    buffer_reset(line);
    audit_entry_put(line, entry, audit->sequence + 1, &audit->scratch);
    if (buffer_size(&audit->batch) + buffer_size(line) >= audit->batch_limit)
        counter_add(&audit->unwritten, flush(audit));
    if (line->failed || !buffer_reserve(&audit->batch, buffer_size(line) + 1)) {
        counter_add(&audit->unwritten, 1);
        return;
    }
    remember(audit, buffer_slice(line));
    buffer_put(&audit->batch, buffer_slice(line));
    buffer_put_u8(&audit->batch, '\n');
}

static void admit_drops(struct audit *audit)
{
    uint64_t dropped = audit_dropped(audit) - audit->admitted;

    if (dropped == 0)
        return;
    add_line(audit, &(struct audit_entry){"dropped", "error", clock_wall(), .dropped = dropped});
    if (flush(audit) == 0)
        audit->admitted += dropped;
}

/* Takes what each lane holds now, so that a busy one cannot starve the rest. */
static void write_round(struct audit *audit)
{
    audit->batch_limit = batch_limit_of(audit->fd);
    for (struct lane *lane = audit->lanes; lane < audit->lanes + audit->lane_count; lane++)
        for (uint64_t end = lane->put; lane->taken < end;) {
            lane_take(lane, &audit->parcel);
            add_line(audit, &audit->parcel.entry);
        }
    counter_add(&audit->unwritten, flush(audit));
    if (!audit->failing)
        admit_drops(audit);
}

static bool has_entries(const struct audit *audit)
{
    for (unsigned i = 0; i < audit->lane_count; i++)
        if (!lane_is_empty(&audit->lanes[i]))
            return true;
    return false;
}

static void await_bell(struct audit *audit, int milliseconds)
{
    eventfd_t rings;

    if (!audit->stopping && poll(&(struct pollfd){audit->bell, POLLIN}, 1, milliseconds) > 0)
        eventfd_read(audit->bell, &rings);
}

static void *write_log(void *argument)
{
    struct audit *audit = argument;

    pthread_setname_np(pthread_self(), "audit");
    for (bool last = false; !last;) {
        await_bell(audit, GATHER_MS);
        audit->asleep = true;
        if (!has_entries(audit))
            await_bell(audit, -1);
        audit->asleep = false;
        last = audit->stopping;
        write_round(audit);
    }
    return nullptr;
}

void audit_add(struct audit *audit, unsigned lane, struct audit_entry *entry)
{
    entry->time = clock_wall();
    if (lane_put(&audit->lanes[lane], *entry) ||
        (audit->asleep && atomic_exchange(&audit->asleep, false)))
        eventfd_write(audit->bell, 1);
}

void audit_put_recent(struct audit *audit, uint64_t after, struct buffer *out)
{
    const char *separator = "";

    buffer_put_u8(out, '[');
    pthread_mutex_lock(&audit->lock);
    if (audit->sequence > ACTIVITY_ENTRIES && after < audit->sequence - ACTIVITY_ENTRIES)
        after = audit->sequence - ACTIVITY_ENTRIES;
    while (after < audit->sequence) {
        const struct buffer *line = &audit->recent[++after % ACTIVITY_ENTRIES];
        if (line->failed)
            continue;
        buffer_printf(out, "%s%.*s", separator, SLICE_ARGS(buffer_slice(line)));
        separator = ",";
    }
    pthread_mutex_unlock(&audit->lock);
    buffer_put_u8(out, ']');
}

/* O_NONBLOCK, so that a named pipe with no reader is an error and not a wait. */
static int open_log(const char *path)
{
    if (!path)
        return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, FILE_MODE);
}

bool audit_open(struct audit *audit, const char *path, struct error *error)
{
    int fd = open_log(path);
    bool opened = fd >= 0 && dup3(fd, audit->fd, O_CLOEXEC) >= 0;

    if (!opened)
        error_set(error, SQLSTATE_CONFIGURATION, "could not open audit log \"%s\": %s",
                  path ? path : "stderr", strerrordesc_np(errno));
    if (fd >= 0)
        close(fd);
    return opened;
}

struct audit *audit_new(unsigned lanes)
{
    struct audit *audit = calloc(1, sizeof *audit + lanes * sizeof(struct lane));

    if (!audit)
        return nullptr;
    pthread_mutex_init(&audit->lock, nullptr);
    audit->lane_count = lanes;
    audit->fd = open_log("/dev/null");
    audit->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    audit->running =
        audit->fd >= 0 && audit->bell >= 0 && thread_start(&audit->writer, 0, write_log, audit);
    if (audit->running)
        return audit;
    audit_free(audit);
    return nullptr;
}

static bool stop_writer(struct audit *audit)
{
    audit->stopping = true;
    eventfd_write(audit->bell, 1);
    return thread_join(audit->writer, FAREWELL_MS);
}

void audit_free(struct audit *audit)
{
    if (!audit)
        return;
    if (audit->running && !stop_writer(audit)) {
        /* The writer keeps its memory, for the moment that the process has left. */
        log_line(LOG_LEVEL_ERROR, "the audit log takes no more, so its last lines are dropped");
        return;
    }
    for (size_t i = 0; i < ACTIVITY_ENTRIES; i++)
        buffer_clear(&audit->recent[i]);
    buffer_clear(&audit->line);
    buffer_clear(&audit->scratch);
    buffer_clear(&audit->batch);
    if (audit->fd >= 0)
        close(audit->fd);
    if (audit->bell >= 0)
        close(audit->bell);
    pthread_mutex_destroy(&audit->lock);
    free(audit);
}
