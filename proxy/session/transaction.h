/*
 * A client's transaction, which exists only here. Nothing was written, so all that COMMIT,
 * ROLLBACK and savepoints have to act on is its settings, its portals and its lease.
 */
#pragma once

#include "proxy/pool/pool.h"

struct session;

enum transaction_state {
    TRANSACTION_IMPLICIT = 'I', /* the values are ReadyForQuery's */
    TRANSACTION_OPEN = 'T',
    TRANSACTION_FAILED = 'E',
};

struct transaction {
    enum transaction_state state;
    struct transaction_modes modes;
    bool has_snapshot; /* so its modes can no longer change */
    bool has_run;      /* a statement has, so the next is within a pipeline */
    bool has_clock;    /* a statement has read its clock, which is the lease's */
    uint64_t savepoint_serial;
    struct savepoint *savepoints; /* innermost first */
    struct lease lease;
    struct buffer closed_portals; /* names that the lease's next request closes */
};

/* Explicit; or made by a Query of several statements or, since PostgreSQL 18, by a pipeline. */
bool transaction_is_block(const struct session *session);
[[nodiscard]] bool transaction_check_usable(const struct session *session, struct error *error);
struct transaction_modes transaction_modes(struct session *session);
[[nodiscard]] bool transaction_set_modes(struct session *session, struct transaction_modes modes,
                                         struct error *error);
void transaction_end(struct session *session, bool commit);
void transaction_abort(struct session *session);
/* Gives up the lease if nothing needs it any more. */
void transaction_trim(struct session *session);
[[nodiscard]] bool savepoint_set(struct session *session, const char *name, struct error *error);
[[nodiscard]] bool savepoint_release(struct session *session, const char *name,
                                     struct error *error);
[[nodiscard]] bool savepoint_roll_back(struct session *session, const char *name,
                                       struct error *error);
/* Checks and applies a change; a NULL value resets. */
[[nodiscard]] bool transaction_change(struct session *session, struct setting_change change,
                                      struct error *error);
