/* One request of a session, and what becomes of its replies. */
#pragma once

#include "adapters/request.h"
#include "policy/match/matcher.h"
#include "proxy/session/statements.h"

struct portal;
struct prepared;

enum exchange_state {
    EXCHANGE_PASSING,  /* rows go to the client, up to the limit, and then to the portal */
    EXCHANGE_MATCHING, /* all go to the portal, until the last has passed */
    EXCHANGE_FULL,     /* the portal can keep no more */
    EXCHANGE_FAILED,   /* the error has been written */
};

/* A worker reuses them, buffers and all. */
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

    struct named_statement *shown; /* the prepared statements that the request may see */
    struct exchange *next_spare;

    /* These keep their memory from one use to the next. */
    struct matcher matcher;
    struct buffer settings;
    struct buffer read_back; /* names */
    struct buffer learned;   /* their values; or the types of a statement being described */
    struct buffer answer;
};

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

/* mirror.c */
/* Fills in the request's `session` and `lease`. Fails only without memory. */
[[nodiscard]] bool mirror_session(struct exchange *exchange, bool last);

/* results.c */
/* Writes those of ParseComplete and BindComplete that are owed, and among `replies`. */
void results_pay(struct session *session, unsigned replies);
void results_take(struct exchange *exchange, struct message message);
void results_fail(struct exchange *exchange, const struct error *error);
/* Sends what the portal holds, as far as the limit allows. That may fail the exchange. */
void results_send_held(struct exchange *exchange);
/* After the last reply. Drops the exchange. */
void results_finish(struct exchange *exchange);
/* Alike for descriptions whose columns have the same names and types. Never 0. */
uint64_t results_signature(struct slice columns_message);

/* answers.c */
/* Writes the replies of a ROUTE_PROXY or ROUTE_ANSWER request to exchange->answer. */
[[nodiscard]] bool answers_write(struct exchange *exchange, struct error *error);
