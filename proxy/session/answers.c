/* The replies that the proxy makes itself: to control statements, SHOW, and drivers' probes. */
#include "protocol/values/codec.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"

enum {
    MOST_COLUMNS = 8
};

/* At most one row. */
struct answer {
    uint32_t types[MOST_COLUMNS]; /* 0 for text */
    const char *values[MOST_COLUMNS];
    bool empty;
    uint32_t parameter_type; /* where the client declares none; 0 for text */
    const char *column;      /* of a SHOW; a call's are in the statement */
    char room[SETTING_VALUE_BYTES * 2];
    struct buffer argument;
};

static const char *show_mode(struct session *session, const struct setting *setting)
{
    struct transaction_modes modes = transaction_modes(session);

    if (strstr(setting->name, "isolation"))
        return isolation_names[modes.isolation];
    return modes.deferrable == STATED_ON ? "on" : "off";
}

static bool show(struct session *session, const char *name, struct answer *answer,
                 struct error *error)
{
    const struct setting *setting = setting_find(name);

    answer->values[0] = settings_get(session->current, name);
    if (setting && setting->scope == SCOPE_TRANSACTION) {
        answer->values[0] = show_mode(session, setting);
    } else if (!answer->values[0] && strcasecmp(name, "statement_timeout") == 0 &&
               session->caller.source) {
        setting_print_duration(session->caller.source->timeout_ms, answer->room);
        answer->values[0] = answer->room;
    } else if (!answer->values[0] && strcasecmp(name, "server_version_num") == 0) {
        (void)snprintf(answer->room, sizeof answer->room, "%d0000", session->server_version);
        answer->values[0] = answer->room;
    } else if (!answer->values[0]) {
        answer->values[0] = greeting_parameter(session, name);
    }
    return answer->values[0] || error_set(error, SQLSTATE_UNDEFINED_OBJECT,
                                          "unrecognized configuration parameter \"%s\"", name);
}

static uint32_t undeclared_type(const struct answer *answer)
{
    return answer->parameter_type ? answer->parameter_type : TYPE_TEXT;
}

/* Sets `text` to a call's argument, or to NULL. It is valid until the next argument is read. */
static bool read_argument(const struct request *request, size_t index, struct answer *answer,
                          const char **text, struct error *error)
{
    const struct argument *argument = &request->statement->call.arguments[index];
    bool is_null;

    *text = argument->literal;
    if (!argument->parameter)
        return true;
    size_t at = argument->parameter - 1;
    uint32_t declared = bind_declared_type(request->types, at);
    uint32_t type = declared ? declared : undeclared_type(answer);
    struct cursor values = bind_values_from(&request->bind, at);
    buffer_reset(&answer->argument);
    if (!codec_read_parameter(&answer->argument, &request->bind, &values, at, type, &is_null,
                              error))
        return false;
    buffer_put_u8(&answer->argument, 0);
    *text = is_null ? nullptr : buffer_slice(&answer->argument).data;
    return !answer->argument.failed || error_no_memory(error);
}

static bool version(struct exchange *exchange, struct answer *answer, struct error *)
{
    (void)snprintf(answer->room, sizeof answer->room, "PostgreSQL %s (Groundwire %s)",
                   greeting_parameter(exchange->session, "server_version"), GROUNDWIRE_VERSION);
    answer->values[0] = answer->room;
    return true;
}

static bool current_database(struct exchange *exchange, struct answer *answer, struct error *)
{
    const struct source *source = exchange->session->caller.source;

    answer->values[0] = source ? source->name : "groundwire";
    return true;
}

static bool current_user(struct exchange *exchange, struct answer *answer, struct error *)
{
    answer->values[0] = exchange->session->caller.user->name;
    return true;
}

static bool current_setting(struct exchange *exchange, struct answer *answer, struct error *error)
{
    const char *name;

    return read_argument(&exchange->request, 0, answer, &name, error) &&
           (!name || show(exchange->session, name, answer, error));
}

static bool set_config(struct exchange *exchange, struct answer *answer, struct error *error)
{
    struct setting_change change = exchange->statement->changes[0];

    return read_argument(&exchange->request, 1, answer, &change.value, error) &&
           transaction_change(exchange->session, change, error) &&
           show(exchange->session, change.name, answer, error);
}

static bool echo(struct exchange *exchange, struct answer *answer, struct error *error)
{
    return read_argument(&exchange->request, 0, answer, &answer->values[0], error);
}

