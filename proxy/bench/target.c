#include "proxy/bench/target.h"

#include <poll.h>
#include <stdlib.h>

enum {
    SILENCE_SECONDS = 60,
};

/* A URL's password with a bare "@" or "/" spills into fields that libpq's messages show. */
static bool has_spilled(const PQconninfoOption *option)
{
    for (; option->keyword; option++) {
        struct slice keyword = slice_of(option->keyword);
        bool shown =
            slice_is(keyword, "host") || slice_is(keyword, "port") || slice_is(keyword, "dbname");
        if (shown && option->val && strchr(option->val, '@'))
            return true;
    }
    return false;
}

bool bench_target_init(struct bench_target *target, const char *conninfo, struct error *error)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, nullptr);
    bool is_url = slice_starts(slice_of(conninfo), "postgres");
    bool valid = options && !(is_url && has_spilled(options));
    PQconninfoFree(options);
    if (!valid) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "invalid connection string");
        return error_hint(error, "Give \"host=HOST port=PORT user=USER dbname=NAME\" as one "
                                 "argument, or a postgresql:// URL with its password "
                                 "percent-encoded.");
    }
    target->conninfo = strdup(conninfo);
    return target->conninfo || error_no_memory(error);
}

/* The keyword, with its "=", of a connection string that is one setting; otherwise empty. */
static struct slice lone_keyword(const char *conninfo)
{
    size_t size = strspn(conninfo, "abcdefghijklmnopqrstuvwxyz_");
    bool lone = conninfo[size] == '=' && !strpbrk(conninfo, " \t\r\n");
    return (struct slice){conninfo, lone ? size + 1 : 0};
}

static bool names_a_place(struct slice keyword)
{
    static const char *const places[] = {"host=", "hostaddr=", "port=", "dbname=", "service="};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (slice_is(keyword, places[i]))
            return true;
    return false;
}

bool bench_check_quoting(char *const *conninfos, size_t count, struct error *error)
{
    struct slice first = {};
    for (size_t i = 0; count > 1 && i < count; i++) {
        struct slice keyword = lone_keyword(conninfos[i]);
        if (!first.size)
            first = keyword;
        if (!keyword.size || (names_a_place(keyword) && slice_equal(keyword, first)))
            continue;
        error_set(error, SQLSTATE_BAD_PARAMETER,
                  "a connection string seems to be split into several arguments");
        return error_hint(error, "Put each in quotes, as in 'host=HOST port=PORT dbname=NAME'.");
    }
    return true;
}

void bench_target_clear(struct bench_target *target)
{
    free(target->conninfo);
    free(target->options);
    *target = (struct bench_target){};
}

static bool fail_connection(PGconn *connection, const char *sqlstate, struct error *error)
{
    return error_set(error, sqlstate, "%.*s",
                     SLICE_ARGS(slice_trim(slice_of(PQerrorMessage(connection)))));
}

static void ignore_notice(void *, const PGresult *)
{
}

PGconn *bench_connect(const struct bench_target *target, struct error *error)
{
    /* The connection string overrides what comes before it. */
    static const char *const keywords[] = {
        "connect_timeout", "client_encoding", "fallback_application_name",
        "dbname",          "options",         nullptr,
    };
    const char *values[] = {"10", "UTF8", "groundwire bench", target->conninfo, target->options, 0};
    PGconn *connection = PQconnectdbParams(keywords, values, true);
    if (PQstatus(connection) != CONNECTION_OK) {
        fail_connection(connection, SQLSTATE_CANNOT_CONNECT, error);
        PQfinish(connection);
        return nullptr;
    }
    PQsetNoticeReceiver(connection, ignore_notice, nullptr);
    return connection;
}

void bench_draw(struct bench_values *values, const struct workload *workload, uint64_t *seed)
{
    values->count = (int)workload->parameter_count;
    for (int i = 0; i < values->count; i++)
        values->values[i] =
            bench_parameter_draw(&workload->parameters[i], seed, &values->digits[i]);
}

static bool give_up(PGconn *connection, struct error *error)
{
    char ignored[256];
    PGcancel *cancel = PQgetCancel(connection);
    PQcancel(cancel, ignored, sizeof ignored);
    PQfreeCancel(cancel);
    return error_set(error, SQLSTATE_CANCELED, "no answer within %d seconds", SILENCE_SECONDS);
}

/* PQgetResult() alone would wait for ever on a server that has stopped answering. */
static bool await_result(PGconn *connection, struct error *error)
{
    while (PQisBusy(connection)) {
        struct pollfd socket = {PQsocket(connection), POLLIN};
        if (poll(&socket, 1, SILENCE_SECONDS * 1000) == 0)
            return give_up(connection, error);
        if (!PQconsumeInput(connection))
            return fail_connection(connection, SQLSTATE_CONNECTION_FAILURE, error);
    }
    return true;
}

static bool check_result(PGconn *connection, const PGresult *result, struct error *error)
{
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK)
        return true;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !message)
        return fail_connection(connection, SQLSTATE_CONNECTION_FAILURE, error);
    return error_set(error, sqlstate, "%s", message);
}

PGresult *bench_query(PGconn *connection, const char *sql, const struct bench_values *values,
                      struct error *error)
{
    /* The extended protocol takes one statement only, whatever the text holds. */
    if (!PQsendQueryParams(connection, sql, values ? values->count : 0, nullptr,
                           values ? values->values : nullptr, nullptr, nullptr, 0)) {
        fail_connection(connection, SQLSTATE_CONNECTION_FAILURE, error);
        return nullptr;
    }
    if (!await_result(connection, error))
        return nullptr;
    PGresult *result = PQgetResult(connection);
    struct error later;
    bool ok = check_result(connection, result, error);
    if (await_result(connection, ok ? error : &later))
        PQclear(PQgetResult(connection));
    else
        ok = false;
    if (ok)
        return result;
    PQclear(result);
    return nullptr;
}

bool bench_execute(PGconn *connection, const char *sql, const struct bench_values *values,
                   struct error *error)
{
    PGresult *result = bench_query(connection, sql, values, error);
    bool ok = result != nullptr;
    PQclear(result);
    return ok;
}

bool bench_roll_back(PGconn *connection, bool ok, struct error *error)
{
    struct error later;
    return bench_execute(connection, "ROLLBACK", nullptr, ok ? error : &later) && ok;
}
