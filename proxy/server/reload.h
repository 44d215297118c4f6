/* Replacing the configuration of a running server, all or nothing. */
#pragma once

#include "proxy/server/circuit.h"

/* Set `loop` and `done` on a zeroed struct, and keep it and the loop alive until `done` has run. */
struct reload {
    struct loop *loop;
    struct task done; /* posted to `loop` once every worker has the new one, or none will */
    bool applied;
    struct buffer faults; /* unless applied, a line for each; the asker clears it */

    /* The rest is for reload.c. */
    struct task begin;
    struct circuit circuit;
    struct config *config;
};

/* Reads the files again, on the main thread, and logs the outcome. From any thread. */
void reload_request(struct staff *staff, struct reload *reload);
