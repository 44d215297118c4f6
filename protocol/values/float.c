/* The forms of real and double precision. */
#include "protocol/values/decimal.h"
#include "protocol/values/forms.h"
#include "protocol/values/type.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TEXT_BYTES = 80,
    LOWEST_PLAIN_POWER = -4,
};

/* digits * 10^exponent */
struct rounded {
    uint64_t digits;
    int exponent;
};

static double read_float(uint32_t type, const char *text)
{
    return type == TYPE_FLOAT4 ? strtof(text, nullptr) : strtod(text, nullptr);
}

static struct rounded round_to(double value, int precision)
{
    char text[TEXT_BYTES];
    struct rounded rounded = {};
    const char *at = text;

    (void)snprintf(text, sizeof text, "%.*e", precision - 1, value);
    for (; *at != 'e'; at++)
        if (*at != '.')
            rounded.digits = rounded.digits * 10 + (uint64_t)(*at - '0');
    rounded.exponent = (int)strtol(at + 1, nullptr, 10) - (precision - 1);
    return rounded;
}

static bool reads_as(double value, uint32_t type, struct rounded rounded, const char *fraction)
{
    char text[TEXT_BYTES];

    (void)snprintf(text, sizeof text, "%" PRIu64 "%se%d", rounded.digits, fraction,
                   rounded.exponent);
    return read_float(type, text) == value;
}

/*
 * PostgreSQL never prints a number that lies exactly halfway between two floats. Only large values
 * have a short one nearby, and for those a hair to either side must read back too.
 */
static bool stands_for(double value, uint32_t type, struct rounded rounded)
{
    struct rounded below = {rounded.digits - 1, rounded.exponent};

    if (value < (type == TYPE_FLOAT4 ? 1 / FLT_EPSILON : 1 / DBL_EPSILON))
        return reads_as(value, type, rounded, "");
    return reads_as(value, type, rounded, ".000000000000000000000000000001") &&
           reads_as(value, type, below, ".999999999999999999999999999999");
}

static struct rounded shortest(double value, uint32_t type)
{
    bool single = type == TYPE_FLOAT4;
    /* Any shorter form of a normal number is this one without its trailing zeros. */
    int precision = single ? FLT_DIG : DBL_DIG;

    if (value < (single ? FLT_MIN : DBL_MIN))
        precision = 1;
    for (; precision < (single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG); precision++) {
        struct rounded rounded = round_to(value, precision);
        if (stands_for(value, type, rounded))
            return rounded;
        /* A power of two has more room above it than below. */
        rounded.digits++;
        if (stands_for(value, type, rounded))
            return rounded;
    }
    return round_to(value, precision);
}

static void put_finite(struct buffer *out, uint32_t type, double value)
{
    char text[TEXT_BYTES];
    struct decimal decimal;
    struct rounded rounded = value == 0 ? (struct rounded){} : shortest(fabs(value), type);

    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", rounded.digits, rounded.exponent);
    out->failed |= !decimal_parse(slice_of(text), &decimal);

    bool plain = decimal.highest >= LOWEST_PLAIN_POWER &&
                 decimal.highest < (type == TYPE_FLOAT4 ? FLT_DIG : DBL_DIG);
    int64_t units = plain ? 0 : decimal.highest;
    if (signbit(value))
        buffer_put_u8(out, '-');
    for (int64_t power = decimal.highest > units ? decimal.highest : units;
         power >= decimal.lowest || power >= units; power--) {
        if (power == units - 1)
            buffer_put_u8(out, '.');
        buffer_put_u8(out, (uint8_t)('0' + decimal_digit(&decimal, power)));
    }
    if (!plain)
        buffer_printf(out, "e%+03d", (int)units);
}

union single {
    float value;
    uint32_t bits;
};

union wide {
    double value;
    uint64_t bits;
};

bool float_print(struct buffer *out, uint32_t type, struct cursor *binary)
{
    double value = type == TYPE_FLOAT4 ? (union single){.bits = cursor_u32(binary)}.value
                                       : (union wide){.bits = cursor_u64(binary)}.value;

    if (isnan(value))
        special_put(out, SPECIAL_NAN);
    else if (isinf(value))
        special_put(out, value < 0 ? SPECIAL_MINUS_INFINITY : SPECIAL_INFINITY);
    else
        put_finite(out, type, value);
    return true;
}

bool float_pack(struct buffer *out, uint32_t type, struct slice text)
{
    struct decimal decimal;
    size_t start = buffer_size(out);
    bool finite = decimal_parse(text, &decimal);

    if (!finite && special_parse(text) == SPECIAL_NONE)
        return false;
    /* strtod() needs a NUL, so the text spends a moment in the output. */
    buffer_put_string(out, text);
    double value = out->failed ? 0 : read_float(type, buffer_slice(out).data + start);
    buffer_truncate(out, start);

    if (type == TYPE_FLOAT4)
        buffer_put_u32(out, (union single){.value = (float)value}.bits);
    else
        buffer_put_u64(out, (union wide){.value = value}.bits);
    return !finite || (!isinf(value) && (value != 0 || decimal.sign == 0));
}
