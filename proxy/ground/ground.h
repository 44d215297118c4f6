/* ground.check(), ground.require() and ground.fetch(). */
#pragma once

#include "proxy/login/caller.h"
#include "proxy/server/worker.h"

struct grounding;

/*
 * Answers a request whose statement is a call of one of the three, as a pool would: by `reply` and
 * `done`, for any goal, and never from within this call. It ignores `paused` and `session`.
 * The caller is borrowed as the request is. The result is valid until `done`; NULL without memory.
 */
struct grounding *grounding_start(struct worker *worker, const struct caller *caller,
                                  struct request *request);

/* Stops it, with no further callback. May be called from within `reply`. */
void grounding_abandon(struct grounding *grounding);
