#include "proxy/session/transaction.h"

#include "protocol/limits.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"

#include <stdlib.h>

struct savepoint {
    struct savepoint *outer;
    uint64_t serial;
    struct settings *lasting;
    struct settings *current;
    uint32_t depth; /* from 1 */
    uint32_t charged;
    char name[];
};

bool transaction_is_block(const struct session *session)
{
    return session->transaction.state != TRANSACTION_IMPLICIT ||
           (session->query && session->query->script->count > 1) ||
           (session->transaction.has_run && session->server_version >= 18);
}

bool transaction_check_usable(const struct session *session, struct error *error)
{
    return session->transaction.state != TRANSACTION_FAILED ||
           error_set(
               error, SQLSTATE_FAILED_TRANSACTION,
               "current transaction is aborted, commands ignored until end of transaction block");
}

struct transaction_modes transaction_modes(struct session *session)
{
    struct transaction_modes modes = session->transaction.modes;

    /* The defaults are those from before it began. */
    if (modes.isolation == ISOLATION_UNSTATED)
        modes.isolation = session->committed && session->committed->isolation
                              ? session->committed->isolation
                              : session->server_isolation;
    if (modes.deferrable == STATED_NOT)
        modes.deferrable =
            session->committed && session->committed->deferrable ? STATED_ON : STATED_OFF;
    return modes;
}

static bool check_isolation(const struct session *session, enum isolation level,
                            struct error *error)
{
    if (level <= ISOLATION_READ_COMMITTED || session_is_mirrored(session))
        return true;
    error_set(error, SQLSTATE_UNSUPPORTED, "isolation level %s needs a PostgreSQL source",
              isolation_names[level]);
    return error_hint(error,
                      "Use READ COMMITTED, and read what must be consistent in one statement.");
}

static bool check_unstarted(const struct transaction *transaction, const char *mode,
                            struct error *error)
{
    if (transaction->has_snapshot)
        return error_set(error, SQLSTATE_ACTIVE_TRANSACTION,
                         "SET TRANSACTION %s must be called before any query", mode);
    return !transaction->savepoints ||
           error_set(error, SQLSTATE_ACTIVE_TRANSACTION,
                     "SET TRANSACTION %s must not be called in a subtransaction", mode);
}

bool transaction_set_modes(struct session *session, struct transaction_modes modes,
                           struct error *error)
{
    struct transaction *transaction = &session->transaction;

    if (modes.isolation != ISOLATION_UNSTATED &&
        modes.isolation != transaction_modes(session).isolation) {
        if (!check_unstarted(transaction, "ISOLATION LEVEL", error) ||
            !check_isolation(session, modes.isolation, error))
            return false;
        transaction->modes.isolation = modes.isolation;
    }
    if (modes.deferrable != STATED_NOT) {
        if (!check_unstarted(transaction, "[NOT] DEFERRABLE", error))
            return false;
        transaction->modes.deferrable = modes.deferrable;
    }
    return true;
}

static void release_lease(struct transaction *transaction)
{
    pool_release(&transaction->lease);
    buffer_clear(&transaction->closed_portals);
}

void transaction_trim(struct session *session)
{
    struct transaction *transaction = &session->transaction;

    if (transaction->lease.state != LEASE_NONE && !transaction->has_clock &&
        transaction_modes(session).isolation == ISOLATION_READ_COMMITTED &&
        !portals_any_open(session))
        release_lease(transaction);
}

static void pop_savepoint(struct session *session)
{
    struct savepoint *savepoint = session->transaction.savepoints;

    session->transaction.savepoints = savepoint->outer;
    session_refund(session, &savepoint->charged, 0);
    settings_assign(&savepoint->lasting, nullptr);
    settings_assign(&savepoint->current, nullptr);
    free(savepoint);
}

/* Returns to the innermost savepoint, or to the beginning. */
static void restore_settings(struct session *session)
{
    const struct savepoint *savepoint = session->transaction.savepoints;

    settings_assign(&session->lasting, savepoint ? savepoint->lasting : session->committed);
    settings_assign(&session->current, savepoint ? savepoint->current : session->committed);
}

void transaction_end(struct session *session, bool commit)
{
    while (session->transaction.savepoints)
        pop_savepoint(session);
    if (commit)
        settings_assign(&session->committed, session->lasting);
    restore_settings(session);
    portals_drop_since(session, 0);
    release_lease(&session->transaction);
    session->transaction = (struct transaction){.state = TRANSACTION_IMPLICIT};
}

void transaction_abort(struct session *session)
{
    if (session->transaction.state == TRANSACTION_IMPLICIT) {
        transaction_end(session, false);
        return;
    }
    session->transaction.state = TRANSACTION_FAILED;
    restore_settings(session);
    if (session->transaction.savepoints)
        transaction_trim(session);
    else
        release_lease(&session->transaction);
}

