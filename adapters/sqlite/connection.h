/* What the files of the SQLite adapter share. */
#pragma once

#include "adapters/threaded/link.h"
#include "adapters/threaded/plan.h"

#include <sqlite3.h>
#include <sys/stat.h>

enum {
    VALUE_BYTES = 64 << 20
};

struct sqlite_source {
    struct source source;
    char *path;
};

struct sqlite_link {
    struct threaded_link threaded;
    const char *path;

    pthread_mutex_t lock; /* held to replace `db`, and by the loop to interrupt it */
    sqlite3 *db;
    struct stat opened;    /* the file as it was then */
    struct stat locked;    /* and when this read began */
    sqlite3_stmt *version; /* reads the schema's version, and so holds the read transaction */
    int64_t known_version;
    struct error refusal; /* why SQLITE_AUTH was last returned */
    sqlite3 *bare;        /* for costly.c; NULL until it is needed */

    struct plans plans;
};

/* database.c: the connection, and all that keeps it read-only. */

/* Opens the file, in place of any that was open. */
[[nodiscard]] bool database_open(struct sqlite_link *link, struct error *error);
void database_close(struct sqlite_link *link);
/* Starts a read of the file that is at the path now, under its present schema. */
[[nodiscard]] bool database_begin(struct sqlite_link *link, struct error *error);
/* Fails if the read may have seen parts of two files. */
[[nodiscard]] bool database_verify(struct sqlite_link *link, struct error *error);
void database_end(struct sqlite_link *link);
/* Translates the connection's last error. Returns false. */
bool database_fail(struct sqlite_link *link, struct error *error);

/* costly.c */

/* Bounds the functions that could run for hours. Fails only without memory. */
[[nodiscard]] bool costly_replace(struct sqlite_link *link);

/* query.c: the driver's `run`, and the catalog's `read`. */

bool query_run(struct threaded_link *threaded, struct chore *chore, struct error *error);
catalog_reader query_read_table;

/* value.c */

/* Sets one value of the chore's row from the statement's. */
[[nodiscard]] bool value_fetch(struct chore *chore, sqlite3_stmt *statement, size_t index,
                               struct error *error);
/* The collation NATIVE_INSTANT_COLLATION. */
int value_compare_instants(void *unused, int a_size, const void *a, int b_size, const void *b);
