/* How long each shape of request took last time. It forgets when two shapes collide. */
#pragma once

#include "protocol/base.h"

enum pace {
    PACE_UNKNOWN,
    PACE_QUICK, /* may share a write */
    PACE_STEADY,
    PACE_SLOW, /* planning is a small part of it, and a plan for the actual values may matter */
};

/* A zeroed one knows nothing. */
struct paces {
    uint32_t marks[2048];
};

enum pace pace_of(const struct paces *paces, uint64_t shape);
void pace_record(struct paces *paces, uint64_t shape, int64_t microseconds);
