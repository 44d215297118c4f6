#include "proxy/pool/pace.h"

enum {
    QUICK_US = 2500,
    SLOW_US = 20000,
    PACE_MASK = 3, /* a mark is the high half of a shape, with the pace in these bits */
};

static uint32_t mark_of(uint64_t shape)
{
    return (uint32_t)(shape >> 32) & ~(uint32_t)PACE_MASK;
}

enum pace pace_of(const struct paces *paces, uint64_t shape)
{
    uint32_t difference = paces->marks[shape % COUNT_OF(paces->marks)] ^ mark_of(shape);
    return shape && difference <= PACE_MASK ? (enum pace)difference : PACE_UNKNOWN;
}

void pace_record(struct paces *paces, uint64_t shape, int64_t microseconds)
{
    enum pace pace = microseconds < SLOW_US ? PACE_STEADY : PACE_SLOW;

    if (microseconds < QUICK_US)
        pace = PACE_QUICK;
    paces->marks[shape % COUNT_OF(paces->marks)] = mark_of(shape) | pace;
}
