/* One check applied to one action: what to ask the Source, and what its replies come to. */
#pragma once

#include "policy/match/matcher.h"
#include "policy/rules/action.h"
#include "policy/rules/check.h"
#include "policy/rules/lookup.h"
#include "protocol/bind.h"
#include "protocol/message.h"

enum outcome {
    OUTCOME_OPEN, /* not asked, or not answered yet */
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_ERROR, /* the Source gave no answer, so `on_error` decides */
};

/* A zeroed probe is safe to clear. */
struct probe {
    const struct check *check;
    struct slice value; /* of the argument under check */

    /* The question: parameters for the check's query, or a lookup. */
    struct slice types;
    struct bind bind;
    struct lookup lookup;

    enum outcome outcome;
    char sqlstate[6]; /* of an OUTCOME_ERROR */
    char *reason;     /* of a failure or an error; holds no value; NULL without memory */
    /* Set by the asker: the client cut the Source's time short, so a timeout is no outage. */
    bool hurried;

    struct buffer wire;
    struct match *match;
    struct reading reading;
    struct matcher matcher;
    bool described;
};

/* Binds the action, which is borrowed and is what `scope` looks in. The outcome may be a failure.
 */
void probe_begin(struct probe *probe, const struct check *check, const struct action *action,
                 struct scope *scope, int64_t now);
void probe_clear(struct probe *probe);

/* Takes the replies to a REQUEST_EXECUTE. The first outcome stands. */
void probe_reply(struct probe *probe, struct message message);
/* There are no more replies. It has an outcome after this. */
void probe_end(struct probe *probe);
/* Forgets an error, to be asked again. */
void probe_reopen(struct probe *probe);

enum verdict probe_verdict(const struct probe *probe);
