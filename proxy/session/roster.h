/* Things that a client names, as PostgreSQL keeps them: one unnamed, and the rest by 63 bytes. */
#pragma once

#include "protocol/ring.h"
#include "protocol/table.h"

enum {
    ROSTER_NAME_BYTES = 63
};

/* Embed it. */
struct named {
    struct table_entry entry; /* its key is the name */
    struct ring place;
};

/* The unnamed one is first in `all`, and not in the table: most clients never need a table. */
struct roster {
    struct table table;
    struct ring all; /* starts as an empty ring */
};

/* The part of a name that counts. */
struct slice roster_name(struct slice name);

struct named *roster_find(const struct roster *roster, struct slice name);
/* The name must be new. It is borrowed until the removal. Fails only without memory. */
[[nodiscard]] bool roster_add(struct roster *roster, struct named *named, struct slice name);
void roster_remove(struct roster *roster, struct named *named);
