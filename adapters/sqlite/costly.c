/*
 * SQLite cannot be interrupted within a function, and the time of these grows with the product of
 * two arguments' sizes: hours, for values that a query can make for itself. Each is replaced by a
 * check on that product, after which SQLite's own answers from a connection that has no file.
 */
#include "adapters/sqlite/connection.h"

#include <inttypes.h>

#define MOST_PRODUCT (INT64_C(1) << 32)

static const struct costly {
    const char *name;
    int arity;
    const char *query;
} functions[] = {
    {"instr", 2, "SELECT instr(?, ?)"}, {"replace", 3, "SELECT replace(?, ?, ?)"},
    {"trim", 2, "SELECT trim(?, ?)"},   {"ltrim", 2, "SELECT ltrim(?, ?)"},
    {"rtrim", 2, "SELECT rtrim(?, ?)"}, {"json_patch", 2, "SELECT json_patch(?, ?)"},
};

/* One function on one connection. */
struct deputy {
    const struct costly *function;
    struct sqlite_link *link;
    sqlite3_stmt *original; /* prepared when it is first called */
};

static int prepare(struct deputy *deputy)
{
    sqlite3 **bare = &deputy->link->bare;

    if (!*bare && sqlite3_open_v2(":memory:", bare, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                                  nullptr) != SQLITE_OK) {
        sqlite3_close(*bare);
        *bare = nullptr;
        return SQLITE_NOMEM;
    }
    sqlite3_limit(*bare, SQLITE_LIMIT_LENGTH, VALUE_BYTES);
    return sqlite3_prepare_v2(*bare, deputy->function->query, -1, &deputy->original, nullptr);
}

static void pass_on(struct deputy *deputy, sqlite3_context *context, sqlite3_value **arguments)
{
    int code = deputy->original ? SQLITE_OK : prepare(deputy);
    sqlite3_stmt *original = deputy->original;

    for (int i = 0; code == SQLITE_OK && i < deputy->function->arity; i++)
        code = sqlite3_bind_value(original, i + 1, arguments[i]);
    if (code == SQLITE_OK && (code = sqlite3_step(original)) == SQLITE_ROW) {
        sqlite3_result_value(context, sqlite3_column_value(original, 0));
    } else {
        sqlite3_result_error(context, sqlite3_errmsg(deputy->link->bare), -1);
        sqlite3_result_error_code(context, code);
    }
    if (original) {
        sqlite3_reset(original);
        sqlite3_clear_bindings(original);
    }
}

static int64_t size_of(sqlite3_value *value)
{
    int storage = sqlite3_value_type(value);
    return storage == SQLITE_TEXT || storage == SQLITE_BLOB ? sqlite3_value_bytes(value) : 1;
}

static void call(sqlite3_context *context, int, sqlite3_value **arguments)
{
    struct deputy *deputy = sqlite3_user_data(context);
    struct error *refusal = &deputy->link->refusal;

    if (deputy->link->threaded.abandoned) {
        sqlite3_result_error_code(context, SQLITE_INTERRUPT);
    } else if (size_of(arguments[0]) * size_of(arguments[1]) > MOST_PRODUCT) {
        error_set(refusal, SQLSTATE_PAST_LIMIT, "arguments of %s() are too long",
                  deputy->function->name);
        error_detail(refusal, "The product of the first two's sizes can be at most %" PRId64 ".",
                     MOST_PRODUCT);
        sqlite3_result_error_code(context, SQLITE_AUTH);
    } else {
        pass_on(deputy, context, arguments);
    }
}

static void dismiss(void *argument)
{
    struct deputy *deputy = argument;

    sqlite3_finalize(deputy->original);
    sqlite3_free(deputy);
}

bool costly_replace(struct sqlite_link *link)
{
    /* As the originals are, so that views and indexes on expressions can still use them. */
    const int traits = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct deputy *deputy = sqlite3_malloc(sizeof *deputy);
        if (!deputy)
            return false;
        *deputy = (struct deputy){&functions[i], link};
        if (sqlite3_create_function_v2(link->db, functions[i].name, functions[i].arity, traits,
                                       deputy, call, nullptr, nullptr, dismiss) != SQLITE_OK)
            return false;
    }
    return true;
}
