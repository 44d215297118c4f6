/*
 * Autocommit has no transaction to open read-only, and wrapping it in one would time something
 * else. SET would outlive us on a pooler's shared connection, and spoil it for its other clients.
 * So the session is made read-only at login where the server allows that, and where it does not
 * (PgBouncer), the query may call no volatile function. None of this costs a timed check anything.
 */
#include "proxy/bench/vetting.h"

#include "policy/guard/guard.h"
#include "proxy/bench/scoreboard.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_REHEARSALS = 8,
};

/*
 * A volatile function that $1 calls. If $2, the transaction will be read-only, which confines those
 * in trusted languages. It errs towards finding one.
 */
static const char volatile_query[] =
    "SELECT proname FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang "
    "WHERE provolatile = 'v' AND 2281 <> ALL (proargtypes)"
    "  AND NOT ($2::bool AND lanpltrusted AND pronamespace <> 11)"
    "  AND NOT (pronamespace = 11 AND proname IN"
    "    ('clock_timestamp', 'gen_random_uuid', 'pg_sleep', 'random', 'timeofday'))"
    "  AND (strpos($1, proname || '(') > 0 OR strpos($1, quote_ident(proname) || '(') > 0) "
    "ORDER BY length(proname) DESC LIMIT 1";

static bool is_groundwire(const PGconn *connection)
{
    return PQparameterStatus(connection, "ground.conditions") != nullptr;
}

static bool check_script(const struct script *script, const struct workload *workload,
                         struct error *error)
{
    const struct statement *statement = script->statements;
    if (statement->kind == STATEMENT_REFUSED) {
        *error = *statement->refusal;
        return false;
    }
    if (script->count > 1 || statement->change_count ||
        (statement->kind != STATEMENT_QUERY && statement->kind != STATEMENT_CALL)) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "cannot time anything but one query");
        return error_hint(error, "Give a single SELECT that changes no setting.");
    }
    if (statement->parameter_count == workload->parameter_count)
        return true;
    error_set(error, SQLSTATE_BAD_PARAMETER, "the query takes %zu parameter%s, but has %zu",
              statement->parameter_count, statement->parameter_count == 1 ? "" : "s",
              workload->parameter_count);
    return error_hint(error, "Give --param once for each of $1, $2 and so on, and keep the shell "
                             "from expanding them.");
}

/* Appends each function that the text names, in the way that a plan shows a call. */
static bool judge_query(PGconn *connection, const struct workload *workload, struct buffer *calls,
                        struct error *error)
{
    struct guard_options options = {DIALECT_POSTGRES, PQserverVersion(connection) / 10000};
    struct script *script = guard_judge(slice_of(workload->query), &options);
    if (!script)
        return error_no_memory(error);
    /* Groundwire judges for itself, and its Source may speak another dialect. */
    bool ok =
        (script->malformed && is_groundwire(connection)) || check_script(script, workload, error);
    for (size_t i = 0; i < script->statements->function_count; i++)
        buffer_printf(calls, "%s(\n", script->statements->functions[i].name);
    script_free(script);
    return ok;
}

/* The plan also shows the calls that views, operators and row-level policies hide. */
static bool add_plan(PGconn *connection, const char *query, const struct bench_values *values,
                     struct buffer *calls, struct error *error)
{
    char *sql = nullptr;
    if (asprintf(&sql, "EXPLAIN (VERBOSE, COSTS OFF) %s", query) < 0)
        return error_no_memory(error);
    PGresult *plan = bench_query(connection, sql, values, error);
    bool ok = plan != nullptr;
    for (int row = 0; row < PQntuples(plan); row++)
        buffer_printf(calls, "%s\n", PQgetvalue(plan, row, 0));
    PQclear(plan);
    free(sql);
    return ok;
}

