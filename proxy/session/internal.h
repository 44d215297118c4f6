/*
 * What the parts of the session machine know of each other. A client's transaction, settings,
 * prepared statements and portals all live here, so any upstream connection can serve it.
 *
 *   session.c      states, input and output       statements.c   what each kind of statement does
 *   messages.c     one handler for each message   transaction.c  blocks, savepoints and settings
 *   exchange.c     builds and routes a request    portals.c      prepared statements and portals
 *   results.c      its replies: match and limits  answers.c      results that the proxy makes
 *   greeting.c     the end of the login           sessions.c     a worker's list of them
 *   judging.c      waiting for the guard
 */
#pragma once

#include "policy/match/matcher.h"
#include "proxy/admin/admin.h"
#include "proxy/ground/ground.h"
#include "proxy/pool/pool.h"
#include "proxy/session/scripts.h"
#include "proxy/session/session.h"
#include "proxy/session/settings.h"
#include "proxy/watch/watch.h"

/* Output is sent once there is this much; and no more is made while this much waits. */
enum {
    SESSION_BATCH_BYTES = 64 << 10
};

struct prepared {
    struct table_entry entry;
    struct ring place;
    struct judged *judged;
    const struct statement *statement;
    struct buffer data; /* the parameters' types, then its columns' message */
    uint32_t types_size;
    uint32_t charged; /* of the session's bytes */
    bool described;   /* the types are the Source's, and the columns are there */
    bool by_sql;
    char name[];
};

enum portal_state {
    PORTAL_BOUND,
    PORTAL_OPEN,      /* upstream, on the transaction's lease; a cursor always is */
    PORTAL_FINISHED,  /* it has run, and any rows not yet sent are in `rows` */
    PORTAL_TRUNCATED, /* likewise, but more rows came than could be kept */
    PORTAL_FAILED,
};

struct portal {
    struct table_entry entry;
    struct ring place;
    enum portal_state state;
    struct judged *judged;
    const struct statement *statement;
    uint64_t savepoint; /* the last that was set before it was made */
    struct buffer data; /* its name and a NUL, and what `types` and `bind` point into */
    struct slice types;
    struct bind bind;
    uint64_t signature;    /* of the columns that the client expects; or 0 */
    struct buffer columns; /* a RowDescription or NoData, once it is known */
    struct buffer rows;    /* not yet sent, with any notices and error that came among them */
    uint64_t row_count;    /* produced so far */
    bool upstream;         /* the lease may have a portal of its name */
    char tag[32];
    uint32_t charged;
};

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
    uint32_t discard; /* bytes left of a message that was too large */
    uint32_t bytes;   /* held in statements, portals and savepoints */

    struct judged *query; /* the simple Query under way, or NULL */
    uint32_t query_next;
    unsigned owed;
    struct prepared *owed_prepared;
    struct portal *owed_portal;
    struct exchange *exchange;
    struct judging *judging;

    struct table prepared;
    struct ring prepared_list;
    struct table portals;
    struct ring portal_list;
    struct transaction transaction;

    struct settings *initial;   /* what RESET returns to */
    struct settings *committed; /* what ROLLBACK returns to */
    struct settings *lasting;   /* what COMMIT keeps */
    struct settings *current;
    struct settings *reported;
};

enum route {
    ROUTE_PROXY,  /* no rows; the statement's `conclude` does it all */
    ROUTE_ANSWER, /* rows that the proxy makes */
    ROUTE_GROUND,
    ROUTE_ADMIN,
    ROUTE_SOURCE,
};

enum exchange_state {
    EXCHANGE_PASSING,  /* rows go to the client, up to the limit, and then to the portal */
    EXCHANGE_MATCHING, /* all go to the portal, until the last has passed */
    EXCHANGE_FULL,     /* the portal can keep no more */
    EXCHANGE_FAILED,   /* the error has been written */
};

/* One request, and what becomes of its replies. A worker reuses them, buffers and all. */
struct exchange {
    struct request request;
    struct session *session;
    enum exchange_state state;
    enum route route;
    struct judged *judged;
    const struct statement *statement;
    struct prepared *prepared; /* being described; or else */
    struct portal *portal;
    struct grounding *grounding;
    struct admin_call *admin_call;
    char sqlstate[6]; /* of the error that the client got */
    bool matched;
    int64_t sent_at; /* when its request left the session; or 0 */
    uint64_t limit;  /* the client's, or UINT64_MAX */
    uint64_t sent;
    bool resumes;   /* the portal has run before */
    bool suspended; /* upstream */

    struct named_statement *prepared_list;
    struct exchange *next_spare;

    /* These keep their memory from one use to the next. */
    struct matcher matcher;
    struct buffer settings;
    struct buffer read_back; /* names */
    struct buffer
        changes; /* the values that came back; or the types of a statement being described */
    struct buffer answer;
};

struct sessions {
    struct scripts scripts;
    struct ring judgings;
    struct session **slots; /* by the low bits of their process ids */
    uint32_t slot_count;
    uint32_t used;
    uint32_t next_slot;
    bool draining;
    struct exchange *spare_exchanges;
    size_t spare_exchange_count;
    struct ring spare_portals;
    size_t spare_portal_count;
};

