#include "adapters/sqlite/connection.h"

#include "policy/dialect/dialect.h"
#include "policy/dialect/pragma.h"

#include <errno.h>

enum {
    HEAP_BYTES = 1 << 30, /* of all SQLite Sources together */
    PATTERN_BYTES =
        1 << 10, /* a match cannot be interrupted, and may try each byte at each place */
    STEPS_BETWEEN_CHECKS = 1000,
    BUSY_SLEEP_MS = 2,
};

/* The first row that fits is taken. */
static const struct {
    int code;
    const char *part; /* of the message */
    const char *sqlstate;
} sqlstates[] = {
    {SQLITE_ERROR, "no such table", "42P01"},
    {SQLITE_ERROR, "no such column", "42703"},
    {SQLITE_ERROR, "no such function", SQLSTATE_UNDEFINED_FUNCTION},
    {SQLITE_ERROR, "wrong number of arguments", SQLSTATE_UNDEFINED_FUNCTION},
    {SQLITE_ERROR, "no such ", SQLSTATE_UNDEFINED_OBJECT},
    {SQLITE_ERROR, "ambiguous column", "42702"},
    {SQLITE_ERROR, "misuse of", "42803"},
    {SQLITE_ERROR, "aggregate functions are not allowed", "42803"},
    {SQLITE_ERROR, "term out of range", "42P10"},
    {SQLITE_ERROR, "integer overflow", SQLSTATE_OUT_OF_RANGE},
    {SQLITE_ERROR, "JSON", SQLSTATE_BAD_TEXT},
    {SQLITE_ERROR, "too many", SQLSTATE_PAST_LIMIT},
    {SQLITE_ERROR, "too large", SQLSTATE_PAST_LIMIT},
    {SQLITE_ERROR, "too complex", SQLSTATE_PAST_LIMIT},
    {SQLITE_ERROR, "stack overflow", SQLSTATE_PAST_LIMIT},
    {SQLITE_ERROR, "syntax error", SQLSTATE_SYNTAX},
    {SQLITE_ERROR, "incomplete input", SQLSTATE_SYNTAX},
    {SQLITE_ERROR, "unrecognized token", SQLSTATE_SYNTAX},
    {SQLITE_ERROR, " columns", SQLSTATE_SYNTAX},
    {SQLITE_ERROR, "", "42000"},
    {SQLITE_READONLY, "", SQLSTATE_READ_ONLY},
    {SQLITE_INTERRUPT, "", SQLSTATE_CANCELED},
    {SQLITE_TOOBIG, "", SQLSTATE_PAST_LIMIT},
    {SQLITE_MISMATCH, "", SQLSTATE_TYPE_MISMATCH},
    {SQLITE_NOMEM, "", SQLSTATE_OUT_OF_MEMORY},
    {SQLITE_FULL, "", "53100"},
    {SQLITE_BUSY, "", "55P03"},
    {SQLITE_LOCKED, "", "55P03"},
    {SQLITE_CORRUPT, "", "XX001"},
    {SQLITE_IOERR, "", SQLSTATE_CONNECTION_FAILURE},
    {SQLITE_CANTOPEN, "", SQLSTATE_CANNOT_CONNECT},
    {SQLITE_NOTADB, "", SQLSTATE_CANNOT_CONNECT},
};

static const char *sqlstate_of(int code, const char *message)
{
    for (size_t i = 0; i < COUNT_OF(sqlstates); i++) {
        if (sqlstates[i].code == code && strstr(message, sqlstates[i].part))
            return sqlstates[i].sqlstate;
    }
    return SQLSTATE_INTERNAL;
}

bool database_fail(struct sqlite_link *link, struct error *error)
{
    const char *message = sqlite3_errmsg(link->db);
    int code = sqlite3_errcode(link->db);

    if (link->refusal.sqlstate[0] && (code == SQLITE_AUTH || strstr(message, "not authorized"))) {
        *error = link->refusal;
        return false;
    }
    error_set(error, sqlstate_of(code, message), "%s", message);
    if (code == SQLITE_TOOBIG)
        error_detail(error, "A value can have at most %d bytes.", VALUE_BYTES);
    if (strstr(message, "pattern too complex"))
        error_detail(error, "A pattern can have at most %d bytes.", PATTERN_BYTES);
    /* A new connection forgets the damaged pages. */
    if (code == SQLITE_CORRUPT)
        link->opened = (struct stat){};
    if (slice_starts(slice_of(error->sqlstate), "08"))
        link->threaded.dead = true;
    return false;
}

static bool permits(int action, const char *first, const char *second, struct error *error)
{
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
    /* Virtual tables prepare writes when first read. The open mode keeps any from running. */
    case SQLITE_INSERT:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return true;
    case SQLITE_READ:
        if (!slice_is_folded(slice_of(first), "sqlite_stmt"))
            return true;
        error_set(error, SQLSTATE_READ_ONLY, "cannot read sqlite_stmt");
        return error_hint(error, "It lists other clients' statements. Read another table.");
    case SQLITE_FUNCTION:
        return dialect_check_function(DIALECT_SQLITE, slice_of(second), error);
    case SQLITE_PRAGMA:
        return pragma_check(slice_of(first), second != nullptr, error);
    default:
        error_set(error, SQLSTATE_READ_ONLY, "cannot change anything on a read-only source");
        return error_hint(error, "Only read the data, with SELECT.");
    }
}

static int authorize(void *argument, int action, const char *first, const char *second,
                     const char *, const char *)
{
    struct sqlite_link *link = argument;

    return permits(action, first, second, &link->refusal) ? SQLITE_OK : SQLITE_DENY;
}

