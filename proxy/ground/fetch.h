/* A call of ground.fetch(), passed on to the connection's Source. */
#pragma once

#include "policy/rules/action.h"
#include "proxy/login/caller.h"
#include "proxy/server/worker.h"

struct fetch;

/* All is borrowed until the fetch is freed. */
struct fetch_terms {
    struct worker *worker;
    const struct caller *caller;
    struct request *asker; /* gets the replies */
    const struct action *action;
    struct slice path; /* C strings, or NULL slices */
    struct slice select;
    /* Called after the last reply, and never from within fetch_start(). */
    void (*done)(void *context);
    void *context;
};

[[nodiscard]] bool fetch_is_permitted(const struct caller *caller, struct error *error);

struct fetch *fetch_start(const struct fetch_terms *terms, struct error *error);

/* Stops it, with no further callback. Harmless for NULL, and within a callback. */
void fetch_free(struct fetch *fetch);
