/* The forms of the exact numbers: integers and numeric. */
#include "protocol/values/decimal.h"
#include "protocol/values/forms.h"
#include "protocol/values/scan.h"
#include "protocol/values/type.h"

enum {
    INT64_DIGITS = 19,
    /* A numeric is a list of groups of digits; its weight is the place of the first group. */
    GROUP_DIGITS = 4,
    GROUP_LIMIT = 10000,
    MOST_SCALE = 0x3fff,
    SIGN_NEGATIVE = 0x4000,
};

static const struct {
    const char *name;
    uint16_t sign; /* in a numeric */
} specials[] = {
    [SPECIAL_NAN] = {"NaN", 0xc000},
    [SPECIAL_INFINITY] = {"Infinity", 0xd000},
    [SPECIAL_MINUS_INFINITY] = {"-Infinity", 0xf000},
};

enum special special_parse(struct slice text)
{
    if (slice_is_folded(text, "nan"))
        return SPECIAL_NAN;
    int sign = scan_sign(&text);
    if (!slice_is_folded(text, "infinity") && !slice_is_folded(text, "inf"))
        return SPECIAL_NONE;
    return sign < 0 ? SPECIAL_MINUS_INFINITY : SPECIAL_INFINITY;
}

void special_put(struct buffer *out, enum special special)
{
    buffer_put(out, slice_of(specials[special].name));
}

bool integer_print(struct buffer *out, uint32_t type, struct cursor *binary)
{
    if (type == TYPE_INT2)
        decimal_put_signed(out, (int16_t)cursor_u16(binary));
    else if (type == TYPE_INT4)
        decimal_put_signed(out, (int32_t)cursor_u32(binary));
    else if (type == TYPE_OID)
        decimal_put_signed(out, cursor_u32(binary));
    else
        decimal_put_signed(out, (int64_t)cursor_u64(binary));
    return true;
}

/* Takes any spelling that loses nothing, such as "2.0". */
bool integer_pack(struct buffer *out, uint32_t type, struct slice text)
{
    struct decimal decimal;
    uint64_t magnitude = 0;

    if (!decimal_parse(text, &decimal) || decimal.lowest < 0 || decimal.highest >= INT64_DIGITS)
        return false;
    for (int64_t power = decimal.highest; power >= 0; power--)
        magnitude = magnitude * 10 + (uint64_t)decimal_digit(&decimal, power);

    int bits = 8 * type_size(type);
    bool negative = decimal.sign < 0;
    if (type == TYPE_OID ? negative || magnitude > UINT32_MAX
                         : magnitude > (UINT64_C(1) << (bits - 1)) - !negative)
        return false;
    for (uint64_t value = negative ? -magnitude : magnitude; bits > 0; bits -= 8)
        buffer_put_u8(out, (uint8_t)(value >> (bits - 8)));
    return true;
}

struct numeric {
    struct slice groups;
    int weight;
    uint16_t sign;
    uint16_t scale; /* how many digits are shown after the point */
};

static unsigned group_at(const struct numeric *numeric, int place)
{
    if (place > numeric->weight)
        return 0;
    size_t offset = (size_t)(numeric->weight - place) * sizeof(uint16_t);
    struct cursor cursor = cursor_on(slice_after(numeric->groups, offset));
    return cursor_u16(&cursor);
}

static void put_magnitude(struct buffer *out, const struct numeric *numeric)
{
    int place = numeric->weight > 0 ? numeric->weight : 0;

    while (place > 0 && group_at(numeric, place) == 0)
        place--;
    for (size_t width = 1; place >= 0; width = GROUP_DIGITS)
        decimal_put(out, group_at(numeric, place--), width);
    if (numeric->scale)
        buffer_put_u8(out, '.');

    size_t end = buffer_size(out) + numeric->scale;
    for (int shown = 0; shown < numeric->scale; shown += GROUP_DIGITS)
        decimal_put(out, group_at(numeric, place--), GROUP_DIGITS);
    buffer_truncate(out, end);
}

/* Digits beyond the scale are cut off, and what is left has no sign if it is zero. */
static void put_finite(struct buffer *out, const struct numeric *numeric)
{
    size_t start = buffer_size(out);

    if (numeric->sign == SIGN_NEGATIVE)
        buffer_put_u8(out, '-');
    put_magnitude(out, numeric);

    struct slice text = slice_after(buffer_slice(out), start);
    if (scan_char(&text, '-') && scan_while(&text, "0.").size && !text.size) {
        buffer_truncate(out, start);
        put_magnitude(out, numeric);
    }
}

bool numeric_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    struct numeric numeric;
    size_t count = cursor_u16(binary);

    numeric.weight = (int16_t)cursor_u16(binary);
    numeric.sign = cursor_u16(binary);
    numeric.scale = cursor_u16(binary);
    numeric.groups = cursor_bytes(binary, count * sizeof(uint16_t));

    for (enum special special = SPECIAL_NAN; special < COUNT_OF(specials); special++) {
        if (numeric.sign == specials[special].sign) {
            special_put(out, special);
            return true;
        }
    }
    for (struct cursor groups = cursor_on(numeric.groups); groups.rest.size;)
        if (cursor_u16(&groups) >= GROUP_LIMIT)
            return false;
    if ((numeric.sign != 0 && numeric.sign != SIGN_NEGATIVE) || numeric.scale > MOST_SCALE)
        return false;
    put_finite(out, &numeric);
    return true;
}

static int64_t place_of(int64_t power)
{
    return (power < 0 ? power - (GROUP_DIGITS - 1) : power) / GROUP_DIGITS;
}

static bool pack_finite(struct buffer *out, const struct decimal *decimal)
{
    int64_t weight = place_of(decimal->highest);
    int64_t count = decimal->sign ? weight - place_of(decimal->lowest) + 1 : 0;
    int64_t scale = (int64_t)decimal->fraction.size - decimal->exponent;

    if (weight > INT16_MAX || scale > MOST_SCALE)
        return false;
    buffer_put_u16(out, (uint16_t)count);
    buffer_put_u16(out, (uint16_t)weight);
    buffer_put_u16(out, decimal->sign < 0 ? SIGN_NEGATIVE : 0);
    buffer_put_u16(out, (uint16_t)(scale > 0 ? scale : 0));
    for (int64_t place = weight; place > weight - count; place--) {
        int group = 0;
        for (int i = GROUP_DIGITS - 1; i >= 0; i--)
            group = group * 10 + decimal_digit(decimal, place * GROUP_DIGITS + i);
        buffer_put_u16(out, (uint16_t)group);
    }
    return true;
}

bool numeric_pack(struct buffer *out, uint32_t, struct slice text)
{
    struct decimal decimal;

    if (decimal_parse(text, &decimal))
        return pack_finite(out, &decimal);

    enum special special = special_parse(text);
    buffer_put_u32(out, 0);
    buffer_put_u16(out, specials[special].sign);
    buffer_put_u16(out, 0);
    return special != SPECIAL_NONE;
}
