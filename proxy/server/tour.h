/* One task that goes from the main thread to each worker in turn, and back. */
#pragma once

#include "runtime/loop.h"

struct staff;
struct worker;

/* Set the first three, and keep it alive until `done` is called. */
struct tour {
    struct staff *staff;
    void (*visit)(struct tour *tour, struct worker *worker); /* on its thread */
    void (*done)(struct tour *tour);                         /* on the main thread */

    struct task step;
    unsigned visited;
};

/* On the main thread. Tours cannot overtake each other, and no worker finishes before its turn. */
void tour_start(struct tour *tour);