/* SQLite forgets an interruption that comes just before a statement starts. This does not. */
static int is_abandoned(void *argument)
{
    struct sqlite_link *link = argument;
    return link->threaded.abandoned;
}

/* A request waits for a writer until it is abandoned. Nothing waits outside one. */
static int wait_for_file(void *argument, int)
{
    struct sqlite_link *link = argument;

    if (!link->threaded.driver || link->threaded.abandoned)
        return 0;
    sqlite3_sleep(BUSY_SLEEP_MS);
    return 1;
}

static bool confine(struct sqlite_link *link)
{
    static const int options[][2] = {
        {SQLITE_DBCONFIG_DEFENSIVE, 1},
        {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0},
        {SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0},
        {SQLITE_DBCONFIG_DQS_DML, 0}, /* or a missing "column" would be read as a string */
    };
    sqlite3 *db = link->db;

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (sqlite3_db_config(db, options[i][0], options[i][1], nullptr) != SQLITE_OK)
            return false;
    }
    sqlite3_hard_heap_limit64(HEAP_BYTES);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, VALUE_BYTES);
    sqlite3_limit(db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, PATTERN_BYTES);
    sqlite3_progress_handler(db, STEPS_BETWEEN_CHECKS, is_abandoned, link);
    sqlite3_busy_handler(db, wait_for_file, link);
    return costly_replace(link) &&
           sqlite3_exec(db, "PRAGMA query_only = 1", nullptr, nullptr, nullptr) == SQLITE_OK &&
           sqlite3_create_collation(db, NATIVE_INSTANT_COLLATION, SQLITE_UTF8, nullptr,
                                    value_compare_instants) == SQLITE_OK &&
           sqlite3_set_authorizer(db, authorize, link) == SQLITE_OK &&
           sqlite3_prepare_v2(db, "PRAGMA schema_version", -1, &link->version, nullptr) ==
               SQLITE_OK;
}

static void replace(struct sqlite_link *link, sqlite3 *db)
{
    sqlite3 *old = link->db;

    plans_clear(&link->plans);
    sqlite3_finalize(link->version);
    link->version = nullptr;
    link->known_version = INT64_MIN;
    pthread_mutex_lock(&link->lock);
    link->db = db;
    pthread_mutex_unlock(&link->lock);
    sqlite3_close(old);
    sqlite3_close(link->bare);
    link->bare = nullptr;
}

void database_close(struct sqlite_link *link)
{
    replace(link, nullptr);
}

bool database_open(struct sqlite_link *link, struct error *error)
{
    sqlite3 *db = nullptr;

    /* The old connection goes first: closing it must not disturb the new file's journal. */
    database_close(link);
    if (stat(link->path, &link->opened) != 0) {
        link->threaded.dead = true;
        return error_set(error, SQLSTATE_CANNOT_CONNECT, "could not open the database file: %s",
                         strerror(errno));
    }
    int code =
        sqlite3_open_v2(link->path, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    replace(link, db);
    if (code == SQLITE_OK && confine(link))
        return true;
    link->threaded.dead = true;
    return database_fail(link, error);
}

/* Zeroes if nothing is at the path. */
static struct stat look_at_file(const struct sqlite_link *link)
{
    struct stat now;
    return stat(link->path, &now) == 0 ? now : (struct stat){};
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_nlink > 0 && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* SQLite notices its own writers, but not a file that was copied or moved over this one. */
static bool is_same_file(const struct sqlite_link *link)
{
    const struct stat *then = &link->opened;
    struct stat now = look_at_file(link);

    return is_same_inode(&now, then) && now.st_size == then->st_size &&
           is_same_time(now.st_ctim, then->st_ctim);
}

bool database_begin(struct sqlite_link *link, struct error *error)
{
    link->refusal.sqlstate[0] = '\0';
    if (!is_same_file(link) && !database_open(link, error))
        return false;
    if (sqlite3_step(link->version) != SQLITE_ROW)
        return database_fail(link, error);
    link->locked = look_at_file(link);

    int64_t version = sqlite3_column_int64(link->version, 0);
    if (link->known_version == INT64_MIN)
        link->known_version = version;
    /* A new connection has yet to read the schema, so it cannot describe by an old one. */
    return version == link->known_version ||
           (database_open(link, error) && database_begin(link, error));
}

/* A log is copied into the file while it is being read, so then a change tells nothing. */
static bool has_write_ahead_log(const struct sqlite_link *link)
{
    sqlite3_stmt *mode = nullptr;
    bool logged =
        sqlite3_prepare_v2(link->db, "PRAGMA journal_mode", -1, &mode, nullptr) == SQLITE_OK &&
        sqlite3_step(mode) == SQLITE_ROW &&
        slice_is(slice_of((const char *)sqlite3_column_text(mode, 0)), "wal");

    sqlite3_finalize(mode);
    return logged;
}

/* The lock keeps SQLite's own writers out, but not a program such as cp. */
bool database_verify(struct sqlite_link *link, struct error *error)
{
    const struct stat *then = &link->locked;
    struct stat now = look_at_file(link);

    if (!is_same_inode(&now, &link->opened) ||
        (now.st_size == then->st_size && is_same_time(now.st_mtim, then->st_mtim)) ||
        has_write_ahead_log(link))
        return true;
    link->threaded.dead = true;
    error_set(error, SQLSTATE_CONNECTION_FAILURE,
              "the database file was overwritten while it was being read");
    return error_hint(error, "To replace the file, write the new one beside it and rename that.");
}

void database_end(struct sqlite_link *link)
{
    sqlite3_reset(link->version);
}
