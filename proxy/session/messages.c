/*
 * One handler for each message that a client may send.
 *
 * Parse, Bind and Describe only note what they owe, so that with their Execute they make a single
 * request. A message that does not continue that sequence first has the Source check what is owed.
 */
#include "protocol/limits.h"
#include "protocol/result.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "proxy/session/prepared.h"
#include "proxy/session/statements.h"

struct input {
    struct cursor body;
    struct slice following;
};

/* Starts paying what is owed, if anything is. Returns true if the message must wait for that. */
static bool settle(struct session *session)
{
    if (session->owed & (OWED_BIND | OWED_COLUMNS))
        exchange_bind(session, session->owed_portal);
    else if (session->owed & OWED_PARSE)
        exchange_describe(session, session->owed_prepared);
    else
        return false;
    return true;
}

/* An error comes after the replies to earlier messages, or not at all if one of those fails. */
static bool refuse(struct session *session, const struct error *error)
{
    if (settle(session))
        return false;
    session_refuse(session, (struct slice){}, error);
    return true;
}

static bool check_format(const struct cursor *body, struct error *error)
{
    return cursor_finished(body) ||
           error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "invalid message format");
}

static struct prepared *need_prepared(const struct session *session, struct slice name,
                                      struct error *error)
{
    struct prepared *prepared = prepared_find(session, name);

    if (!prepared && name.size)
        error_set(error, SQLSTATE_NO_STATEMENT, "prepared statement \"%s\" does not exist",
                  name.data);
    else if (!prepared)
        error_set(error, SQLSTATE_NO_STATEMENT, "unnamed prepared statement does not exist");
    else if (prepared->by_sql)
        error_set(error, SQLSTATE_UNSUPPORTED,
                  "prepared statement \"%s\" was made by PREPARE, so only EXECUTE can run it",
                  name.data);
    return prepared && !prepared->by_sql ? prepared : nullptr;
}

static struct portal *need_portal(const struct session *session, struct slice name,
                                  struct error *error)
{
    struct portal *portal = portal_find(session, name);

    if (!portal)
        error_set(error, SQLSTATE_NO_PORTAL, "portal \"%s\" does not exist", name.data);
    return portal;
}

/* Whether a message about this portal continues what is owed. */
static bool continues(const struct session *session, const struct portal *portal)
{
    return !session->owed || (session->owed != OWED_PARSE && portal == session->owed_portal);
}

void messages_end_query(struct session *session)
{
    judged_release(session->query);
    session->query = nullptr;
    session->in_query = false;
    session_ready(session);
}

static bool check_no_parameters(const struct statement *statement, struct error *error)
{
    return statement->parameter_count == 0 ||
           error_set(error, SQLSTATE_NO_PARAMETER, "there is no parameter $%zu",
                     statement->parameter_count);
}

void messages_continue_query(struct session *session)
{
    const struct script *script = session->query->script;
    struct error error;

    if (session->query_next > 0) {
        portal_drop(session, portal_find(session, SLICE("")));
        transaction_trim(session);
    }
    if (script->statements[0].kind == STATEMENT_EMPTY)
        message_put_empty(session_output(session), BACKEND_EMPTY_QUERY);
    if (script->statements[0].kind == STATEMENT_EMPTY || session->query_next == script->count) {
        messages_end_query(session);
        return;
    }
    const struct statement *statement = &script->statements[session->query_next++];
    struct portal *portal = nullptr;
    if (statement_admit(session, statement, &error) && check_no_parameters(statement, &error))
        portal = portal_add(session, SLICE(""), session->query, statement, SLICE(""), &bind_nothing,
                            &error);
    if (!portal) {
        session_refuse(session, statement->text, &error);
        return;
    }
    session->owed = OWED_COLUMNS;
    session->owed_portal = portal;
    exchange_execute(session, portal, 0,
                     session->query_next == script->count &&
                         session->transaction.state == TRANSACTION_IMPLICIT);
}

static bool on_query(struct session *session, struct input *input)
{
    struct slice text = cursor_string(&input->body);
    struct error error;

    if (!check_format(&input->body, &error))
        return refuse(session, &error);
    prepared_drop(session, prepared_find(session, SLICE("")));

    struct judged *judged = judging_verdict(session, text);
    if (judged) {
        session->query = judged_retain(judged);
        session->query_next = 0;
    }
    return !session->judging;
}

static bool check_parse(const struct session *session, const struct script *script,
                        struct error *error)
{
    if (script->count > 1)
        return error_set(error, SQLSTATE_SYNTAX,
                         "cannot insert multiple commands into a prepared statement");
    return statement_admit(session, &script->statements[0], error);
}

