/* The end of a login: the startup settings, and the parameters that a client is told. */
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"

#include <stdlib.h>

/* Reported besides the settings. A row with no value is left out unless the server has one. */
static const struct {
    const char *name;
    const char *fallback;
} facts[] = {
    {"server_version", "15.0"},    {"server_encoding", "UTF8"}, {"integer_datetimes", "on"},
    {"in_hot_standby", "off"},     {"is_superuser", "off"},     {"session_authorization", nullptr},
    {"scram_iterations", nullptr},
};

static const struct pairs *server_parameters(struct session *session)
{
    struct pool *pool =
        session_is_mirrored(session) ? pool_of(session->worker, session_source(session)) : nullptr;
    return pool ? pool_parameters(pool) : nullptr;
}

static const char *server_parameter(struct session *session, const char *name)
{
    const struct pairs *parameters = server_parameters(session);
    return parameters ? pairs_get(parameters, slice_of(name)) : nullptr;
}

const char *greeting_parameter(struct session *session, const char *name)
{
    const char *value = server_parameter(session, name);

    if (value)
        return value;
    if (strcmp(name, "session_authorization") == 0)
        return session->caller.user->name;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (strcmp(name, facts[i].name) == 0)
            return facts[i].fallback;
    const struct setting *setting = setting_find(name);
    return setting ? setting->fallback : nullptr;
}

static void report(struct session *session, const char *name, const char *value)
{
    if (value)
        message_put_parameter(session_output(session), slice_of(name), slice_of(value));
}

static const char *value_in(struct session *session, const struct settings *settings,
                            const struct setting *setting)
{
    const char *value = settings_get(settings, setting->name);

    if (!value)
        value = server_parameter(session, setting->name);
    return value ? value : setting->fallback;
}

static void report_settings(struct session *session, bool all)
{
    for (const struct setting *row = setting_table; row->name; row++) {
        /* Newer servers report search_path too. */
        bool servers =
            row->scope == SCOPE_SOURCE && row->fallback && server_parameter(session, row->name);
        if (!row->reported && !servers)
            continue;
        const char *value = value_in(session, session->current, row);
        if (all || strcmp(value, value_in(session, session->reported, row)) != 0)
            report(session, row->name, value);
    }
    settings_assign(&session->reported, session->current);
}

void greeting_report_changes(struct session *session)
{
    if (session->current != session->reported)
        report_settings(session, false);
}

static void greet(struct session *session)
{
    const struct match *match = session->caller.match;
    char count[24];

    session->server_version =
        (int)strtol(greeting_parameter(session, "server_version"), nullptr, 10);
    session->server_isolation =
        setting_isolation(greeting_parameter(session, "default_transaction_isolation"));
    settings_assign(&session->initial, session->current);
    report_settings(session, true);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        report(session, facts[i].name, greeting_parameter(session, facts[i].name));
    (void)snprintf(count, sizeof count, "%zu", match ? match_size(match) : 0);
    report(session, "ground.conditions", count);

    struct buffer *out = session_output(session);
    size_t mark = message_begin(out, BACKEND_KEY_DATA);
    buffer_put_u32(out, session->process);
    buffer_put_u32(out, session->secret);
    message_end(out, mark);
    session_ready(session);
    session_advance(session);
}

/* Keeps each value as the server spells it. */
static void on_reply(struct request *request, struct message message)
{
    struct session *session = CONTAINER_OF(request, struct exchange, request)->session;
    struct cursor cursor = cursor_on(message.body);
    struct error error;

    if (message.type == BACKEND_ERROR) {
        message_read_error(message.body, &error);
        session_close(session, &error);
    } else if (message.type == BACKEND_PARAMETER_STATUS) {
        struct setting_change change = {.name = cursor_string(&cursor).data};
        change.value = cursor_string(&cursor).data;
        if (!transaction_change(session, change, &error))
            session_close(session, &error);
    }
}

static void on_done(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct session *session = exchange->session;

    exchange_drop(exchange);
    greet(session);
}

/* Has the server try the settings on an empty statement; or, with none, only waits for it. */
static bool ask_source(struct session *session, struct slice settings, struct error *error)
{
    static const struct statement nothing = {.kind = STATEMENT_EMPTY, .text = {"", 0}};
    struct pool *pool = pool_of(session->worker, session_source(session));
    struct exchange *exchange = pool ? exchange_take(session) : nullptr;

    if (!exchange)
        return error_no_memory(error);
    buffer_put(&exchange->settings, settings);
    for (struct cursor cursor = cursor_on(settings); cursor.rest.size; cursor_string(&cursor))
        buffer_put_string(&exchange->read_back, cursor_string(&cursor));
    if (exchange->settings.failed || exchange->read_back.failed)
        return error_no_memory(error);
    exchange->request = (struct request){
        .goal = REQUEST_EXECUTE,
        .user = session->caller.user->name,
        .statement = settings.size ? &nothing : nullptr,
        .bind = bind_nothing,
        .session.settings = buffer_slice(&exchange->settings),
        .session.read_back = buffer_slice(&exchange->read_back),
        .reply = on_reply,
        .done = on_done,
    };
    pool_submit(pool, &exchange->request);
    return true;
}

void greeting_start(struct session *session, const struct pairs *settings)
{
    struct error error;

    for (size_t i = 0; i < settings->count; i++) {
        struct setting_change change = {settings->items[i].name, settings->items[i].value};
        if (!transaction_change(session, change, &error)) {
            session_close(session, &error);
            return;
        }
    }
    const struct settings *set = session->current;
    struct slice untried = set ? (struct slice){set->text, set->source_size} : SLICE("");
    if (!session_is_mirrored(session) || (!untried.size && server_parameters(session)))
        greet(session);
    else if (!ask_source(session, untried, &error))
        session_close(session, &error);
}