/* sessions.c */
MUST_CHECK bool sessions_add(struct session *session);
void sessions_remove(struct session *session);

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
/* Writes an error and acts on it. Returns false. */
bool session_fail(struct session *session, const struct error *error);
/* The same, for text that is refused before anything runs. */
void session_refuse(struct session *session, struct slice text, const struct error *error);
/* Acts on an error that has been written. */
void session_failed(struct session *session);
void session_warn(struct session *session, const char *sqlstate, const char *message);
/* Ends an implicit transaction, and writes ReadyForQuery. */
void session_ready(struct session *session);
/* Changes what one thing counts for against the session's limit, from `*charged` to `bytes`. */
MUST_CHECK bool session_charge(struct session *session, uint32_t *charged, size_t bytes,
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
    return session->caller.user->sql ? session->caller.source : NULL;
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

/* exchange.c. Each of the first three may finish at once, or leave the session waiting. */
void exchange_describe(struct session *session, struct prepared *prepared);
void exchange_bind(struct session *session, struct portal *portal);
/* `last`: the transaction ends straight afterwards, so nothing need be kept for it. */
void exchange_execute(struct session *session, struct portal *portal, uint32_t limit, bool last);
/* A blank one, made the session's. NULL without memory. */
struct exchange *exchange_take(struct session *session);
/* Stops its request, if that is under way. */
void exchange_stop(struct exchange *exchange);
/* Also takes it from the session. */
void exchange_drop(struct exchange *exchange);
void exchange_free(struct exchange *exchange);

/* results.c */
/* Writes those of ParseComplete and BindComplete that are owed, and among `replies`. */
void results_pay(struct session *session, unsigned replies);
void results_take(struct exchange *exchange, struct message message);
void results_fail(struct exchange *exchange, const struct error *error);
/* Sends what the portal holds, as far as the limit allows. That may fail the exchange. */
void results_send_held(struct exchange *exchange);
/* After the last reply. Drops the exchange. */
void results_finish(struct exchange *exchange);
uint64_t results_signature(struct slice columns_message);

/* answers.c */
/* Writes the replies of a ROUTE_PROXY or ROUTE_ANSWER request to exchange->answer. */
MUST_CHECK bool answers_write(struct exchange *exchange, struct error *error);

/* statements.c */
/* Whether this client may parse, bind or run the statement now. */
MUST_CHECK bool statement_admit(const struct session *session, const struct statement *statement,
                                struct error *error);
enum route statement_route(const struct session *session, const struct statement *statement);
bool statement_takes_snapshot(const struct statement *statement);
/* Whether its rows are what a match judges. */
bool statement_reads_data(const struct statement *statement);
/* Before it is sent, as it starts to run, and after it has run. */
MUST_CHECK bool statement_check(struct session *session, const struct statement *statement,
                                struct error *error);
void statement_warn(struct session *session, const struct statement *statement);
MUST_CHECK bool statement_conclude(struct exchange *exchange, struct error *error);

/* transaction.c */
/* Explicit; or made by a Query of several statements or, since PostgreSQL 18, by a pipeline. */
bool transaction_is_block(const struct session *session);
MUST_CHECK bool transaction_check_usable(const struct session *session, struct error *error);
struct transaction_modes transaction_modes(struct session *session);
MUST_CHECK bool transaction_set_modes(struct session *session, struct transaction_modes modes,
                                      struct error *error);
void transaction_end(struct session *session, bool commit);
void transaction_abort(struct session *session);
/* Gives up the lease if nothing needs it any more. */
void transaction_trim(struct session *session);
MUST_CHECK bool savepoint_set(struct session *session, const char *name, struct error *error);
MUST_CHECK bool savepoint_release(struct session *session, const char *name, struct error *error);
MUST_CHECK bool savepoint_roll_back(struct session *session, const char *name, struct error *error);
/* Checks and applies a change; a NULL value resets. */
MUST_CHECK bool transaction_change(struct session *session, struct setting_change change,
                                   struct error *error);

/* portals.c */
struct prepared *prepared_find(const struct session *session, struct slice name);
/* Replaces the unnamed statement. Any other name must be new. */
struct prepared *prepared_add(struct session *session, struct slice name, struct judged *judged,
                              const struct statement *statement, struct slice types,
                              struct error *error);
/* Keeps what the Source says of it. A failure changes nothing. */
MUST_CHECK bool prepared_describe(struct session *session, struct prepared *prepared,
                                  struct slice types, struct message columns, struct error *error);
struct slice prepared_types(const struct prepared *prepared);
struct slice prepared_columns(const struct prepared *prepared);
/* NULL is harmless, here and in portal_drop(). */
void prepared_drop(struct session *session, struct prepared *prepared);
void prepared_drop_all(struct session *session, bool unnamed_too);

struct portal *portal_find(const struct session *session, struct slice name);
MUST_CHECK bool portal_check_new(const struct session *session, struct slice name,
                                 struct error *error);
/* Replaces the unnamed portal. Any other name must be new. Copies the types and values. */
struct portal *portal_add(struct session *session, struct slice name, struct judged *judged,
                          const struct statement *statement, struct slice types,
                          const struct bind *bind, struct error *error);
/* Its name on the lease, where the unnamed portal is ours. */
struct slice portal_upstream_name(const struct portal *portal);
/* Has the lease's next request close it. */
void portal_close_upstream(struct session *session, struct slice name);
/* Counts what it now holds against the session. */
MUST_CHECK bool portal_charge(struct session *session, struct portal *portal, struct error *error);
/* Drops that many bytes of its rows, and their memory with the last. */
void portal_consume(struct session *session, struct portal *portal, size_t size);
void portal_drop(struct session *session, struct portal *portal);
/* Drops those made since that savepoint was set; all, for 0. */
void portals_drop_since(struct session *session, uint64_t savepoint);
bool portals_any_open(const struct session *session);
void portal_free(struct portal *portal);
