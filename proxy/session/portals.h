/* A client's portals, which its transaction owns. A cursor is one, as it is in PostgreSQL. */
#pragma once

#include "protocol/bind.h"
#include "proxy/session/roster.h"
#include "proxy/session/scripts.h"

struct session;

enum portal_state {
    PORTAL_BOUND,
    PORTAL_OPEN,      /* upstream, on the transaction's lease; a cursor always is */
    PORTAL_FINISHED,  /* it has run, and any rows not yet sent are in `rows` */
    PORTAL_TRUNCATED, /* likewise, but more rows came than could be kept */
    PORTAL_FAILED,
};

struct portal {
    struct named named;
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

static inline struct slice portal_name(const struct portal *portal)
{
    return portal->named.entry.key;
}

struct portal *portal_find(const struct session *session, struct slice name);
[[nodiscard]] bool portal_check_new(const struct session *session, struct slice name,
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
[[nodiscard]] bool portal_charge(struct session *session, struct portal *portal,
                                 struct error *error);
/* Drops that many bytes of its rows, and their memory with the last. */
void portal_consume(struct session *session, struct portal *portal, size_t size);
/* NULL is harmless. */
void portal_drop(struct session *session, struct portal *portal);
/* Drops those made since that savepoint was set; all, for 0. */
void portals_drop_since(struct session *session, uint64_t savepoint);
bool portals_any_open(const struct session *session);
/* What they have taken from the client or hold for it, in bytes of memory. */
size_t portals_backlog(const struct session *session);
/* Frees a spare one. */
void portal_free(struct portal *portal);
