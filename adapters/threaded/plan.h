/* What a link remembers of the statements that it has run lately. */
#pragma once

#include "adapters/threaded/catalog.h"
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
    struct catalog catalog;
    void (*release)(void *prepared); /* optional */
};

void plans_init(struct plans *plans, catalog_reader *read, void (*release)(void *prepared));
/* Forgets the oldest while there are too many. */
void plans_trim(struct plans *plans);
/* Forgets every plan and table. It can be used again. */
void plans_clear(struct plans *plans);

/* Finds or makes the chore's plan, and gives its parameters their peers. */
struct plan *plans_get(struct plans *plans, struct chore *chore, struct error *error);

/* One of the `width` shapes in a buffer; unknown if inference found another number of columns. */
struct shape plan_shape(const struct buffer *shapes, size_t index, size_t width);
