/*
 * One connection to PostgreSQL, after libpq has logged in and handed over its socket.
 *
 * It works in rounds. A round is one write that ends with one Sync, and carries one or more
 * errands: a request each, inside a transaction or savepoint that is never committed. For every
 * message written (round.c) a step is queued, and each reply must fit the first step (replies.c).
 */
#pragma once

#include "adapters/postgres/postgres.h"
#include "protocol/table.h"
#include "runtime/stream.h"

#include <libpq-fe.h>

/* The reply that ends a step. */
enum awaited {
    AWAIT_PARSE,
    AWAIT_BIND,
    AWAIT_CLOSE,
    AWAIT_PARAMETERS,
    AWAIT_COLUMNS,
    AWAIT_RESULT,
    AWAIT_READY,
    AWAIT_NOTHING, /* marks the end of an errand */
};

/* Whose step it is, and so what becomes of its rows and its error. */
enum purpose {
    PURPOSE_FRAME,     /* our transaction control: an error closes the connection */
    PURPOSE_SETUP,     /* the client's session: an error is the request's */
    PURPOSE_REQUEST,   /* every reply is the request's */
    PURPOSE_VETTING,   /* rows say whether a function is refused */
    PURPOSE_SHADOWS,   /* a row says that a user's object has a system name */
    PURPOSE_READ_BACK, /* rows are settings */
};

struct step {
    enum awaited awaited;
    enum purpose purpose;
    const char *tag; /* the CommandComplete that it must have, or NULL */
};

enum errand_state {
    ERRAND_VETTING, /* its functions are being looked up; the statement follows in another round */
    ERRAND_PLANNED, /* sent under a name that may have gone stale, until it has been bound */
    ERRAND_SENT,
    ERRAND_FLOWING, /* the asker has had rows, so it cannot be repeated */
    ERRAND_AGAIN,   /* waits for the next round */
};

struct errand {
    struct request *request; /* NULL once it is finished, returned or abandoned */
    enum errand_state state;
    bool vetted;
    bool unplanned; /* must be parsed afresh */
};

enum phase {
    PHASE_IDLE,
    PHASE_ANSWERING,
    PHASE_STALLED,   /* its errands have gone elsewhere; it may have been a false alarm */
    PHASE_DRAINING,  /* nobody wants the replies; they may yet come quickly */
    PHASE_CANCELING, /* a helper thread is sending the cancel; nothing may be sent meanwhile */
    PHASE_CANCELED,  /* if it does not stop now, its backend is terminated */
};

struct postgres_link {
    struct link link;
    struct stream stream;
    PGconn *connection;
    char *started_at; /* tells its backend from a later one with the same process id */

    enum phase phase;
    bool failed;       /* to be closed as soon as no helper thread uses it */
    bool runaway;      /* its statement may still be running */
    bool leased;       /* a lease's transaction is open */
    bool has_snapshot; /* and sees the catalog as it was when that began */
    char status;       /* of the last ReadyForQuery */
    unsigned strayed;  /* a bit for each pinned setting that the server reports as changed */
    struct event timer;
    struct job cancel;
    bool cancel_taken; /* the job's result */
    int64_t sent_at;

    struct errand errands[PIPELINE_DEPTH];
    size_t errand_count;
    size_t front;        /* the errand that replies belong to */
    struct buffer steps; /* of struct step */

    /* Hidden code may leave advisory locks behind, which no rollback releases. */
    struct event sweeper;
    int64_t sweep_at; /* 0 if nothing has run since the last sweep */

    /* What is prepared upstream. */
    struct table plans;
    uint32_t commands;  /* a bit for each of ours */
    bool plans_unsure;  /* they are to be dropped, and no name is used until then */
    bool plans_changed; /* in this round */
    int64_t plans_expire;
    struct buffer scratch;

    struct table cleared; /* uses of functions that the catalog allowed */
    int64_t cleared_expire;
};

static inline struct postgres_link *postgres_link_of(struct link *link)
{
    return (struct postgres_link *)link;
}

/* conninfo.c */
/* For the caller to free; NULL without memory. With `beside`, it names that connection's server. */
char *postgres_conninfo(const struct postgres_source *source, PGconn *beside);

/* login.c: all the I/O that libpq does, which blocks. */
struct link *postgres_connect(struct source *source, struct error *error);
void postgres_close(struct link *base);
bool postgres_inspect(struct source *source, struct buffer *report, struct error *error);
/* False if the server has not taken it within connect_timeout, so that it may land at any time. */
bool postgres_cancel(struct postgres_link *link);

/* link.c: events, timers and the phases. */
bool postgres_attach(struct link *base);
void postgres_detach(struct link *base);
void postgres_submit(struct link *link, struct request *request);
void postgres_flush(struct link *base);
void postgres_abandon(struct link *base, struct request *request);
void postgres_resume(struct link *link);
void postgres_release(struct link *base);
/* The round's ReadyForQuery has come. */
void link_round_over(struct postgres_link *link);
/* Gives up the connection. Requests that have had no row go to another. */
void link_fail(struct postgres_link *link, const char *reason);
/* Each takes the errand's request from it. An `error` becomes its last reply. */
void errand_finish(struct postgres_link *link, struct errand *errand, const struct error *error);
void errand_return(struct postgres_link *link, struct errand *errand, const struct error *cause);

/* round.c: what is written. */
void round_add_errand(struct postgres_link *link, struct errand *errand);
/* Undoes a failed statement. */
void round_add_recovery(struct postgres_link *link);
/* Ends a lease's transaction. */
void round_add_rollback(struct postgres_link *link);
void round_add_sweep(struct postgres_link *link);
void round_send(struct postgres_link *link);
void plans_forget(struct postgres_link *link);

/* replies.c: what is read. Stops at a paused request. */
void replies_read(struct postgres_link *link);

/* functions.c: which functions a statement may call. */
extern const char functions_query[];
extern const char functions_shadows_query[];
bool functions_are_cleared(struct postgres_link *link, const struct function_use *use);
/* Judges one row of functions_query, and remembers a use that is allowed. */
bool functions_judge(struct postgres_link *link, struct slice row, struct error *error);
void functions_forget(struct postgres_link *link);
