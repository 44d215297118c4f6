/* One thing asked of a Source, and the way its answer comes back: as PostgreSQL's own messages. */
#pragma once

#include "policy/guard/statement.h"
#include "policy/rules/lookup.h"
#include "protocol/bind.h"
#include "protocol/message.h"
#include "protocol/pairs.h"
#include "protocol/ring.h"
#include "runtime/loop.h"

/*
 * Each comment lists the replies. ParseComplete and BindComplete may come first, a NoticeResponse
 * anywhere, and an ErrorResponse ends any of them.
 */
enum request_goal {
    /* ParameterDescription; then RowDescription, in text format, or NoData. */
    REQUEST_DESCRIBE,
    /* RowDescription, in the formats that `bind` asks for, or NoData. Nothing is run. */
    REQUEST_BIND,
    /* As REQUEST_BIND; then rows; then CommandComplete, or PortalSuspended at `row_limit`. */
    REQUEST_EXECUTE,
};

/* A statement that the client has prepared under a name. */
struct named_statement {
    struct slice name;
    struct slice text;
    struct slice types;
    bool by_sql; /* `text` is a PREPARE */
};

/* A client's session, as far as an adapter with ADAPTER_SESSIONS must reproduce it. */
struct request_session {
    struct slice settings; /* names and values, each NUL-terminated, for this statement alone */
    /* What a statement that sees prepared statements must find, and nothing else. */
    const struct named_statement *prepared;
    size_t prepared_count;
    bool sees_prepared;
    /* Settings to report as ParameterStatus once the statement has run; NUL-terminated names. */
    struct slice read_back;
    bool doubts_names; /* the statement's `presumed` names must be looked up, for `shadowed` */

    /* The rest needs a lease. */
    struct transaction_modes modes;
    struct slice closed_portals; /* NUL-terminated names, to be closed first */
    struct slice portal;         /* runs the statement in this portal, and keeps that */
    bool portal_exists;          /* it is open already, so `statement` is not used */
};

struct request {
    /* Set by the asker. All is borrowed until `done` is called or the request is abandoned. */
    enum request_goal goal;
    const char *user;                  /* whose turn it takes at the pool; or NULL */
    const struct statement *statement; /* for a Source with a dialect */
    const struct lookup *lookup;       /* for one with ADAPTER_RECORDS */
    struct slice types;                /* the Parse message's OIDs; see bind_declared_type() */
    struct bind bind;
    uint32_t row_limit; /* 0 for none */
    int timeout_ms;     /* 0 for the Source's own, which is also the ceiling */
    struct request_session session;
    struct lease *lease; /* the transaction to run in; NULL for one of its own */
    bool repeated;       /* seen before, so worth preparing; the pool clears it if it was slow */
    uint64_t shape;      /* alike for requests that should take as long as each other; or 0 */
    /* The body is borrowed for the call. It may abandon the request. */
    void (*reply)(struct request *request, struct message message);
    /* Called once, last, and never from within the call that submitted the request. */
    void (*done)(struct request *request);

    /* Set by the asker at any time. The adapter holds back further replies until it is resumed. */
    bool paused;

    /* Set by the adapter. */
    char sqlstate[6];   /* of its error, or "" */
    int retry_after_ms; /* how long a Source that failed asked us to wait; or 0 */
    bool shadowed;      /* a presumed name may be a user's; set before the columns are sent */

    /* The pool's. */
    struct pool *pool;
    struct line *line;
    struct link *link;
    struct ring queue;
    struct event timer;
    int64_t deadline; /* by clock_monotonic() */
    int64_t submitted;
    int64_t started; /* when a link took it */
    unsigned attempts;
    bool quick; /* so it may share a write */
};

/* A client may shorten a timeout, but neither lengthen it nor turn it off with 0. */
static inline int timeout_under(int ceiling_ms, int own_ms)
{
    return own_ms > 0 && own_ms < ceiling_ms ? own_ms : ceiling_ms;
}

/* As many as are declared or as the statement uses, whichever is more. */
size_t request_parameter_count(const struct request *request);
/* Appends a caller's context as settings, for a Source with `forward_context`. */
void request_put_context(struct buffer *settings, const struct pairs *context);

void request_note_error(struct request *request, struct slice error_body);

/* Every reply goes through here. */
static inline void request_reply(struct request *request, struct message message)
{
    if (message.type == BACKEND_ERROR)
        request_note_error(request, message.body);
    request->reply(request, message);
}

/* Hands the asker an ErrorResponse. */
void request_reply_error(struct request *request, const struct error *error);
/*
 * Gives a whole answer that the proxy has made itself, and calls `done`. It stops once `*request`
 * is NULL, which abandoning it at any reply must bring about.
 */
void request_answer(struct request *const *request, const struct buffer *replies);
