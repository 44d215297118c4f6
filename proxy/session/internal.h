/*
 * The session machine, as its parts see it. A client's transaction, settings, prepared statements
 * and portals all live here, so any upstream connection can serve it.
 *
 * session.c reads messages and changes state. A statement then goes one way: messages.c decodes it,
 * judging.c has it judged, statements.c admits it, exchange.c sends it, and results.c matches and
 * writes the replies. The session waits for at most one thing at a time: a verdict or an exchange.
 */
#pragma once

#include "proxy/session/roster.h"
#include "proxy/session/scripts.h"
#include "proxy/session/session.h"
#include "proxy/session/settings.h"
#include "proxy/session/transaction.h"

/* Output is sent once there is this much; and no more is made while this much waits. */
enum {
    SESSION_BATCH_BYTES = 64 << 10
};

/* Replies that wait so that Parse, Bind, Describe and Execute can make one request. */
enum owed {
    OWED_PARSE = 1 << 0,
    OWED_BIND = 1 << 1,
    OWED_COLUMNS = 1 << 2,
};

enum session_state {
    SESSION_GREETING, /* the Source is asked what the first ReadyForQuery needs */
    SESSION_READING,
    SESSION_SKIPPING, /* after an error, until Sync */
    SESSION_JUDGING,  /* for the verdict on a large text */
    SESSION_WAITING,  /* for the exchange */
    SESSION_CLOSED,
};

struct session {
    struct stream stream;
    struct worker *worker;
    struct caller caller;
    uint32_t process;
    uint32_t secret;
    enum session_state state;
    int server_version;
    enum isolation server_isolation;
    bool in_query; /* the message being handled ends with ReadyForQuery */
    bool at_rest;  /* nothing has come since the last ReadyForQuery */
    bool flush_due;
    bool wake_due;
    struct task task;
    uint32_t discard;      /* bytes left of a message that was too large */
    uint32_t bytes;        /* held in statements, portals and savepoints */
    uint32_t backlog;      /* what it adds to its worker's */
    uint32_t backlog_turn; /* when that was last weighed */

    struct judged *query; /* the simple Query under way, or NULL */
    uint16_t query_next;
    uint16_t owed;
    int judged_ms; /* how long the last large text took, until a request is charged for it */
    struct prepared *owed_prepared;
    struct portal *owed_portal;
    struct exchange *exchange;
    struct judging *judging;

    struct roster prepared;
    struct roster portals;
    struct transaction transaction;

    struct settings *initial;   /* what RESET returns to */
    struct settings *committed; /* what ROLLBACK returns to */
    struct settings *lasting;   /* what COMMIT keeps */
    struct settings *current;
    struct settings *reported;
};

struct sessions {
    struct scripts scripts;
    struct ring judgings;
    struct session **slots; /* by the low bits of their process ids */
    uint32_t slot_count;
    uint32_t used;
    uint32_t next_slot;
    bool draining;
    size_t backlog;        /* of all its sessions */
    uint32_t backlog_turn; /* counts the times that one was weighed */
    struct exchange *spare_exchanges;
    size_t spare_exchange_count;
    struct ring spare_portals;
    size_t spare_portal_count;
};

/* sessions.c */
[[nodiscard]] bool sessions_add(struct session *session);
void sessions_remove(struct session *session);

/* backlog.c */
/* Counts the rows and messages that wait in a session. It may close others to make room. */
void backlog_weigh(struct session *session);
void backlog_forget(struct session *session);

/* session.c */
void session_enter(struct session *session, enum session_state state);
/* Handles input until it must wait, then sends what is due. */
void session_advance(struct session *session);
/* The same, at the end of this turn of the loop. */
void session_wake(struct session *session);
/* Says why, unless `error` is NULL, and frees the session at the end of this turn. */
void session_close(struct session *session, const struct error *error);
void session_dismiss(struct session *session);
/* Ends the statement under way, if any, with the error. */
void session_interrupt(struct session *session, const struct error *error);
/* Writes an error and acts on it. */
void session_fail(struct session *session, const struct error *error);
/* The same, for text that is refused before anything runs. */
void session_refuse(struct session *session, struct slice text, const struct error *error);
/* Acts on an error that has been written. */
void session_failed(struct session *session);
void session_warn(struct session *session, const char *sqlstate, const char *message);
/* Ends an implicit transaction, and writes ReadyForQuery. */
void session_ready(struct session *session);
/* Changes what one thing counts for against the session's limit, from `*charged` to `bytes`. */
[[nodiscard]] bool session_charge(struct session *session, uint32_t *charged, size_t bytes,
                                  struct error *error);
/* The same, if that is less. */
void session_refund(struct session *session, uint32_t *charged, size_t bytes);

static inline struct buffer *session_output(struct session *session)
{
    return stream_output(&session->stream);
}

/* The one that its SQL may reach, or NULL. */
static inline struct source *session_source(const struct session *session)
{
    return session->caller.user->sql ? session->caller.source : nullptr;
}

/* Whether the Source is a PostgreSQL server that statements' settings and portals reach. */
static inline bool session_is_mirrored(const struct session *session)
{
    return session_source(session) &&
           session_source(session)->adapter->capabilities & ADAPTER_SESSIONS;
}

static inline enum dialect session_dialect(const struct session *session)
{
    return session_source(session) ? session_source(session)->adapter->dialect : DIALECT_NONE;
}

/* judging.c */
/* NULL if the session has failed; or if it now has a `judging`, and the message must come again. */
struct judged *judging_verdict(struct session *session, struct slice text);
/* Ends SESSION_JUDGING, so that the message fails with the error. */
void judging_interrupt(struct session *session, const struct error *error);
void judging_abandon(struct session *session);
/* The timeout of the next request, less the time that its text took to judge; 0 if it has none. */
int judging_time_left(struct session *session, bool for_source);
/* Of the text that is being judged, which is still among the input; or 0. */
size_t judging_size(const struct session *session);

/* greeting.c */
void greeting_start(struct session *session, const struct pairs *settings);
/* The server's value of a parameter, or the proxy's own; NULL if there is neither. */
const char *greeting_parameter(struct session *session, const char *name);
/* Writes a ParameterStatus for each setting that has changed since the last time. */
void greeting_report_changes(struct session *session);

/* messages.c */
/* Returns false if the message must be handled again later. `following` is the input after it. */
bool messages_handle(struct session *session, struct message message, struct slice following);
/* Starts the next statement of the simple Query, or ends it. */
void messages_continue_query(struct session *session);
void messages_end_query(struct session *session);