static bool on_parse(struct session *session, struct input *input)
{
    struct slice name = cursor_string(&input->body);
    struct slice text = cursor_string(&input->body);
    struct slice types = cursor_bytes(&input->body, cursor_u16(&input->body) * sizeof(uint32_t));
    struct error error;

    if (!check_format(&input->body, &error))
        return refuse(session, &error);
    struct judged *judged = judging_verdict(session, text);
    struct prepared *prepared = nullptr;
    if (judged && check_parse(session, judged->script, &error))
        prepared = prepared_add(session, name, judged, judged->script->statements, types, &error);
    if (!prepared) {
        if (!name.size)
            prepared_drop(session, prepared_find(session, name));
        if (judged)
            session_refuse(session, text, &error);
        return !session->judging;
    }
    session->owed = OWED_PARSE;
    session->owed_prepared = prepared;
    /* Its types are fixed now, whichever connection runs it later. */
    if (name.size)
        settle(session);
    return true;
}

static bool check_bind(const struct session *session, const struct prepared *prepared,
                       const struct bind *bind, struct error *error)
{
    const struct statement *statement = prepared->statement;
    size_t needed = prepared_types(prepared).size / sizeof(uint32_t);

    if (!prepared->described && needed < statement->parameter_count)
        needed = statement->parameter_count;
    if (bind->count != needed)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message supplies %u parameters, but prepared statement \"%.*s\" "
                         "requires %zu",
                         bind->count, SLICE_ARGS(prepared_name(prepared)), needed);
    if (statement->kind == STATEMENT_EMPTY)
        return transaction_check_usable(session, error);
    return statement_admit(session, statement, error);
}

static bool on_bind(struct session *session, struct input *input)
{
    struct slice name = cursor_string(&input->body);
    struct slice statement_name = cursor_string(&input->body);
    struct error error;
    struct bind bind;

    if (!bind_decode(input->body.failed ? SLICE("") : input->body.rest, &bind, &error))
        return refuse(session, &error);
    struct prepared *prepared = need_prepared(session, statement_name, &error);
    if (!prepared || !check_bind(session, prepared, &bind, &error))
        return refuse(session, &error);
    if ((session->owed != OWED_PARSE || prepared != session->owed_prepared) && settle(session))
        return false;

    struct portal *portal = portal_add(session, name, prepared->judged, prepared->statement,
                                       prepared_types(prepared), &bind, &error);
    if (!portal)
        return refuse(session, &error);
    portal->signature = prepared->described ? results_signature(prepared_columns(prepared)) : 0;
    session->owed |= OWED_BIND;
    session->owed_portal = portal;
    return true;
}

/* In a failed transaction PostgreSQL describes only what returns no rows. */
static bool check_describable(const struct session *session, struct slice columns,
                              struct error *error)
{
    return slice_starts(columns, "n") || transaction_check_usable(session, error);
}

static bool describe_statement(struct session *session, struct slice name)
{
    struct error error;
    struct prepared *prepared = need_prepared(session, name, &error);

    if (!prepared)
        return refuse(session, &error);
    if (settle(session))
        return false;
    if (!prepared->described) {
        exchange_describe(session, prepared);
        return false;
    }
    if (!check_describable(session, prepared_columns(prepared), &error))
        return refuse(session, &error);

    result_put_parameters(session_output(session), prepared_types(prepared), 0, 0);
    buffer_put(session_output(session), prepared_columns(prepared));
    return true;
}

static bool describe_portal(struct session *session, struct slice name)
{
    struct error error;
    struct portal *portal = need_portal(session, name, &error);

    if (!portal)
        return refuse(session, &error);
    struct slice columns = buffer_slice(&portal->columns);
    if ((!continues(session, portal) || session->owed & OWED_COLUMNS || columns.size) &&
        settle(session))
        return false;
    if (!(session->owed & OWED_BIND) && !check_describable(session, columns, &error))
        return refuse(session, &error);
    if (columns.size) {
        buffer_put(session_output(session), columns);
    } else {
        session->owed |= OWED_COLUMNS;
        session->owed_portal = portal;
    }
    return true;
}

/* Reads the body of Describe or Close. */
static bool read_target(struct input *input, bool *is_portal, struct slice *name,
                        struct error *error)
{
    uint8_t kind = cursor_u8(&input->body);

    *name = cursor_string(&input->body);
    *is_portal = kind == 'P';
    if (!check_format(&input->body, error))
        return false;
    return kind == 'P' || kind == 'S' ||
           error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "invalid message subtype %d", kind);
}

