/*
 * Everything that libpq does for us, on helper threads. It logs in; then the link takes over its
 * socket and TLS state, and libpq does no more I/O on them until PQfinish().
 */
#include "adapters/postgres/link.h"

#include "adapters/conceal.h"
#include "runtime/log.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <stdlib.h>

enum {
    RIGHTS_MS = 11000, /* past the server's own limit, in ask() */
};

static bool libpq_error(const struct source *source, PGconn *connection, struct error *error)
{
    bool late = PQtransactionStatus(connection) == PQTRANS_ACTIVE;
    const char *text = late ? "timeout expired" : PQerrorMessage(connection);

    error_set(error, SQLSTATE_CANNOT_CONNECT, "could not connect to source \"%s\": %.*s",
              source->name, (int)strcspn(text, "\n"), text);
    if (strstr(text, "does not support SSL"))
        error_hint(error, "For a server without TLS, give the source \"sslmode: disable\", or end "
                          "its URL with ?sslmode=disable.");
    return false;
}

static void ignore_notice(void *, const char *)
{
}

static PGconn *log_in(const struct source *source, PGconn *beside, struct error *error)
{
    char *text = postgres_conninfo(postgres_source_of(source), beside);
    PGconn *connection = text ? PQconnectdb(text) : nullptr;

    free(text);
    if (PQstatus(connection) == CONNECTION_OK) {
        PQsetNoticeProcessor(connection, ignore_notice, nullptr);
        return connection;
    }
    libpq_error(source, connection, error);
    PQfinish(connection);
    return nullptr;
}

/* The last result of what was sent; or NULL if a silence is too long, which PQexec() would bear. */
static PGresult *await_result(PGconn *connection, int milliseconds)
{
    struct pollfd socket = {PQsocket(connection), POLLIN};
    PGresult *last = nullptr;

    for (;;) {
        while (PQconsumeInput(connection) && PQisBusy(connection))
            if (poll(&socket, 1, milliseconds) <= 0) {
                PQclear(last);
                return nullptr;
            }
        PGresult *next = PQgetResult(connection);
        if (!next)
            return last;
        PQclear(last);
        last = next;
    }
}

static PGresult *run_sql(PGconn *connection, const char *sql, int milliseconds)
{
    return PQsendQuery(connection, sql) ? await_result(connection, milliseconds) : nullptr;
}

/* The last result of our own SQL, which a short statement_timeout_ms must not cut off. */
static PGresult *ask(const struct source *source, PGconn *connection, const char *sql,
                     int milliseconds, struct error *error)
{
    PQclear(run_sql(connection,
                    "BEGIN READ ONLY; SET LOCAL statement_timeout = '10s';"
                    "SET LOCAL search_path = pg_catalog",
                    milliseconds));
    PGresult *result = run_sql(connection, sql, milliseconds);
    if (PQresultStatus(result) != PGRES_TUPLES_OK || PQntuples(result) == 0) {
        libpq_error(source, connection, error);
        PQclear(result);
        return nullptr;
    }
    PQclear(run_sql(connection, "ROLLBACK", milliseconds));
    return result;
}

enum survey_column {
    SURVEY_PRIVILEGE,
    SURVEY_STARTED_AT,
    SURVEY_ISOLATION,
};

static const char survey_query[] =
    "SELECT (SELECT min(CASE WHEN rolsuper THEN 'is or can become a superuser'"
    "                        WHEN rolname = 'pg_execute_server_program' THEN 'may run programs'"
    "                        ELSE 'may write server files' END)"
    "        FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER') AND (rolsuper OR"
    "          rolname IN ('pg_execute_server_program', 'pg_write_server_files'))),"
    "  (SELECT extract(epoch FROM backend_start) FROM pg_stat_get_activity(pg_backend_pid())),"
    "  current_setting('default_transaction_isolation')";

/* NULL also if there is no connection. */
static PGresult *take_survey(const struct source *source, PGconn *connection, struct error *error)
{
    int milliseconds = postgres_source_of(source)->connect_timeout_ms;
    return connection ? ask(source, connection, survey_query, milliseconds, error) : nullptr;
}

