/* One task that goes from the main thread to each worker in turn, and back. */
#pragma once

#include "runtime/loop.h"

struct staff;
struct worker;

/* Set the first three, and keep it alive until `done` is called. */
struct circuit {
    struct staff *staff;
    void (*visit)(struct circuit *circuit, struct worker *worker); /* on its thread */
    void (*done)(struct circuit *circuit);                         /* on the main thread */

    struct task step;
    unsigned visited;
};

/* On the main thread. None can overtake another, and no worker finishes before its turn. */
void circuit_start(struct circuit *circuit);