static bool check_calls(PGconn *connection, struct buffer *calls, bool read_only,
                        struct error *error)
{
    buffer_put_u8(calls, '\0');
    if (calls->failed)
        return error_no_memory(error);
    struct bench_values values = {{calls->data, read_only ? "true" : "false"}, .count = 2};
    PGresult *found = bench_query(connection, volatile_query, &values, error);
    bool ok = found && PQntuples(found) == 0;
    if (found && !ok) {
        error_set(error, SQLSTATE_READ_ONLY, "cannot time %s(), which may have effects",
                  PQgetvalue(found, 0, 0));
        if (!read_only)
            error_hint(error, "This server cannot be asked for a read-only session. If the "
                              "function only reads, leave out --autocommit.");
    }
    PQclear(found);
    return ok;
}

/* One draw of the parameters may miss by chance. */
static bool look_for_rows(PGconn *connection, const struct workload *workload, bool *found,
                          struct error *error)
{
    uint64_t seed = 0;
    for (int left = workload->parameter_count ? MOST_REHEARSALS : 1; left && !*found; left--) {
        struct bench_values values;
        bench_draw(&values, workload, &seed);
        PGresult *result = bench_query(connection, workload->query, &values, error);
        if (!result)
            return false;
        *found = PQntuples(result) > 0;
        PQclear(result);
    }
    return true;
}

static bool rehearse(PGconn *connection, const struct workload *workload, struct buffer *calls,
                     bool read_only, bool *found_rows, struct error *error)
{
    struct bench_values values;
    uint64_t seed = 0;
    bench_draw(&values, workload, &seed);
    bool ok = bench_execute(connection, "BEGIN READ ONLY", nullptr, error);
    if (ok && !is_groundwire(connection))
        ok = add_plan(connection, workload->query, &values, calls, error) &&
             check_calls(connection, calls, read_only, error);
    ok = ok && look_for_rows(connection, workload, found_rows, error);
    return bench_roll_back(connection, ok, error);
}

/* A pooler may refuse the option, or drop it without a word. */
static bool logs_in_read_only(const struct bench_target *target)
{
    struct error ignored;
    PGconn *connection = bench_connect(target, &ignored);
    PGresult *shown = connection
                          ? bench_query(connection, "SHOW transaction_read_only", nullptr, &ignored)
                          : nullptr;
    bool read_only = PQntuples(shown) == 1 && slice_is(slice_of(PQgetvalue(shown, 0, 0)), "on");
    PQclear(shown);
    PQfinish(connection);
    return read_only;
}

static bool try_read_only_login(struct bench_target *target, const PGconn *connection)
{
    const char *own = PQoptions(connection);
    struct buffer options = {};
    buffer_printf(&options, "%s -c default_transaction_read_only=on", own ? own : "");
    target->options = buffer_take_string(&options);
    if (target->options && logs_in_read_only(target))
        return true;
    free(target->options);
    target->options = nullptr;
    return false;
}

/* For a query that failed with no $1 in it. */
static void hint_at_placeholders(const struct workload *workload, struct error *error)
{
    const char *query = workload->query;
    if (strstr(query, "$1") ||
        (!workload->parameter_count && strcmp(error->sqlstate, SQLSTATE_SYNTAX) != 0))
        return;
    if (strstr(query, "%s") || strstr(query, "%(") || strchr(query, '?'))
        error_hint(error, "Write parameters as $1, $2 and so on, not as %%s or ?, and give --param "
                          "once for each.");
    else
        error_hint(error, "The query has no $1. If you wrote one, the shell took it: put the query "
                          "in single quotes.");
}

bool bench_vet(struct bench_target *target, const struct workload *workload, char *label,
               struct error *error)
{
    PGconn *connection = bench_connect(target, error);
    if (!connection)
        return false;
    if (!*label)
        (void)snprintf(label, SCORE_LABEL_BYTES + 1, "%s:%s", PQhost(connection),
                       PQport(connection));
    bool read_only = !workload->autocommit || is_groundwire(connection) ||
                     try_read_only_login(target, connection);
    struct buffer calls = {};
    bool ok = judge_query(connection, workload, &calls, error) &&
              rehearse(connection, workload, &calls, read_only, &target->found_rows, error);
    if (!ok)
        hint_at_placeholders(workload, error);
    buffer_clear(&calls);
    PQfinish(connection);
    return ok;
}
