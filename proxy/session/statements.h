/* What each kind of statement may do, who runs it, and what it does to the session. */
#pragma once

#include "policy/guard/statement.h"

struct exchange;
struct session;

enum route {
    ROUTE_PROXY,  /* no rows; the statement's `conclude` does it all */
    ROUTE_ANSWER, /* rows that the proxy makes */
    ROUTE_GROUND,
    ROUTE_ADMIN,
    ROUTE_SOURCE,
};

/* Whether this client may parse, bind or run the statement now. */
[[nodiscard]] bool statement_admit(const struct session *session, const struct statement *statement,
                                   struct error *error);
enum route statement_route(const struct session *session, const struct statement *statement);
bool statement_takes_snapshot(const struct statement *statement);
/* Whether its rows are what a match judges. */
bool statement_reads_data(const struct statement *statement);
/* Before it is sent, as it starts to run, and after it has run. */
[[nodiscard]] bool statement_check(struct session *session, const struct statement *statement,
                                   struct error *error);
void statement_warn(struct session *session, const struct statement *statement);
[[nodiscard]] bool statement_conclude(struct exchange *exchange, struct error *error);
