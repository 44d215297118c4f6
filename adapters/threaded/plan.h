/* What a link remembers of the statements that it has run lately. */
#pragma once

#include "adapters/threaded/chore.h"
#include "protocol/table.h"

/* Of one text with one set of declared parameter types. */
struct plan {
    struct table_entry entry;
    struct ring recent;
    struct buffer key;
    struct buffer types;  /* struct parameter_type */
    struct buffer shapes; /* struct shape */
    void *prepared;       /* the driver's */
};

struct plans {
    struct table table;
    struct ring recent; /* the latest is last */
    size_t bytes;
    struct schema *schema;
    void (*release)(void *prepared); /* optional */
};

void plans_init(struct plans *plans, struct schema *schema, void (*release)(void *prepared));
/* Forgets every plan. It can be used again. */
void plans_clear(struct plans *plans);

/* Finds or makes the chore's plan, valid until the next call, and gives parameters their peers.
 */
struct plan *plans_get(struct plans *plans, struct chore *chore, struct error *error);

/* One of the `width` shapes in a buffer; unknown if inference found another number of columns. */
struct shape plan_shape(const struct buffer *shapes, size_t index, size_t width);
