#include "adapters/sqlite/connection.h"

#include "protocol/values/codec.h"
#include "protocol/values/decimal.h"
#include "protocol/values/moment.h"

#include <endian.h>
#include <math.h>

/* The largest integer up to which a double holds them all. */
#define EXACT_INTEGERS 0x1p53
/* A difference of this much of a numeric's last place is the noise of binary arithmetic. */
#define NOISE 1e-6

static const char *const storage_classes[] = {
    [SQLITE_INTEGER] = "an integer",
    [SQLITE_FLOAT] = "a real number",
    [SQLITE_TEXT] = "text",
    [SQLITE_BLOB] = "a blob",
};

/*
 * Most values are amounts, which need no search for their digits: no two numbers of up to 15 digits
 * give the same double. False for any other value.
 */
static bool put_amount(struct buffer *out, double real)
{
    constexpr int PLACES = 4;
    constexpr int UNIT = 10000;
    double units = round(fabs(real) * UNIT);

    if (units == 0 || units >= 1e15 || units / UNIT != fabs(real))
        return false;
    uint64_t fraction = (uint64_t)units % UNIT;
    size_t places = PLACES;

    if (real < 0)
        buffer_put_u8(out, '-');
    decimal_put(out, (uint64_t)units / UNIT, 1);
    if (fraction == 0)
        return true;
    for (; fraction % 10 == 0; fraction /= 10)
        places--;
    buffer_put_u8(out, '.');
    decimal_put(out, fraction, places);
    return true;
}

/* The shortest digits that give the same double back. */
static void put_real(struct buffer *out, double real)
{
    struct error unused; /* only memory can fail, and the buffer remembers that */
    uint64_t bits = 0;

    if (put_amount(out, real))
        return;
    memcpy(&bits, &real, sizeof bits);
    bits = htobe64(bits);
    out->failed |= !codec_to_text(out, TYPE_FLOAT8, (struct slice){(char *)&bits, 8}, &unused);
}

/* 120.50 - 120.49 is 0.01. A value with more digits than its scale keeps them. */
static double without_noise(double real, int scale)
{
    double unit = pow(10, scale);
    double units = round(real * unit);

    if (scale < 0 || fabs(units) >= EXACT_INTEGERS)
        return real;
    return fabs(real * unit - units) < NOISE ? units / unit : real;
}

static void pad_fraction(struct buffer *number, int scale)
{
    struct decimal decimal;

    if (scale <= 0 || !decimal_parse(buffer_slice(number), &decimal) || decimal.exponent != 0)
        return;
    if (decimal.fraction.size == 0)
        buffer_put_u8(number, '.');
    for (size_t digits = decimal.fraction.size; digits < (size_t)scale; digits++)
        buffer_put_u8(number, '0');
}

static struct slice print_number(struct cell *cell, sqlite3_value *value, int storage)
{
    bool numeric = cell->shape.type == TYPE_NUMERIC;
    int scale = numeric ? cell->shape.scale : SCALE_ANY;

    buffer_reset(&cell->room);
    if (storage == SQLITE_INTEGER)
        decimal_put_signed(&cell->room, sqlite3_value_int64(value));
    else
        put_real(&cell->room, without_noise(sqlite3_value_double(value), scale));
    /* As text, SQLite's 35.0 is not its 35. */
    pad_fraction(&cell->room,
                 storage == SQLITE_FLOAT && type_is_text(cell->shape.type) ? 1 : scale);
    return buffer_slice(&cell->room);
}

static struct slice bytes_of(sqlite3_value *value, int storage)
{
    const void *data =
        storage == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
    return (struct slice){data ? data : "", (size_t)sqlite3_value_bytes(value)};
}

/* The codec checks the rest. These are the cases in which it would accept a different value. */
static bool fits(struct shape shape, sqlite3_value *value, int storage)
{
    struct decimal unused;

    if (type_is_text(shape.type) || shape.type == TYPE_JSONB)
        return true;
    if (storage == SQLITE_BLOB)
        return shape.type == TYPE_BYTEA;
    if (storage == SQLITE_TEXT)
        return !shape_is_number(shape) || shape.type == TYPE_BOOL ||
               !decimal_parse(slice_trim(bytes_of(value, storage)), &unused);
    if (storage == SQLITE_INTEGER && shape.type == TYPE_FLOAT8)
        return (long double)sqlite3_value_double(value) == sqlite3_value_int64(value);
    return shape_is_number(shape);
}

static bool refuse_value(struct slice name, struct shape shape, int storage, struct error *error)
{
    error_set(error, SQLSTATE_TYPE_MISMATCH, "column \"%.*s\" is of type %s but holds %s",
              SLICE_ARGS(name), type_name(shape.type), storage_classes[storage]);
    return error_hint(error, "Select CAST(column AS TEXT), or datetime(column, 'unixepoch') for a "
                             "time that is kept as a number.");
}

bool value_fetch(struct chore *chore, sqlite3_stmt *statement, size_t index, struct error *error)
{
    /* The connection has no mutex, so its values need no protection. */
    sqlite3_value *value = sqlite3_column_value(statement, (int)index);
    struct cell *cell = &chore->cells[index];
    int storage = sqlite3_value_type(value);

    chore->values[index] = (struct slice){};
    if (storage == SQLITE_NULL)
        return true;
    if (!fits(cell->shape, value, storage))
        return refuse_value(chore->columns[index].name, cell->shape, storage, error);

    if (storage == SQLITE_INTEGER || storage == SQLITE_FLOAT)
        chore->values[index] = print_number(cell, value, storage);
    else if (cell->shape.type == TYPE_BYTEA || (storage == SQLITE_BLOB && cell->shape.guess))
        chore_set_bytes(chore, index, bytes_of(value, storage));
    else
        chore->values[index] = bytes_of(value, storage);
    return sqlite3_errcode(sqlite3_db_handle(statement)) != SQLITE_NOMEM || error_no_memory(error);
}

static bool read_time(struct slice text, struct moment *moment)
{
    return moment_parse(text, moment) || moment_parse_time(text, moment);
}

int value_compare_instants(void *, int a_size, const void *a, int b_size, const void *b)
{
    struct moment first;
    struct moment second;

    if (read_time((struct slice){a, (size_t)a_size}, &first) &&
        read_time((struct slice){b, (size_t)b_size}, &second))
        return moment_compare(first, second);
    int order = a_size && b_size ? memcmp(a, b, (size_t)(a_size < b_size ? a_size : b_size)) : 0;
    return order ? order : a_size - b_size;
}
