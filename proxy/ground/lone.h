/* A worker with no server round it, for commands that ask Sources and wait for the answer. */
#pragma once

#include "proxy/server/worker.h"

/* Borrows the configuration. Fails only without memory. */
[[nodiscard]] bool lone_open(struct worker *worker, struct config *config);
/* Runs its loop until a callback has raised the flag. */
void lone_wait(struct worker *worker, const bool *done);
void lone_close(struct worker *worker);
