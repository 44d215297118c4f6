#include "adapters/mysql/connection.h"

#include <sys/socket.h>

enum {
    /* For this long a table's columns are taken to have the types that they had. */
    PLAN_MICROSECONDS = 1000 * 1000,
};

static const enum enum_field_types bind_types[] = {
    [NATIVE_NULL] = MYSQL_TYPE_NULL,   [NATIVE_INTEGER] = MYSQL_TYPE_LONGLONG,
    [NATIVE_REAL] = MYSQL_TYPE_DOUBLE, [NATIVE_DECIMAL] = MYSQL_TYPE_NEWDECIMAL,
    [NATIVE_TEXT] = MYSQL_TYPE_STRING, [NATIVE_BYTES] = MYSQL_TYPE_BLOB,
};

static MYSQL_STMT *prepare(struct mysql_link *link, struct slice text, struct error *error)
{
    MYSQL_STMT *statement = mysql_stmt_init(link->server);

    if (statement && mysql_stmt_prepare(statement, text.data, text.size) == 0)
        return statement;
    errors_translate(link->server, statement, error);
    if (statement)
        mysql_stmt_close(statement);
    return nullptr;
}

/* Preparing a query gives its columns, and runs nothing. */
void mysql_link_read_table(struct catalog *catalog, struct slice table, struct buffer *columns)
{
    struct mysql_link *link = CONTAINER_OF(catalog, struct mysql_link, plans.catalog);
    struct buffer text = {};
    struct error unused; /* the statement itself will meet the same error */

    buffer_printf(&text, "SELECT * FROM %.*s", SLICE_ARGS(table));
    MYSQL_STMT *all = text.failed ? nullptr : prepare(link, buffer_slice(&text), &unused);
    buffer_clear(&text);
    if (!all)
        return;
    for (size_t i = 0; i < mysql_stmt_field_count(all); i++)
        catalog_put_column(columns, slice_of(all->fields[i].name),
                           column_shape_of(&all->fields[i]));
    mysql_stmt_close(all);
}

/* The server knows every type, unless there are parameters or casts. */
static const struct plan *find_plan(struct mysql_link *link, struct chore *chore,
                                    struct error *error)
{
    static const struct plan none;
    int64_t now = clock_monotonic();

    if (!chore->parameter_count && !memmem(chore->text.data, chore->text.size, "::", 2))
        return &none;
    if (now - link->plans_since > PLAN_MICROSECONDS) {
        plans_clear(&link->plans);
        link->plans_since = now;
    }
    return plans_get(&link->plans, chore, error);
}

static MYSQL_BIND bind_of(struct parameter *parameter)
{
    MYSQL_BIND bind = {
        .buffer_type = bind_types[parameter->value.kind],
        .buffer = (void *)parameter->bytes.data,
        .buffer_length = parameter->bytes.size,
    };

    if (parameter->value.kind == NATIVE_INTEGER)
        bind.buffer = &parameter->value.integer;
    if (parameter->value.kind == NATIVE_REAL)
        bind.buffer = &parameter->value.real;
    return bind;
}

static bool execute(struct mysql_link *link, MYSQL_STMT *statement, struct error *error)
{
    struct chore *chore = &link->threaded.chore;
    size_t count = chore->placeholder_count;
    MYSQL_BIND *binds = (void *)buffer_reserve(&link->parameter_binds, count * sizeof *binds);

    if (!binds)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        binds[i] = bind_of(&chore->parameters[chore->placeholders[i] - 1]);
    return ((!count || !mysql_stmt_bind_param(statement, binds)) &&
            mysql_stmt_execute(statement) == 0) ||
           errors_translate(link->server, statement, error);
}

static bool take_shapes(struct chore *chore, MYSQL_STMT *statement, const struct plan *plan,
                        struct error *error)
{
    if (!chore_set_width(chore, mysql_stmt_field_count(statement), error))
        return false;
    for (size_t i = 0; i < chore->width; i++) {
        struct shape inferred = plan_shape(&plan->shapes, i, chore->width);
        bool better = inferred.steered && !inferred.guess;
        chore->cells[i].shape = better ? inferred : column_shape_of(&statement->fields[i]);
    }
    return true;
}

static bool is_query(const struct chore *chore)
{
    struct scanner scanner = scanner_on(DIALECT_MYSQL, chore->native);
    return !lexeme_among(&scanner.current, "SHOW DESCRIBE DESC EXPLAIN ANALYZE");
}