static bool check_privilege(const struct source *source, PGconn *connection, const PGresult *survey,
                            struct error *error)
{
    if (PQgetisnull(survey, 0, SURVEY_PRIVILEGE) ||
        postgres_source_of(source)->allow_privileged_role)
        return true;
    error_set(error, SQLSTATE_NOT_PERMITTED, "cannot use source \"%s\": its login \"%s\" %s",
              source->name, PQuser(connection), PQgetvalue(survey, 0, SURVEY_PRIVILEGE));
    return error_hint(error,
                      "Use a role that can only read: CREATE ROLE agent_reader LOGIN PASSWORD "
                      "'...'; GRANT USAGE ON SCHEMA public TO agent_reader; GRANT SELECT ON "
                      "ALL TABLES IN SCHEMA public TO agent_reader; or set "
                      "allow_privileged_role.");
}

static bool copy_parameters(struct postgres_link *link, const PGresult *survey)
{
    static const char *const names[] = {
        "DateStyle",         "IntervalStyle",         "TimeZone",       "in_hot_standby",
        "integer_datetimes", "server_encoding",       "server_version", "search_path",
        "scram_iterations",  "session_authorization", "is_superuser",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = PQparameterStatus(link->connection, names[i]);
        if (value && !pairs_set(&link->link.parameters, slice_of(names[i]), slice_of(value)))
            return false;
    }
    return pairs_set(&link->link.parameters, SLICE("default_transaction_isolation"),
                     slice_of(PQgetvalue(survey, 0, SURVEY_ISOLATION)));
}

static bool take_over(struct postgres_link *link, const PGresult *survey, struct error *error)
{
    link->stream.fd = PQsocket(link->connection);
    link->stream.tls =
        PQsslInUse(link->connection) ? PQsslStruct(link->connection, "OpenSSL") : nullptr;
    link->status = 'I';
    link->started_at = strdup(PQgetvalue(survey, 0, SURVEY_STARTED_AT));

    if (PQtransactionStatus(link->connection) != PQTRANS_IDLE)
        return libpq_error(link->link.source, link->connection, error);
    if (PQsslInUse(link->connection) && !link->stream.tls)
        return error_set(error, SQLSTATE_CANNOT_CONNECT, "libpq was not built with OpenSSL");
    /* libpq's own BIO reports a failed write as a success. */
    bool rewired = !link->stream.tls || SSL_set_fd(link->stream.tls, link->stream.fd);
    return (rewired && link->started_at && copy_parameters(link, survey)) || error_no_memory(error);
}

struct link *postgres_connect(struct source *source, struct error *error)
{
    struct postgres_link *link = calloc(1, sizeof *link);

    if (!link) {
        error_no_memory(error);
        return nullptr;
    }
    link->link.source = source;
    link->connection = log_in(source, nullptr, error);

    PGresult *survey = take_survey(source, link->connection, error);
    bool ready = survey && check_privilege(source, link->connection, survey, error) &&
                 take_over(link, survey, error);
    PQclear(survey);
    if (ready)
        return &link->link;
    postgres_close(&link->link);
    return nullptr;
}

static void *deliver_cancel(void *cancel)
{
    char problem[256];

    /* If this fails, the statement does not stop, and its backend is terminated next. */
    (void)PQcancel(cancel, problem, sizeof problem);
    PQfreeCancel(cancel);
    return nullptr;
}

/* PQcancel() waits while the server is frozen, so it has a thread that can be left behind. */
bool postgres_cancel(struct postgres_link *link)
{
    PGcancel *cancel = PQgetCancel(link->connection);
    pthread_t thread;

    if (!cancel || !thread_start(&thread, 0, deliver_cancel, cancel)) {
        PQfreeCancel(cancel);
        return true;
    }
    if (thread_join(thread, postgres_source_of(link->link.source)->connect_timeout_ms))
        return true;
    pthread_detach(thread);
    return false;
}

