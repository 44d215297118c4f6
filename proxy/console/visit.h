/* One request to the console, from its arrival to its answer, and the parts that answer it. */
#pragma once

#include "proxy/console/passes.h"
#include "proxy/server/address.h"
#include "proxy/server/staff.h"

#include <event2/http.h>

/* Those that libevent has no name for. */
enum {
    HTTP_LOGIN_NEEDED = 401,
    HTTP_NOT_ALLOWED = 403,
    HTTP_IN_CONFLICT = 409,
    HTTP_WRONG_TYPE = 415,
    HTTP_FAULTY = 422,
    HTTP_TOO_OFTEN = 429,
};

struct console {
    struct staff *staff;
    unsigned char key[SCRAM_KEY_BYTES]; /* for digests of what may hold a secret */
    struct passes passes;
};

struct visit {
    struct console *console;
    struct evhttp_request *request;
    struct config *config; /* a reference to the one that was in force on arrival */
    bool secure;
    struct peer peer;
    struct address host; /* from the Host header */
    const struct user *admin;
    struct node *body; /* of a POST: a map */
    struct buffer out; /* the answer's body */
};

/* visit.c. The main thread's loop keeps running until the visit ends. NULL without memory. */
struct visit *visit_new(struct console *console, struct evhttp_request *request, bool secure);
/* These three end the visit. The first two send `out`. */
void visit_send(struct visit *visit, int status, const char *type);
void visit_answer(struct visit *visit, int status);
/* Returns false, for `return visit_refuse(...)`. */
[[gnu::format(printf, 3, 4)]]
bool visit_refuse(struct visit *visit, int status, const char *format, ...);
/* "" if there is none. */
const char *visit_header(const struct visit *visit, const char *name);
/* The text of a member of the body; "" if there is none. */
const char *visit_text(const struct visit *visit, const char *key);

/* gate.c. Each ends the visit if it returns false. */
[[nodiscard]] bool gate_check_route(struct visit *visit);
[[nodiscard]] bool gate_check_origin(struct visit *visit);

/* Each of the rest ends the visit, now or later. */

/* entrance.c */
void entrance_log_in(struct visit *visit);
void entrance_log_out(struct visit *visit);
/* Sets `admin` from the cookie, and ends the visit only if it returns false. */
[[nodiscard]] bool entrance_admit(struct visit *visit);

/* catalog.c and figures.c */
void catalog_answer(struct visit *visit);
void figures_answer(struct visit *visit);

/* change.c */
void change_source(struct visit *visit);
void change_rule(struct visit *visit);

/* rehearsal.c */
void rehearsal_start(struct visit *visit);
