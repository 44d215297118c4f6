#include "adapters/mysql/connection.h"

#include "protocol/values/decimal.h"

enum {
    BINARY_CHARSET = 63,
    /* Holds any number. With less, the library would round a double to fit. */
    ROOM_BYTES = 512,
    BITS_IN_INT8 = 63,
};

static const struct {
    enum enum_field_types field;
    uint32_t type;
    uint32_t if_unsigned;
} types[] = {
    {MYSQL_TYPE_TINY, TYPE_INT2},
    {MYSQL_TYPE_YEAR, TYPE_INT2},
    {MYSQL_TYPE_SHORT, TYPE_INT2, TYPE_INT4},
    {MYSQL_TYPE_INT24, TYPE_INT4},
    {MYSQL_TYPE_LONG, TYPE_INT4, TYPE_INT8},
    {MYSQL_TYPE_LONGLONG, TYPE_INT8, TYPE_NUMERIC},
    {MYSQL_TYPE_DECIMAL, TYPE_NUMERIC},
    {MYSQL_TYPE_NEWDECIMAL, TYPE_NUMERIC},
    {MYSQL_TYPE_FLOAT, TYPE_FLOAT4},
    {MYSQL_TYPE_DOUBLE, TYPE_FLOAT8},
    {MYSQL_TYPE_DATE, TYPE_DATE},
    {MYSQL_TYPE_DATETIME, TYPE_TIMESTAMP},
    {MYSQL_TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ},
    {MYSQL_TYPE_JSON, TYPE_JSON},
    {MYSQL_TYPE_NULL, TYPE_TEXT},
};

static bool has_attribute(const MYSQL_FIELD *field, enum mariadb_field_attr_t kind,
                          const char *value)
{
    MARIADB_CONST_STRING attribute = {};

    return mariadb_field_attr(&attribute, field, kind) == 0 &&
           slice_is((struct slice){attribute.str, attribute.length}, value);
}

static uint32_t type_of(const MYSQL_FIELD *field)
{
    bool stored = field->org_table_length > 0;

    if (field->length == 1 &&
        (field->type == MYSQL_TYPE_BIT || (field->type == MYSQL_TYPE_TINY && stored)))
        return TYPE_BOOL;
    if (field->type == MYSQL_TYPE_BIT)
        return field->length > BITS_IN_INT8 ? TYPE_NUMERIC : TYPE_INT8;
    /* A computed time, such as a difference, may be negative or longer than a day. */
    if (field->type == MYSQL_TYPE_TIME)
        return stored ? TYPE_TIME : TYPE_INTERVAL;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].field == field->type)
            return (field->flags & UNSIGNED_FLAG) && types[i].if_unsigned ? types[i].if_unsigned
                                                                          : types[i].type;
    }
    if (has_attribute(field, MARIADB_FIELD_ATTR_FORMAT_NAME, "json"))
        return TYPE_JSON;
    if (has_attribute(field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME, "uuid"))
        return TYPE_UUID;
    return field->charsetnr == BINARY_CHARSET ? TYPE_BYTEA : TYPE_TEXT;
}

struct shape column_shape_of(const MYSQL_FIELD *field)
{
    return shape_of(type_of(field));
}

static MYSQL_BIND *binds_of(const struct mysql_link *link)
{
    return (void *)link->result_binds.data;
}

/* Each bind is followed, further on in the same buffer, by the room that it fetches into. */
bool columns_bind(struct mysql_link *link, MYSQL_STMT *statement, struct error *error)
{
    size_t width = link->threaded.chore.width;

    if (!buffer_reserve(&link->result_binds, width * (sizeof(MYSQL_BIND) + ROOM_BYTES)))
        return error_no_memory(error);
    MYSQL_BIND *binds = binds_of(link);
    for (size_t i = 0; i < width; i++) {
        binds[i] = (MYSQL_BIND){
            .buffer_type = MYSQL_TYPE_STRING,
            .buffer = (char *)(binds + width) + i * ROOM_BYTES,
            .buffer_length = ROOM_BYTES,
            .length = &binds[i].length_value,
            .is_null = &binds[i].is_null_value,
        };
    }
    return !mysql_stmt_bind_result(statement, binds) ||
           errors_translate(link->server, statement, error);
}

/* Fetches a value that was too long for its room. */
static bool fetch_whole(MYSQL_STMT *statement, size_t index, struct buffer *room,
                        struct slice *value)
{
    unsigned long size = value->size;

    buffer_reset(room);
    MYSQL_BIND bind = {
        .buffer_type = MYSQL_TYPE_STRING,
        .buffer = buffer_reserve(room, size + 1),
        .buffer_length = size + 1,
        .length = &size,
    };
    value->data = bind.buffer;
    return bind.buffer && mysql_stmt_fetch_column(statement, &bind, (unsigned)index, 0) == 0;
}

/* An expression of type BIT, which has the flag, is sent as digits. */
static bool holds_raw_bits(const MYSQL_FIELD *field)
{
    return field->type == MYSQL_TYPE_BIT && !(field->flags & BINARY_FLAG);
}

static struct slice print_bits(struct buffer *room, struct slice bits)
{
    uint64_t number = 0;

    for (size_t i = 0; i < bits.size; i++)
        number = number << 8 | (unsigned char)bits.data[i];
    buffer_reset(room);
    decimal_put(room, number, 1);
    return buffer_slice(room);
}

bool columns_read(struct mysql_link *link, MYSQL_STMT *statement, struct error *error)
{
    struct chore *chore = &link->threaded.chore;

    for (size_t i = 0; i < chore->width; i++) {
        const MYSQL_BIND *bind = &binds_of(link)[i];
        const MYSQL_FIELD *field = &statement->fields[i];
        struct cell *cell = &chore->cells[i];
        bool binary = cell->shape.type == TYPE_BYTEA;
        struct slice value = {bind->buffer, bind->length_value};

        chore->values[i] = (struct slice){};
        if (bind->is_null_value)
            continue;
        if (value.size > ROOM_BYTES &&
            !fetch_whole(statement, i, binary ? &chore->scratch : &cell->room, &value))
            return error_no_memory(error);
        if (binary)
            chore_set_bytes(chore, i, value);
        else if (holds_raw_bits(field))
            chore->values[i] = print_bits(&cell->room, value);
        else
            chore->values[i] = value;
    }
    return true;
}
