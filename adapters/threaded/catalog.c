#include "adapters/threaded/catalog.h"

#include "protocol/cursor.h"

#include <stdlib.h>

enum {
    MOST_BYTES = 256 << 10
};

struct listing {
    struct table_entry entry;
    struct slice columns;
    char bytes[]; /* the table's name, then its columns */
};

void catalog_put_column(struct buffer *columns, struct slice name, struct shape shape)
{
    buffer_put(columns, (struct slice){(char *)&shape, sizeof shape});
    buffer_put_string(columns, name);
}

static void add_columns(struct inference *inference, struct slice columns)
{
    for (struct cursor cursor = cursor_on(columns); cursor.rest.size > 0;) {
        struct shape shape;
        memcpy(&shape, cursor_bytes(&cursor, sizeof shape).data, sizeof shape);
        infer_add_column(inference, cursor_string(&cursor), shape);
    }
}

static void free_listing(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct listing, entry));
}

void catalog_clear(struct catalog *catalog)
{
    table_clear(&catalog->tables, free_listing);
    catalog->bytes = 0;
}

static void remember(struct catalog *catalog, struct slice table, struct slice columns)
{
    size_t size = sizeof(struct listing) + table.size + columns.size;
    struct listing *listing = size <= MOST_BYTES ? malloc(size) : nullptr;

    if (!listing)
        return;
    if (catalog->bytes + size > MOST_BYTES)
        catalog_clear(catalog);
    memcpy(listing->bytes, table.data, table.size);
    memcpy(listing->bytes + table.size, columns.data, columns.size);
    listing->columns = (struct slice){listing->bytes + table.size, columns.size};
    if (table_add(&catalog->tables, &listing->entry, (struct slice){listing->bytes, table.size}))
        catalog->bytes += size;
    else
        free(listing);
}

/* Less is found out about a table the deeper it lies under views, so those are not kept. */
static void list(struct schema *schema, struct slice table, struct inference *inference)
{
    struct catalog *catalog = CONTAINER_OF(schema, struct catalog, schema);
    bool outermost = catalog->depth == 0;
    struct table_entry *known = outermost ? table_find(&catalog->tables, table) : nullptr;
    struct buffer columns = {};

    if (known) {
        add_columns(inference, CONTAINER_OF(known, struct listing, entry)->columns);
        return;
    }
    catalog->depth++;
    catalog->read(catalog, table, &columns);
    catalog->depth--;
    if (!columns.failed && buffer_size(&columns) > 0) {
        add_columns(inference, buffer_slice(&columns));
        if (outermost)
            remember(catalog, table, buffer_slice(&columns));
    }
    buffer_clear(&columns);
}

void catalog_init(struct catalog *catalog, catalog_reader *read)
{
    *catalog = (struct catalog){{list}, read};
}
