/* Who is connected, and what was fixed at login. */
#pragma once

#include "policy/match/match.h"
#include "protocol/login/startup.h"
#include "proxy/config/config.h"

struct caller {
    struct config *config; /* a reference */
    const struct user *user;
    struct source *source;  /* NULL for the database "groundwire" */
    struct match *match;    /* NULL if results are not matched */
    struct pairs context;   /* the user's pinned fields, and the client's */
    struct pairs arguments; /* ground.arg.* */
    struct rules *rules;    /* ground.rule.*; or NULL */
    bool brought_context;   /* the client gave a ground.ctx.* */
    bool brought_match;
    struct strings rule_names;   /* of `rules` */
    struct strings rule_sources; /* the Sources that they name */
    char address[IP_TEXT_BYTES]; /* the client's own, also behind a trusted balancer */
};

/*
 * Fills in what the startup packet asks for, given `config` and an authenticated `user`. It judges
 * the queries of ground.rule.*, so it needs the stack that the guard does. Clear it also on
 * failure.
 */
[[nodiscard]] bool caller_build(struct caller *caller, const struct startup *startup,
                                struct error *error);

/*
 * Moves a caller to another configuration: `config`, `user` and `source` change, and the old ones
 * may be freed. Fails with 57P01, and changes nothing, if the connection must end instead.
 */
[[nodiscard]] bool caller_refresh(struct caller *caller, struct config *config,
                                  struct error *error);

/* Frees all that it holds. A zeroed caller is safe to clear. */
void caller_clear(struct caller *caller);
