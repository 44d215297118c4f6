/* The admin statements: SHOW SOURCES, POOLS, CLIENTS and STATS, and RELOAD. */
#pragma once

#include "proxy/login/caller.h"
#include "proxy/server/worker.h"

struct admin_call;

bool admin_claims(const struct statement *statement);

/* As grounding_start() and grounding_abandon(). A user who is no admin gets 42501. */
struct admin_call *admin_start(struct worker *worker, const struct caller *caller,
                               struct request *request);
void admin_abandon(struct admin_call *call);