static const struct {
    struct answer answer;
    bool (*compute)(struct exchange *exchange, struct answer *answer, struct error *error);
} builtins[BUILTIN_COUNT] = {
    [BUILTIN_ADVISORY_UNLOCK_ALL] = {{{TYPE_VOID}, {""}}},
    [BUILTIN_VERSION] = {{{TYPE_TEXT}}, version},
    [BUILTIN_CURRENT_SCHEMA] = {{{TYPE_NAME}, {"public"}}},
    [BUILTIN_CURRENT_DATABASE] = {{{TYPE_NAME}}, current_database},
    [BUILTIN_CURRENT_USER] = {{{TYPE_NAME}}, current_user},
    [BUILTIN_CURRENT_SETTING] = {{{TYPE_TEXT}}, current_setting},
    [BUILTIN_SET_CONFIG] = {{{TYPE_TEXT}}, set_config},
    [BUILTIN_CONSTANT] = {{{TYPE_INT4}}, echo},
    [BUILTIN_TYPE_SEARCH] = {{.empty = true}},
    /* Such a Source has only base types that are not arrays. */
    [BUILTIN_TYPE_KIND] =
        {{{TYPE_OID, TYPE_OID, TYPE_CHAR}, {nullptr, "0", "b"}, .parameter_type = TYPE_OID}, echo},
};

static bool compute(struct exchange *exchange, struct answer *answer, struct error *error)
{
    const struct statement *statement = exchange->statement;

    if (statement->kind == STATEMENT_SHOW) {
        const struct setting *setting = setting_find(statement->name);
        answer->column = setting && !strchr(setting->name, '*') ? setting->name : statement->name;
        return show(exchange->session, statement->name, answer, error);
    }
    *answer = builtins[statement->call.function].answer;
    return !builtins[statement->call.function].compute ||
           exchange->request.goal != REQUEST_EXECUTE ||
           builtins[statement->call.function].compute(exchange, answer, error);
}

static bool put_result(struct exchange *exchange, const struct answer *answer, struct error *error)
{
    const struct request *request = &exchange->request;
    const struct builtin_call *call = &exchange->statement->call;
    const char *const *names = answer->column ? &answer->column : call->columns;
    size_t count = answer->column ? 1 : call->column_count;
    struct column columns[MOST_COLUMNS];
    struct slice values[MOST_COLUMNS];

    if (count > MOST_COLUMNS)
        return error_set(error, SQLSTATE_UNSUPPORTED, "this source has no catalog to query");
    for (size_t i = 0; i < count; i++) {
        columns[i] =
            (struct column){slice_of(names[i]), answer->types[i] ? answer->types[i] : TYPE_TEXT,
                            bind_is_binary(request->bind.result_formats, i)};
        values[i] = slice_of(answer->values[i]);
    }
    result_put_columns(&exchange->answer, columns, count);
    if (request->goal != REQUEST_EXECUTE)
        return true;
    if (!answer->empty && !codec_put_row(&exchange->answer, columns, values, count, error))
        return false;
    if (exchange->statement->kind == STATEMENT_SHOW)
        message_put_string(&exchange->answer, BACKEND_COMMAND_COMPLETE, SLICE("SHOW"));
    else
        result_put_count(&exchange->answer, !answer->empty);
    return true;
}

static void put_command(struct exchange *exchange)
{
    const struct statement *statement = exchange->statement;
    bool undone = statement->kind == STATEMENT_COMMIT &&
                  exchange->session->transaction.state == TRANSACTION_FAILED;

    message_put_empty(&exchange->answer, BACKEND_NO_DATA);
    if (exchange->request.goal == REQUEST_EXECUTE)
        message_put_string(&exchange->answer, BACKEND_COMMAND_COMPLETE,
                           slice_of(undone ? "ROLLBACK" : statement->tag));
}

bool answers_write(struct exchange *exchange, struct error *error)
{
    struct answer answer = {};
    bool written = exchange->route == ROUTE_PROXY || compute(exchange, &answer, error);

    if (exchange->request.goal == REQUEST_DESCRIBE)
        result_put_parameters(&exchange->answer, exchange->request.types,
                              exchange->statement->parameter_count, undeclared_type(&answer));
    if (exchange->route == ROUTE_PROXY)
        put_command(exchange);
    else
        written = written && put_result(exchange, &answer, error);
    buffer_clear(&answer.argument);
    return written && (!exchange->answer.failed || error_no_memory(error));
}
