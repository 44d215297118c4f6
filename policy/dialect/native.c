#include "policy/dialect/native.h"

#include "protocol/message.h"
#include "protocol/values/codec.h"
#include "protocol/values/decimal.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_EXPONENT = 324 /* that of the smallest double; neither dialect has a wider type */
};

/* One value on its way. Its bytes are those of `out` from `start`. */
struct reading {
    struct buffer *out;
    size_t start;
    enum dialect dialect;
    uint32_t type;
    struct native_value *value;
    struct error *error;
};

static struct slice bytes_of(const struct reading *reading)
{
    return slice_after(buffer_slice(reading->out), reading->start);
}

/* Appends the text as PostgreSQL prints it, with a NUL after the end for strtod() to stop at. */
static bool put_canonical(struct reading *reading, struct slice text)
{
    struct column column = {.type = reading->type};
    struct buffer *out = reading->out;
    const size_t header = MESSAGE_HEADER_BYTES + sizeof(uint16_t) + sizeof(uint32_t);

    if (!codec_put_row(out, &column, &text, 1, reading->error)) {
        if (strcmp(reading->error->sqlstate, SQLSTATE_BAD_TEXT) == 0)
            error_set(reading->error, SQLSTATE_BAD_TEXT, "invalid input syntax for type %s",
                      type_name(reading->type));
        return false;
    }
    char *row = out->data + out->start + reading->start;
    size_t size = bytes_of(reading).size - header;
    memmove(row, row + header, size);
    row[size] = '\0';
    buffer_truncate(out, reading->start + size);
    return true;
}

static bool read_integer(struct reading *reading, struct slice text)
{
    if (!put_canonical(reading, text))
        return false;
    *reading->value = (struct native_value){
        NATIVE_INTEGER, .integer = strtoll(bytes_of(reading).data, nullptr, 10)};
    return true;
}

static bool read_boolean(struct reading *reading, struct slice text)
{
    if (!put_canonical(reading, text))
        return false;
    bool truth = slice_is(bytes_of(reading), "t");
    *reading->value = (struct native_value){NATIVE_INTEGER, .integer = truth};
    buffer_truncate(reading->out, reading->start);
    buffer_put_u8(reading->out, truth ? '1' : '0');
    return true;
}

static bool read_real(struct reading *reading, struct slice text)
{
    if (!put_canonical(reading, text))
        return false;
    double real = strtod(bytes_of(reading).data, nullptr);
    bool spelt_out = isalpha((unsigned char)bytes_of(reading).data[bytes_of(reading).size - 1]);

    if (spelt_out && reading->dialect == DIALECT_MYSQL)
        return error_set(reading->error, SQLSTATE_OUT_OF_RANGE, "MySQL has no NaN or infinity");
    /* SQLite would make NULL of a NaN. As text it sorts above every number, as in PostgreSQL. */
    *reading->value = (struct native_value){isnan(real) ? NATIVE_TEXT : NATIVE_REAL, .real = real};
    return true;
}

static bool survives_as_real(struct slice text, double real)
{
    struct decimal given;
    struct decimal kept;
    char printed[32];

    if (!decimal_parse(text, &given) || given.sign == 0)
        return true;
    if (given.highest - given.lowest >= DBL_DECIMAL_DIG)
        return false;
    (void)snprintf(printed, sizeof printed, "%.*e", (int)(given.highest - given.lowest), real);
    return decimal_parse(slice_of(printed), &kept) && decimal_compare(&given, &kept) == 0;
}

/* A numeric is written out in full, so an exponent can make a short text huge. */
static bool check_exponent(struct slice text, struct error *error)
{
    struct decimal given;

    if (!decimal_parse(slice_trim(text), &given) || llabs(given.exponent) <= MOST_EXPONENT)
        return true;
    return error_set(error, SQLSTATE_OUT_OF_RANGE, "numeric value is out of range for this source");
}

static bool read_decimal(struct reading *reading, struct slice text)
{
    if (!check_exponent(text, reading->error) || !read_real(reading, text))
        return false;
    const char *digits = bytes_of(reading).data;
    char *end = nullptr;

    errno = 0;
    int64_t integer = strtoll(digits, &end, 10);
    if (errno == 0 && *end == '\0')
        *reading->value = (struct native_value){NATIVE_INTEGER, .integer = integer};
    else if (reading->dialect == DIALECT_MYSQL)
        reading->value->kind = NATIVE_DECIMAL;
    else if (!survives_as_real(bytes_of(reading), reading->value->real)) {
        error_set(reading->error, SQLSTATE_OUT_OF_RANGE,
                  "numeric value has more digits than SQLite can hold");
        return error_hint(reading->error, "Round it to 15 digits, or pass it as text.");
    }
    return true;
}

static bool read_bytes(struct reading *reading, struct slice text)
{
    reading->value->kind = NATIVE_BYTES;
    return codec_to_binary(reading->out, TYPE_BYTEA, text, reading->error);
}

/* The codec keeps the instant when it drops the zone. */
static bool read_instant(struct reading *reading, struct slice text)
{
    reading->type = TYPE_TIMESTAMP;
    return put_canonical(reading, text);
}

static bool refuse_interval(struct reading *reading, struct slice)
{
    error_set(reading->error, SQLSTATE_UNSUPPORTED, "this source has no interval type");
    return error_hint(reading->error, "Pass a number of seconds, or the time that results.");
}

static const struct {
    uint32_t type;
    bool (*read)(struct reading *reading, struct slice text);
} readers[] = {
    {TYPE_INT2, read_integer},        {TYPE_INT4, read_integer},
    {TYPE_INT8, read_integer},        {TYPE_OID, read_integer},
    {TYPE_BOOL, read_boolean},        {TYPE_FLOAT4, read_real},
    {TYPE_FLOAT8, read_real},         {TYPE_NUMERIC, read_decimal},
    {TYPE_BYTEA, read_bytes},         {TYPE_TIMESTAMP, read_instant},
    {TYPE_TIMESTAMPTZ, read_instant}, {TYPE_DATE, put_canonical},
    {TYPE_TIME, put_canonical},       {TYPE_UUID, put_canonical},
    {TYPE_INTERVAL, refuse_interval},
};

bool native_read(struct buffer *out, enum dialect dialect, uint32_t type, struct slice text,
                 struct native_value *value, struct error *error)
{
    struct reading reading = {out, buffer_size(out), dialect, type, value, error};

    *value = (struct native_value){NATIVE_TEXT};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (readers[i].type == type)
            return readers[i].read(&reading, text);
    }
    buffer_put(out, text);
    return true;
}