static bool on_describe(struct session *session, struct input *input)
{
    struct error error;
    struct slice name;
    bool is_portal;

    if (!read_target(input, &is_portal, &name, &error))
        return refuse(session, &error);
    return is_portal ? describe_portal(session, name) : describe_statement(session, name);
}

static bool on_close(struct session *session, struct input *input)
{
    struct error error;
    struct slice name;
    bool is_portal;

    if (!read_target(input, &is_portal, &name, &error))
        return refuse(session, &error);
    if (is_portal)
        portal_drop(session, portal_find(session, name));
    else
        prepared_drop(session, prepared_find(session, name));
    transaction_trim(session);
    message_put_empty(session_output(session), BACKEND_CLOSE_COMPLETE);
    return true;
}

static bool on_execute(struct session *session, struct input *input)
{
    struct slice name = cursor_string(&input->body);
    int32_t limit = (int32_t)cursor_u32(&input->body);
    struct error error;

    if (!check_format(&input->body, &error))
        return refuse(session, &error);
    struct portal *portal = need_portal(session, name, &error);
    if (!portal || !statement_admit(session, portal->statement, &error))
        return refuse(session, &error);
    if (!continues(session, portal) && settle(session))
        return false;
    exchange_execute(session, portal, limit > 0 ? (uint32_t)limit : 0,
                     slice_starts(input->following, "S") &&
                         session->transaction.state == TRANSACTION_IMPLICIT);
    return true;
}

static bool on_sync(struct session *session, struct input *)
{
    session_ready(session);
    return true;
}

static bool on_flush(struct session *session, struct input *)
{
    session->flush_due = true;
    return true;
}

static bool on_function_call(struct session *session, struct input *)
{
    struct error error;

    error_set(&error, SQLSTATE_READ_ONLY,
              "cannot call a function by its OID on a read-only connection");
    error_hint(&error, "Call it in a SELECT.");
    return refuse(session, &error);
}

static bool on_terminate(struct session *session, struct input *)
{
    session_close(session, nullptr);
    return true;
}

/* What a client goes on sending for a COPY that was refused. */
static bool on_copy(struct session *, struct input *)
{
    return true;
}

enum handler_flag {
    HANDLER_SETTLES = 1 << 0, /* it never continues what is owed */
    HANDLER_SIMPLE = 1 << 1,  /* it ends with ReadyForQuery, also after an error */
    HANDLER_ALWAYS = 1 << 2,  /* it is not skipped after an error */
};

static const struct handler {
    bool (*handle)(struct session *session, struct input *input);
    unsigned flags;
} handlers[UINT8_MAX + 1] = {
    [FRONTEND_QUERY] = {on_query, HANDLER_SETTLES | HANDLER_SIMPLE},
    [FRONTEND_FUNCTION_CALL] = {on_function_call, HANDLER_SETTLES | HANDLER_SIMPLE},
    [FRONTEND_PARSE] = {on_parse, HANDLER_SETTLES},
    [FRONTEND_BIND] = {on_bind},
    [FRONTEND_DESCRIBE] = {on_describe},
    [FRONTEND_EXECUTE] = {on_execute},
    [FRONTEND_CLOSE] = {on_close, HANDLER_SETTLES},
    [FRONTEND_FLUSH] = {on_flush, HANDLER_SETTLES},
    [FRONTEND_SYNC] = {on_sync, HANDLER_SETTLES | HANDLER_ALWAYS},
    [FRONTEND_TERMINATE] = {on_terminate, HANDLER_ALWAYS},
    [FRONTEND_COPY_DATA] = {on_copy},
    [FRONTEND_COPY_DONE] = {on_copy},
    [FRONTEND_COPY_FAIL] = {on_copy},
};

bool messages_handle(struct session *session, struct message message, struct slice following)
{
    const struct handler *handler = &handlers[message.type];
    bool too_large = message.body.size > LIMIT_MESSAGE_BYTES;
    struct error error;

    if (!handler->handle ||
        (!message.body.data && (!too_large || handler->flags & HANDLER_ALWAYS))) {
        error_set(&error, SQLSTATE_PROTOCOL_VIOLATION, "invalid frontend message of type %d",
                  message.type);
        session_close(session, &error);
        return true;
    }
    if (session->state == SESSION_SKIPPING && !(handler->flags & HANDLER_ALWAYS))
        return true;
    if (handler->flags & HANDLER_SETTLES && settle(session))
        return false;
    session->in_query = handler->flags & HANDLER_SIMPLE;
    if (too_large) {
        error_set(&error, SQLSTATE_PAST_LIMIT, "message is longer than the limit of %d bytes",
                  LIMIT_MESSAGE_BYTES);
        return refuse(session, &error);
    }
    return handler->handle(session, &(struct input){cursor_on(message.body), following});
}
