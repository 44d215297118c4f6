/* The columns of the tables that a link has looked at, so that new text need not ask again. */
#pragma once

#include "policy/dialect/infer.h"
#include "protocol/table.h"

struct catalog;

/* Calls catalog_put_column() for each column of a table, which is named as SQL would name it. */
typedef void catalog_reader(struct catalog *catalog, struct slice table, struct buffer *columns);

struct catalog {
    struct schema schema; /* for inference */
    catalog_reader *read;
    unsigned depth; /* of calls of `read`, which may infer a view's columns */
    struct table tables;
    size_t bytes;
};

void catalog_init(struct catalog *catalog, catalog_reader *read);
/* Forgets every table. It can be used again. */
void catalog_clear(struct catalog *catalog);

void catalog_put_column(struct buffer *columns, struct slice name, struct shape shape);
