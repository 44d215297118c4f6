/* The demo's tour: real statements, sent by libpq, with what came back. */
#pragma once

#include "proxy/commands/single.h"

#define TOUR_SOURCE "billing"

/* The SQL that makes the database, and the `rules:` that the tour calls. */
extern const char tour_database[];
extern const char tour_rules[];

/* False if any step did not end as it should. */
bool tour_run(const struct single *single, const struct server_address *address);

/* Prints what to paste into a shell or into Python. */
void tour_invite(struct slice url);