static size_t size_unless_shared(const struct settings *settings, const struct settings *other)
{
    return settings && settings != other ? settings->size : 0;
}

bool savepoint_set(struct session *session, const char *name, struct error *error)
{
    struct transaction *transaction = &session->transaction;
    const struct savepoint *outer = transaction->savepoints;
    size_t size = strlen(name) + 1;

    if (outer && outer->depth == LIMIT_SAVEPOINTS)
        return error_set(error, SQLSTATE_PAST_LIMIT, "a transaction may have at most %d savepoints",
                         LIMIT_SAVEPOINTS);
    struct savepoint *savepoint = calloc(1, sizeof *savepoint + size);
    if (!savepoint)
        return error_no_memory(error);
    size_t bytes = size_unless_shared(session->lasting, outer ? outer->lasting : nullptr) +
                   size_unless_shared(session->current, outer ? outer->current : nullptr);
    if (!session_charge(session, &savepoint->charged, bytes, error)) {
        free(savepoint);
        return false;
    }
    memcpy(savepoint->name, name, size);
    savepoint->outer = transaction->savepoints;
    savepoint->depth = outer ? outer->depth + 1 : 1;
    savepoint->serial = ++transaction->savepoint_serial;
    settings_assign(&savepoint->lasting, session->lasting);
    settings_assign(&savepoint->current, session->current);
    transaction->savepoints = savepoint;
    return true;
}

/* Makes the named savepoint the innermost. */
static bool unwind(struct session *session, const char *name, struct error *error)
{
    const struct savepoint *target = session->transaction.savepoints;

    while (target && strcmp(target->name, name) != 0)
        target = target->outer;
    if (!target)
        return error_set(error, SQLSTATE_NO_SAVEPOINT, "savepoint \"%s\" does not exist", name);
    while (session->transaction.savepoints != target)
        pop_savepoint(session);
    return true;
}

bool savepoint_release(struct session *session, const char *name, struct error *error)
{
    if (!unwind(session, name, error))
        return false;
    pop_savepoint(session);
    return true;
}

bool savepoint_roll_back(struct session *session, const char *name, struct error *error)
{
    if (!unwind(session, name, error))
        return false;
    restore_settings(session);
    portals_drop_since(session, session->transaction.savepoints->serial);
    session->transaction.state = TRANSACTION_OPEN;
    return true;
}

static bool check_value(const struct session *session, const struct setting *setting,
                        struct setting_change *change, char value[SETTING_VALUE_BYTES],
                        struct error *error)
{
    struct setting_bounds bounds = {
        .timeout_ms = session->caller.source ? session->caller.source->timeout_ms : 0,
        .has_session = session_is_mirrored(session),
    };

    if (!setting->check || (setting->scope == SCOPE_SOURCE && bounds.has_session))
        return true;
    if (!setting->check(change->value, &bounds, value, error)) {
        if (strcmp(error->sqlstate, SQLSTATE_BAD_PARAMETER) == 0)
            error_set(error, SQLSTATE_BAD_PARAMETER, "invalid value for parameter \"%s\": %s",
                      setting->name, error->message);
        return false;
    }
    change->value = value;
    return !strstr(setting->name, "isolation") ||
           check_isolation(session, setting_isolation(value), error);
}

static bool change_mode(struct session *session, struct setting_change change, struct error *error)
{
    struct transaction_modes modes = {.isolation = setting_isolation(change.value)};

    if (modes.isolation == ISOLATION_UNSTATED)
        modes.deferrable = strcmp(change.value, "on") == 0 ? STATED_ON : STATED_OFF;
    return transaction_set_modes(session, modes, error);
}

static bool store(struct session *session, struct setting_change change, struct error *error)
{
    bool alike = session->lasting == session->current;

    if (!settings_put(&session->current, change.name, change.value, error))
        return false;
    if (!change.local && alike)
        settings_assign(&session->lasting, session->current);
    return change.local || alike ||
           settings_put(&session->lasting, change.name, change.value, error);
}

bool transaction_change(struct session *session, struct setting_change change, struct error *error)
{
    char value[SETTING_VALUE_BYTES];

    if (!change.value) {
        change.value = settings_get(session->initial, change.name);
        return store(session, change, error);
    }
    const struct setting *setting = setting_permit(change.name, error);
    if (!setting || !check_value(session, setting, &change, value, error))
        return false;
    if (setting->scope == SCOPE_TRANSACTION)
        return change_mode(session, change, error);
    return setting->scope == SCOPE_FIXED || store(session, change, error);
}
