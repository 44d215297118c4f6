/* Puts a trial's open checks to their Sources, all at once, and tries again where they ask. */
#pragma once

#include "policy/rules/trial.h"
#include "proxy/server/worker.h"

struct inquiry;

struct inquiry_terms {
    struct worker *worker;
    const struct config *config;
    int timeout_ms; /* the client's; 0 for each Source's own, which is also the ceiling */
    /* Called once every probe has an outcome, and never from within inquiry_start(). */
    void (*done)(void *context);
    void *context;
    const char *user; /* as in a request */
};

/* The trial must have an open probe, and is borrowed until the inquiry is freed. */
struct inquiry *inquiry_start(struct trial *trial, const struct inquiry_terms *terms,
                              struct error *error);

/* Stops what is still under way, with no further callback. Harmless for NULL, and within `done`. */
void inquiry_free(struct inquiry *inquiry);
