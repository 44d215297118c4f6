#include "proxy/session/statements.h"

#include "proxy/admin/admin.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "proxy/session/prepared.h"

static bool need_block(bool present, const char *command, struct error *error)
{
    return present || error_set(error, SQLSTATE_NO_TRANSACTION,
                                "%s can only be used in transaction blocks", command);
}

static bool is_explicit(const struct session *session)
{
    return session->transaction.state != TRANSACTION_IMPLICIT;
}

static bool begin(struct session *session, const struct statement *statement, struct error *error)
{
    if (is_explicit(session))
        session_warn(session, SQLSTATE_ACTIVE_TRANSACTION,
                     "there is already a transaction in progress");
    if (!transaction_set_modes(session, statement->modes, error))
        return false;
    session->transaction.state = TRANSACTION_OPEN;
    return true;
}

static bool end(struct session *session, const struct statement *statement, struct error *error)
{
    struct transaction_modes modes = transaction_modes(session);
    bool chains = statement->flags & STATEMENT_CHAINS;
    bool commits = statement->kind == STATEMENT_COMMIT;

    if (chains && !need_block(is_explicit(session),
                              commits ? "COMMIT AND CHAIN" : "ROLLBACK AND CHAIN", error))
        return false;
    if (!is_explicit(session))
        session_warn(session, SQLSTATE_NO_TRANSACTION, "there is no transaction in progress");
    transaction_end(session, commits && session->transaction.state != TRANSACTION_FAILED);
    if (chains) {
        session->transaction.state = TRANSACTION_OPEN;
        session->transaction.modes = modes;
    }
    return true;
}

static bool savepoint(struct session *session, const struct statement *statement,
                      struct error *error)
{
    return need_block(is_explicit(session), "SAVEPOINT", error) &&
           savepoint_set(session, statement->name, error);
}

static bool release(struct session *session, const struct statement *statement, struct error *error)
{
    return need_block(is_explicit(session), "RELEASE SAVEPOINT", error) &&
           savepoint_release(session, statement->name, error);
}

static bool roll_back_to(struct session *session, const struct statement *statement,
                         struct error *error)
{
    return need_block(is_explicit(session), "ROLLBACK TO SAVEPOINT", error) &&
           savepoint_roll_back(session, statement->name, error);
}

static bool set_transaction(struct session *session, const struct statement *statement,
                            struct error *error)
{
    if (!transaction_is_block(session))
        session_warn(session, SQLSTATE_NO_TRANSACTION,
                     "SET TRANSACTION can only be used in transaction blocks");
    return transaction_set_modes(session, statement->modes, error);
}

static bool set_characteristics(struct session *session, const struct statement *statement,
                                struct error *error)
{
    struct transaction_modes modes = statement->modes;
    struct setting_change isolation = {"default_transaction_isolation",
                                       isolation_names[modes.isolation]};
    struct setting_change deferrable = {"default_transaction_deferrable",
                                        modes.deferrable == STATED_ON ? "on" : "off"};

    return (modes.isolation == ISOLATION_UNSTATED ||
            transaction_change(session, isolation, error)) &&
           (modes.deferrable == STATED_NOT || transaction_change(session, deferrable, error));
}

static bool set(struct session *session, const struct statement *statement, struct error *error)
{
    /* What the Source runs is taken as the Source reads it back. */
    return statement_route(session, statement) == ROUTE_SOURCE ||
           transaction_change(session, statement->changes[0], error);
}

static bool reset_all(struct session *session, const struct statement *, struct error *)
{
    settings_assign(&session->lasting, session->initial);
    settings_assign(&session->current, session->initial);
    return true;
}

static bool check_declare(struct session *session, const struct statement *statement,
                          struct error *error)
{
    if (!need_block(transaction_is_block(session), "DECLARE CURSOR", error) ||
        !portal_check_new(session, slice_of(statement->name), error))
        return false;
    /* An earlier DECLARE may have succeeded there after it was canceled here. */
    portal_close_upstream(session, slice_of(statement->name));
    return true;
}

static bool declare(struct session *session, const struct statement *statement, struct error *error)
{
    struct portal *cursor =
        portal_add(session, slice_of(statement->name), session->exchange->judged, statement,
                   SLICE(""), &bind_nothing, error);
    if (!cursor)
        return false;
    cursor->state = PORTAL_OPEN;
    cursor->upstream = true;
    return true;
}

static bool check_cursor(struct session *session, const struct statement *statement,
                         struct error *error)
{
    return !statement->name || portal_find(session, slice_of(statement->name)) ||
           error_set(error, SQLSTATE_NO_PORTAL, "cursor \"%s\" does not exist", statement->name);
}

static bool close_cursor(struct session *session, const struct statement *statement, struct error *)
{
    RING_EACH (node, &session->portals.all) {
        struct portal *portal = CONTAINER_OF(node, struct portal, named.place);
        if (statement->name ? slice_is(portal_name(portal), statement->name)
                            : portal != session->exchange->portal)
            portal_drop(session, portal);
    }
    return true;
}

