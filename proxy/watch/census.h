/* Asks each worker in turn for what only its own thread may look at. */
#pragma once

#include "proxy/pool/pool.h"
#include "proxy/server/circuit.h"

/* Set the first five on a zeroed census, and keep it alive until `done` is called. */
struct census {
    struct staff *staff;
    struct loop *loop; /* the asker's: the main thread's, or that of a worker with a client */
    const struct config *config;
    void (*visit)(struct census *census, struct worker *worker); /* on its thread; optional */
    void (*done)(struct census *census);                         /* on `loop` */

    struct pool_facts *pools; /* for each Source of `config`; valid until `done` returns */

    struct task step; /* to the main thread, and back */
    struct circuit circuit;
};

/* Fails only without memory. */
[[nodiscard]] bool census_start(struct census *census);
