/* A bounded queue of audit entries, from one thread to one other, with no lock. */
#pragma once

#include "proxy/watch/book.h"
#include "proxy/watch/entry.h"

enum {
    LANE_BYTES = 2 << 20
};

/* A zeroed lane is empty. */
struct lane {
    counter put; /* bytes, ever */
    counter refused;
    char bytes[LANE_BYTES];
    counter taken;
};

/* An entry, with room for its texts. */
struct parcel {
    struct audit_entry entry;
    char texts[ENTRY_TEXTS][ENTRY_TEXT_BYTES];
};

/* Copies the entry, or counts it as refused. Returns whether that made the lane half full. */
bool lane_put(struct lane *lane, struct audit_entry entry);

bool lane_is_empty(const struct lane *lane);
/* The lane must not be empty. */
void lane_take(struct lane *lane, struct parcel *parcel);