static bool prepare(struct session *session, const struct statement *statement, struct error *error)
{
    struct prepared *prepared = prepared_add(
        session, slice_of(statement->name), session->exchange->judged, statement, SLICE(""), error);
    if (prepared)
        prepared->by_sql = true;
    return prepared != nullptr;
}

static bool check_prepared(struct session *session, const struct statement *statement,
                           struct error *error)
{
    return !statement->name || prepared_find(session, slice_of(statement->name)) ||
           error_set(error, SQLSTATE_NO_STATEMENT, "prepared statement \"%s\" does not exist",
                     statement->name);
}

static bool deallocate(struct session *session, const struct statement *statement, struct error *)
{
    if (statement->name)
        prepared_drop(session, prepared_find(session, slice_of(statement->name)));
    else
        prepared_drop_all(session, false);
    return true;
}

static bool discard_all(struct session *session, const struct statement *statement,
                        struct error *error)
{
    if (transaction_is_block(session) || session->transaction.has_run)
        return error_set(error, SQLSTATE_ACTIVE_TRANSACTION,
                         "DISCARD ALL cannot run inside a transaction block");
    reset_all(session, statement, error);
    prepared_drop_all(session, false);
    transaction_end(session, true);
    return true;
}

enum kind_flag {
    KIND_SNAPSHOT = 1 << 0,    /* in PostgreSQL it takes the transaction's snapshot */
    KIND_EXITS = 1 << 1,       /* it may run in a failed transaction */
    KIND_MATCHED = 1 << 2,     /* its rows must pass the match */
    KIND_UNMATCHABLE = 1 << 3, /* it would read round the match */
    KIND_ALONE = 1 << 4,       /* it is a transaction of its own */
};

static const struct kind {
    enum route route;
    unsigned flags;
    bool (*check)(struct session *, const struct statement *, struct error *);
    bool (*conclude)(struct session *, const struct statement *, struct error *);
} kinds[STATEMENT_KIND_COUNT] = {
    [STATEMENT_EMPTY] = {ROUTE_PROXY, KIND_EXITS},
    [STATEMENT_QUERY] = {ROUTE_SOURCE, KIND_SNAPSHOT | KIND_MATCHED},
    [STATEMENT_EXPLAIN] = {ROUTE_SOURCE, KIND_SNAPSHOT | KIND_UNMATCHABLE, check_prepared},
    [STATEMENT_COPY_OUT] = {ROUTE_SOURCE, KIND_SNAPSHOT | KIND_UNMATCHABLE},
    [STATEMENT_DECLARE] = {ROUTE_SOURCE, KIND_SNAPSHOT | KIND_UNMATCHABLE, check_declare, declare},
    [STATEMENT_FETCH] = {ROUTE_SOURCE, KIND_UNMATCHABLE},
    [STATEMENT_PREPARE] = {ROUTE_SOURCE, KIND_SNAPSHOT, nullptr, prepare},
    [STATEMENT_EXECUTE] = {ROUTE_SOURCE, KIND_SNAPSHOT | KIND_MATCHED, check_prepared},
    [STATEMENT_BEGIN] = {ROUTE_PROXY, 0, nullptr, begin},
    [STATEMENT_COMMIT] = {ROUTE_PROXY, KIND_EXITS, nullptr, end},
    [STATEMENT_ROLLBACK] = {ROUTE_PROXY, KIND_EXITS, nullptr, end},
    [STATEMENT_SAVEPOINT] = {ROUTE_PROXY, 0, nullptr, savepoint},
    [STATEMENT_RELEASE] = {ROUTE_PROXY, 0, nullptr, release},
    [STATEMENT_ROLLBACK_TO] = {ROUTE_PROXY, KIND_EXITS, nullptr, roll_back_to},
    [STATEMENT_SET_TRANSACTION] = {ROUTE_PROXY, 0, nullptr, set_transaction},
    [STATEMENT_SET_CHARACTERISTICS] = {ROUTE_PROXY, 0, nullptr, set_characteristics},
    [STATEMENT_SET] = {ROUTE_PROXY, 0, nullptr, set},
    [STATEMENT_RESET_ALL] = {ROUTE_PROXY, 0, nullptr, reset_all},
    [STATEMENT_SHOW] = {ROUTE_ANSWER},
    [STATEMENT_DEALLOCATE] = {ROUTE_PROXY, KIND_SNAPSHOT, check_prepared, deallocate},
    [STATEMENT_CLOSE] = {ROUTE_PROXY, KIND_SNAPSHOT, check_cursor, close_cursor},
    [STATEMENT_DISCARD_ALL] = {ROUTE_PROXY, KIND_ALONE, nullptr, discard_all},
    [STATEMENT_NOTHING] = {ROUTE_PROXY},
    [STATEMENT_CALL] = {ROUTE_ANSWER},
};

static bool calls(const struct statement *statement, enum builtin function)
{
    return statement->kind == STATEMENT_CALL && statement->call.function == function;
}

