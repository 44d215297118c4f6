/* Tells a Source with ADAPTER_SESSIONS as much of a client's session as one request can see. */
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/prepared.h"

#include <stdlib.h>

static void add_settings(struct exchange *exchange, unsigned flags)
{
    const struct session *session = exchange->session;
    const struct settings *settings = session->current;
    bool looks = flags & STATEMENT_READS_SETTINGS || exchange->statement->kind == STATEMENT_SHOW;

    if (session_source(session)->forward_context)
        request_put_context(&exchange->settings, &session->caller.context);
    if (looks && !settings_get(settings, "application_name"))
        buffer_put(&exchange->settings, SLICE("application_name\0\0"));
    if (settings)
        buffer_put(
            &exchange->settings,
            (struct slice){settings->text, looks ? settings->visible_size : settings->source_size});
    for (size_t i = 0; i < exchange->statement->change_count; i++)
        buffer_put_string(&exchange->read_back, slice_of(exchange->statement->changes[i].name));
    exchange->request.session.settings = buffer_slice(&exchange->settings);
    exchange->request.session.read_back = buffer_slice(&exchange->read_back);
}

/* Only reads are shown: EXECUTE of a prepared COMMIT would end our own transaction. */
static void show_prepared(struct exchange *exchange, const struct prepared *prepared)
{
    const struct statement *statement = prepared->statement;

    if (prepared_name(prepared).size &&
        (prepared->by_sql || (statement->kind == STATEMENT_QUERY && !statement->change_count)))
        exchange->shown[exchange->request.session.prepared_count++] = (struct named_statement){
            prepared_name(prepared), statement->text, prepared_types(prepared), prepared->by_sql};
}

/* The statement that an EXECUTE runs, or NULL. */
static const struct prepared *executed_by(const struct exchange *exchange)
{
    const struct statement *statement = exchange->statement;
    bool executes = statement->kind == STATEMENT_EXECUTE || statement->kind == STATEMENT_EXPLAIN;

    return executes && statement->name ? prepared_find(exchange->session, slice_of(statement->name))
                                       : nullptr;
}

static bool add_prepared(struct exchange *exchange, const struct prepared *executed, unsigned flags)
{
    enum statement_kind kind = exchange->statement->kind;
    bool lists = flags & STATEMENT_READS_PREPARED;

    if (!lists && kind != STATEMENT_PREPARE && kind != STATEMENT_EXECUTE &&
        !(kind == STATEMENT_EXPLAIN && exchange->statement->name))
        return true;
    exchange->shown =
        calloc(lists ? exchange->session->prepared.table.count + 1 : 1, sizeof *exchange->shown);
    if (!exchange->shown)
        return false;
    exchange->request.session.sees_prepared = true;
    exchange->request.session.prepared = exchange->shown;
    if (executed && !lists)
        show_prepared(exchange, executed);
    if (lists)
        RING_EACH (node, &exchange->session->prepared.all)
            show_prepared(exchange, CONTAINER_OF(node, struct prepared, named.place));
    return true;
}

/* A transaction borrows a connection for each statement, unless it needs the same one again. */
static bool needs_lease(const struct exchange *exchange, unsigned flags)
{
    const struct transaction *transaction = &exchange->session->transaction;
    const struct request *request = &exchange->request;
    struct transaction_modes modes = request->session.modes;

    if (transaction->lease.state != LEASE_NONE || transaction->has_clock ||
        request->session.portal.data)
        return true;
    if (request->goal == REQUEST_EXECUTE && exchange->statement->kind == STATEMENT_DECLARE)
        return true;
    if (modes.deferrable == STATED_ON && flags & STATEMENT_READS_SETTINGS)
        return true;
    return modes.isolation != ISOLATION_READ_COMMITTED &&
           statement_takes_snapshot(exchange->statement);
}

static void add_lease(struct exchange *exchange, unsigned flags, bool last)
{
    struct transaction *transaction = &exchange->session->transaction;
    struct request *request = &exchange->request;

    request->session.modes = transaction_modes(exchange->session);
    transaction->has_clock |=
        request->goal == REQUEST_EXECUTE && flags & STATEMENT_READS_CLOCK && !last;
    if (!needs_lease(exchange, flags))
        return;
    request->lease = &transaction->lease;
    request->session.closed_portals = buffer_slice(&transaction->closed_portals);
}

bool mirror_session(struct exchange *exchange, bool last)
{
    const struct prepared *executed = executed_by(exchange);
    unsigned flags = exchange->statement->flags | (executed ? executed->statement->flags : 0);

    exchange->request.session.doubts_names =
        exchange->statement->presumed && exchange->request.goal == REQUEST_EXECUTE &&
        (exchange->session->caller.match || exchange->session->caller.user->max_rows);
    add_settings(exchange, flags);
    add_lease(exchange, flags, last);
    return add_prepared(exchange, executed, flags) && !exchange->settings.failed &&
           !exchange->read_back.failed && !exchange->session->transaction.closed_portals.failed;
}
