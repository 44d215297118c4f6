/*
 * The only adapters of this program, whose Sources answer as a plot says. "mirror" has sessions, as
 * PostgreSQL does, and "plain" has none. They require that all they are asked is allowed.
 */
#pragma once

#include "adapters/adapter.h"

enum fate {
    FATE_NONE,
    FATE_MISMATCH, /* the row numbered `step` fails status=ok */
    FATE_WIDE,     /* rows fill the client's socket */
    FATE_RETYPED,  /* a column has another type */
    /* The rest happen after `step` replies. */
    FATE_NOTICE,
    FATE_ERROR,
    FATE_RETURN, /* to the pool, unless a row has gone */
    FATE_BREAK,
    FATE_CANCEL,
    FATE_RELOAD,
    FATE_COUNT,
};

/* What becomes of one request. */
struct plot {
    unsigned rows;
    enum fate fate;
    unsigned step;
};

/* The second value of each row. The first is its status. */
struct stamp {
    [[gnu::nonstring]] char magic[4];
    uint32_t result; /* counts from 0 */
    uint32_t row;
    uint32_t rows;
    uint32_t flags; /* STAMP_... */
};

#define STAMP_MAGIC "\0row"

enum {
    STAMP_MISMATCH = 1 << 0, /* some row of this result fails the match */
    STAMP_EXEMPT = 1 << 1,   /* a driver's probe or a setting, which no match judges */
};

struct puppetry {
    struct slice plots; /* for requests in turn; any further one gets two good rows */
    bool matched;       /* the client has a ground.match */
    bool confined;      /* it may not send SQL, so only `rule_query` may arrive */
    const char *rule_query;
    void (*cancel)(void);
    void (*reload)(void);
};

void puppets_begin(const struct puppetry *puppetry);
/* Gives the replies that are due, up to the next event. Returns false if there were none. */
bool puppets_step();