/* Closing the socket does not stop a backend that is busy. */
static void terminate(const struct postgres_link *link)
{
    static const char sql[] = "SELECT pg_catalog.pg_terminate_backend(pid) "
                              "FROM pg_catalog.pg_stat_get_activity($1) "
                              "WHERE extract(epoch FROM backend_start)::text = $2";
    char process[16];
    struct error error;
    PGconn *other = log_in(link->link.source, link->connection, &error);

    if (!other) {
        conceal_settings(link->link.source, &error);
        log_line(LOG_LEVEL_WARNING, "could not terminate a statement that ignored its cancel: %s",
                 error.message);
        return;
    }
    (void)snprintf(process, sizeof process, "%d", PQbackendPID(link->connection));
    const char *const values[] = {process, link->started_at};
    if (PQsendQueryParams(other, sql, COUNT_OF(values), nullptr, values, nullptr, nullptr, 0))
        PQclear(await_result(other, postgres_source_of(link->link.source)->connect_timeout_ms));
    PQfinish(other);
}

void postgres_close(struct link *base)
{
    struct postgres_link *link = postgres_link_of(base);

    if (link->runaway)
        terminate(link);
    stream_clear(&link->stream);
    PQfinish(link->connection);
    plans_forget(link);
    functions_forget(link);
    buffer_clear(&link->steps);
    buffer_clear(&link->scratch);
    pairs_clear(&base->parameters);
    free(link->started_at);
    free(link);
}

static const char rights_query[] =
    "WITH own AS (SELECT c.oid, c.relkind FROM pg_class c JOIN pg_namespace n"
    "  ON n.oid = c.relnamespace WHERE nspname !~ '^pg_|^information_schema$'),"
    "rights(kind, name) AS ("
    "  SELECT 'write to tables', oid::regclass::text FROM own WHERE CASE WHEN relkind IN"
    "    ('r', 'p', 'v', 'f') THEN has_table_privilege(oid, 'DELETE, TRUNCATE')"
    "    OR has_any_column_privilege(oid, 'INSERT, UPDATE') END"
    "  UNION ALL SELECT 'advance sequences', oid::regclass::text FROM own"
    "    WHERE CASE WHEN relkind = 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE') END"
    "  UNION ALL SELECT 'create objects in schemas', quote_ident(nspname) FROM pg_namespace"
    "    WHERE nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(oid, 'CREATE')"
    "  UNION ALL SELECT 'run functions with their owner''s rights', oid::regproc::text"
    "    FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE'))"
    "SELECT format('the login could %s (%s): %s%s', kind, count(*),"
    "    array_to_string((array_agg(name ORDER BY name))[1:10], ', '),"
    "    CASE WHEN count(*) > 10 THEN ', ...' END) FROM rights GROUP BY kind "
    "UNION ALL SELECT 'the login can write to no table' "
    "  WHERE NOT EXISTS (SELECT FROM rights WHERE kind = 'write to tables') ORDER BY 1 DESC";

static bool report_rights(const struct source *source, PGconn *connection, struct buffer *report,
                          struct error *error)
{
    PGresult *rights = ask(source, connection, rights_query, RIGHTS_MS, error);

    for (int row = 0; rights && row < PQntuples(rights); row++)
        buffer_printf(report, "%s\n", PQgetvalue(rights, row, 0));
    PQclear(rights);
    return rights != nullptr;
}

bool postgres_inspect(struct source *source, struct buffer *report, struct error *error)
{
    PGconn *connection = log_in(source, nullptr, error);
    PGresult *survey = take_survey(source, connection, error);

    if (survey && !PQgetisnull(survey, 0, SURVEY_PRIVILEGE))
        buffer_printf(report, "the login %s\n", PQgetvalue(survey, 0, SURVEY_PRIVILEGE));
    bool sound = survey && report_rights(source, connection, report, error) &&
                 check_privilege(source, connection, survey, error);
    PQclear(survey);
    PQfinish(connection);
    return sound;
}