/* Whether a SET or SHOW is of a setting that only the server can check or knows. */
static bool is_servers(const struct statement *statement)
{
    bool sets = statement->kind == STATEMENT_SET && statement->changes[0].value;

    if (!sets && statement->kind != STATEMENT_SHOW)
        return false;
    const struct setting *setting =
        setting_find(sets ? statement->changes[0].name : statement->name);
    return !setting || setting->scope == SCOPE_SOURCE;
}

enum route statement_route(const struct session *session, const struct statement *statement)
{
    if (calls(statement, BUILTIN_GROUND_CHECK) || calls(statement, BUILTIN_GROUND_REQUIRE) ||
        calls(statement, BUILTIN_GROUND_FETCH))
        return ROUTE_GROUND;
    if (admin_claims(statement))
        return ROUTE_ADMIN;
    return is_servers(statement) && session_is_mirrored(session) ? ROUTE_SOURCE
                                                                 : kinds[statement->kind].route;
}

bool statement_takes_snapshot(const struct statement *statement)
{
    return kinds[statement->kind].flags & KIND_SNAPSHOT;
}

bool statement_reads_data(const struct statement *statement)
{
    return kinds[statement->kind].flags & KIND_MATCHED || calls(statement, BUILTIN_GROUND_FETCH);
}

static bool admit_change(const struct statement *statement, const struct setting_change *change,
                         struct error *error)
{
    bool resets = statement->kind == STATEMENT_SET && !change->value;

    if (resets && !slice_starts(slice_of(change->name), "ground."))
        return true;
    const struct setting *setting = setting_permit(change->name, error);
    if (!setting || statement->kind == STATEMENT_SET || setting->scope < SCOPE_FIXED)
        return setting != nullptr;
    /* It would take effect within the statement, before the proxy saw the value. */
    error_set(error, SQLSTATE_READ_ONLY, "cannot set parameter \"%s\" with set_config()",
              change->name);
    return error_hint(error, "Use SET. The connection stays read-only either way.");
}

static bool refuse_sql(const struct session *session, struct error *error)
{
    error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may not send SQL",
              session->caller.user->name);
    return error_hint(
        error,
        "Ask about a configured rule: SELECT * FROM ground.check('rule', '{\"argument\": 1}').");
}

bool statement_admit(const struct session *session, const struct statement *statement,
                     struct error *error)
{
    const struct kind *kind = &kinds[statement->kind];
    bool refused = statement->kind == STATEMENT_REFUSED;
    bool malformed = refused && strcmp(statement->refusal->sqlstate, SQLSTATE_SYNTAX) == 0;

    if (!(kind->flags & KIND_EXITS) && !malformed && !transaction_check_usable(session, error))
        return false;
    if (!session->caller.user->sql && (refused || calls(statement, BUILTIN_GROUND_FETCH)))
        return refuse_sql(session, error);
    if (refused) {
        *error = *statement->refusal;
        return false;
    }
    if (kind->flags & KIND_UNMATCHABLE && session->caller.match) {
        error_set(error, SQLSTATE_READ_ONLY,
                  "cannot use COPY, EXPLAIN or a cursor while ground.match is in force");
        return error_hint(error, "Use a plain SELECT, whose rows can be matched.");
    }
    for (size_t i = 0; i < statement->change_count; i++)
        if (!admit_change(statement, &statement->changes[i], error))
            return false;
    return true;
}

bool statement_check(struct session *session, const struct statement *statement,
                     struct error *error)
{
    const struct kind *kind = &kinds[statement->kind];
    return !kind->check || kind->check(session, statement, error);
}

void statement_warn(struct session *session, const struct statement *statement)
{
    if (statement->kind == STATEMENT_SET && statement->changes[0].local &&
        !transaction_is_block(session))
        session_warn(session, SQLSTATE_NO_TRANSACTION,
                     "SET LOCAL can only be used in transaction blocks");
}

static bool apply_read_back(struct exchange *exchange, struct error *error)
{
    const struct statement *statement = exchange->statement;

    for (struct cursor cursor = cursor_on(buffer_slice(&exchange->learned)); cursor.rest.size;) {
        struct setting_change change = {.name = cursor_string(&cursor).data, .local = true};
        change.value = cursor_string(&cursor).data;
        for (size_t i = 0; i < statement->change_count; i++)
            if (strcmp(statement->changes[i].name, change.name) == 0)
                change.local &= statement->changes[i].local;
        if (!transaction_change(exchange->session, change, error))
            return false;
    }
    return !exchange->learned.failed || error_no_memory(error);
}

bool statement_conclude(struct exchange *exchange, struct error *error)
{
    const struct kind *kind = &kinds[exchange->statement->kind];

    if (!apply_read_back(exchange, error) ||
        (kind->conclude && !kind->conclude(exchange->session, exchange->statement, error)))
        return false;
    exchange->session->transaction.has_run |= !(kind->flags & (KIND_EXITS | KIND_ALONE));
    return true;
}