/* A second opinion on the scanner's: a query without columns stores its result somewhere. */
static bool check_prepared(const struct chore *chore, MYSQL_STMT *statement, struct error *error)
{
    if (mysql_stmt_param_count(statement) == chore->placeholder_count &&
        (mysql_stmt_field_count(statement) > 0 || !is_query(chore)))
        return true;
    error_set(error, SQLSTATE_READ_ONLY, "cannot execute this statement on a read-only source");
    return error_hint(error, "Only read the data, with a SELECT that returns its rows.");
}

/*
 * A query is described as prepared, so that a Describe and every Execute agree. SHOW and EXPLAIN
 * have no dependable columns until they have run.
 */
static bool start(struct mysql_link *link, MYSQL_STMT *statement, const struct plan *plan,
                  struct error *error)
{
    struct chore *chore = &link->threaded.chore;

    if (!is_query(chore))
        return execute(link, statement, error) && take_shapes(chore, statement, plan, error);
    if (!take_shapes(chore, statement, plan, error) ||
        (chore->goal == REQUEST_EXECUTE && !execute(link, statement, error)))
        return false;
    return mysql_stmt_field_count(statement) == chore->width ||
           error_set(error, SQLSTATE_WRONG_STATE, "a table changed while the statement started");
}

/* Rows past the limit are read too, because the warnings come after them. */
static bool put_rows(struct mysql_link *link, MYSQL_STMT *statement, struct error *error)
{
    struct chore *chore = &link->threaded.chore;

    if (!columns_bind(link, statement, error))
        return false;
    for (int status; (status = mysql_stmt_fetch(statement)) != MYSQL_NO_DATA;) {
        if (status != 0 && status != MYSQL_DATA_TRUNCATED)
            return errors_translate(link->server, statement, error);
        if (chore_wants_row(chore) &&
            !(columns_read(link, statement, error) && chore_put_row(chore, error)))
            return false;
    }
    return errors_check_warnings(link->server, errors_count_after_rows(link->server), error);
}

static bool answer(struct mysql_link *link, MYSQL_STMT *statement, const struct plan *plan,
                   struct error *error)
{
    struct chore *chore = &link->threaded.chore;
    /* Oracle's MySQL converts some literals while it prepares, and warns only then. */
    unsigned warnings = (unsigned)mysql_stmt_warning_count(statement);

    if (!check_prepared(chore, statement, error) ||
        !errors_check_warnings(link->server, warnings, error) ||
        !chore_read_parameters(chore, error) || !start(link, statement, plan, error))
        return false;
    for (size_t i = 0; i < chore->width; i++)
        chore->columns[i].name = slice_of(statement->fields[i].name);
    chore_describe(chore);
    return chore->goal != REQUEST_EXECUTE || chore->width == 0 || put_rows(link, statement, error);
}

static bool run_statement(struct mysql_link *link, struct chore *chore, struct error *error)
{
    const struct plan *plan = find_plan(link, chore, error);
    MYSQL_STMT *statement = plan ? prepare(link, chore->native, error) : nullptr;

    if (!statement)
        return false;
    bool answered = answer(link, statement, plan, error);
    /* Closing reads any rows that are left, and until then the link must not seem ready. */
    if (answered && link->server->status == MYSQL_STATUS_READY)
        link->spent = statement;
    else
        mysql_stmt_close(statement);
    return answered;
}

bool mysql_link_run(struct threaded_link *threaded, struct chore *chore, struct error *error)
{
    struct mysql_link *link = CONTAINER_OF(threaded, struct mysql_link, threaded);

    if (!link->confined) {
        threaded->dead = true;
        return error_set(error, SQLSTATE_CONNECTION_FAILURE, "lost the connection to the source");
    }
    link->confined = false;
    if (run_statement(link, chore, error))
        return true;
    /* Without memory the library stops in mid-reply, and would take the rest for the next. */
    if (strcmp(error->sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0 || mysql_ping(link->server) != 0) {
        threaded->dead = true;
        shutdown(link->socket, SHUT_RDWR);
    }
    return false;
}

void mysql_link_rest(struct threaded_link *threaded)
{
    struct mysql_link *link = CONTAINER_OF(threaded, struct mysql_link, threaded);

    /* If this fails, the next request finds the link unconfined, and goes to another. */
    mysql_link_renew(link);
    plans_trim(&link->plans);
    chore_recycle(&link->parameter_binds);
    chore_recycle(&link->result_binds);
}
