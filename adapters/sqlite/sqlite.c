#include "adapters/sqlite/sqlite.h"

#include "adapters/sqlite/connection.h"

#include <stdlib.h>
#include <unistd.h>

static const struct field fields[] = {
    {"path", FIELD_FILE, offsetof(struct sqlite_source, path), .required = true,
     .help = "The database file, which must exist."},
    {"statement_timeout_ms", FIELD_INTEGER, offsetof(struct source, timeout_ms), "5000",
     "The longest that a statement may take, in milliseconds.", .least = 1, .most = 300000},
    {},
};

static void interrupt(struct threaded_link *threaded)
{
    struct sqlite_link *link = CONTAINER_OF(threaded, struct sqlite_link, threaded);

    pthread_mutex_lock(&link->lock);
    if (link->db)
        sqlite3_interrupt(link->db);
    pthread_mutex_unlock(&link->lock);
}

static void rest(struct threaded_link *threaded)
{
    plans_trim(&CONTAINER_OF(threaded, struct sqlite_link, threaded)->plans);
}

static const struct driver driver = {query_run, rest, interrupt};

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void close_link(struct link *base)
{
    struct sqlite_link *link = CONTAINER_OF(base, struct sqlite_link, threaded.link);

    threaded_stop(&link->threaded);
    database_close(link);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

/* A file that a writer has locked is a database, and the first request can wait for it. */
static bool is_database(struct sqlite_link *link, struct error *error)
{
    bool readable = database_begin(link, error) || sqlite3_errcode(link->db) == SQLITE_BUSY;

    database_end(link);
    return readable;
}

static struct link *connect_link(struct source *source, struct error *error)
{
    struct sqlite_link *link = calloc(1, sizeof *link);

    if (!link) {
        error_no_memory(error);
        return nullptr;
    }
    link->path = CONTAINER_OF(source, struct sqlite_source, source)->path;
    pthread_mutex_init(&link->lock, nullptr);
    plans_init(&link->plans, query_read_table, finalize);
    if (database_open(link, error) && is_database(link, error) &&
        threaded_start(&link->threaded, &driver, error))
        return &link->threaded.link;
    close_link(&link->threaded.link);
    return nullptr;
}

static bool inspect(struct source *source, struct buffer *report, struct error *error)
{
    struct link *link = connect_link(source, error);

    if (!link)
        return false;
    close_link(link);
    bool writable = access(CONTAINER_OF(source, struct sqlite_source, source)->path, W_OK) == 0;
    buffer_printf(report, "the file is opened read-only, and this process %s\n",
                  writable ? "has permission to write it" : "has no permission to write it");
    return true;
}

const struct adapter sqlite_adapter = {
    .name = "sqlite",
    .dialect = DIALECT_SQLITE,
    .source_size = sizeof(struct sqlite_source),
    .fields = fields,
    .connect = connect_link,
    .close = close_link,
    .inspect = inspect,
    THREADED_OPERATIONS,
};
