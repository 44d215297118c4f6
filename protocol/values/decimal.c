#include "protocol/values/decimal.h"

#include "protocol/values/scan.h"

enum {
    EXPONENT_DIGITS = 15,
    UINT64_DIGITS = 20,
};

int decimal_digit(const struct decimal *decimal, int64_t power)
{
    int64_t place = power - decimal->exponent;

    if (place >= (int64_t)decimal->whole.size || -place > (int64_t)decimal->fraction.size)
        return 0;
    if (place < 0)
        return decimal->fraction.data[-place - 1] - '0';
    return decimal->whole.data[(int64_t)decimal->whole.size - 1 - place] - '0';
}

static void find_significant_digits(struct decimal *decimal)
{
    int64_t highest = decimal->exponent + (int64_t)decimal->whole.size - 1;
    int64_t lowest = decimal->exponent - (int64_t)decimal->fraction.size;

    while (highest >= lowest && decimal_digit(decimal, highest) == 0)
        highest--;
    if (highest < lowest) {
        decimal->sign = 0;
        return;
    }
    while (decimal_digit(decimal, lowest) == 0)
        lowest++;
    decimal->highest = highest;
    decimal->lowest = lowest;
}

bool decimal_parse(struct slice text, struct decimal *decimal)
{
    *decimal = (struct decimal){.sign = scan_sign(&text)};
    decimal->whole = scan_digits(&text);
    if (scan_char(&text, '.'))
        decimal->fraction = scan_digits(&text);
    if (scan_char(&text, 'e') || scan_char(&text, 'E')) {
        int sign = scan_sign(&text);
        if (!scan_number(&text, 1, EXPONENT_DIGITS, &decimal->exponent))
            return false;
        decimal->exponent *= sign;
    }
    if (text.size || decimal->whole.size + decimal->fraction.size == 0)
        return false;
    find_significant_digits(decimal);
    return true;
}

static int compare_magnitudes(const struct decimal *a, const struct decimal *b)
{
    if (a->highest != b->highest)
        return a->highest < b->highest ? -1 : 1;
    for (int64_t power = a->highest; power >= a->lowest && power >= b->lowest; power--) {
        int difference = decimal_digit(a, power) - decimal_digit(b, power);
        if (difference)
            return difference;
    }
    return (a->lowest < b->lowest) - (a->lowest > b->lowest);
}

int decimal_compare(const struct decimal *a, const struct decimal *b)
{
    return a->sign == b->sign ? a->sign * compare_magnitudes(a, b) : a->sign - b->sign;
}

void decimal_put(struct buffer *out, uint64_t number, size_t width)
{
    char digits[UINT64_DIGITS];
    size_t size = 0;

    do {
        digits[sizeof digits - ++size] = (char)('0' + number % 10);
        number /= 10;
    } while (number || size < width);
    buffer_put(out, (struct slice){digits + sizeof digits - size, size});
}

void decimal_put_signed(struct buffer *out, int64_t number)
{
    if (number < 0)
        buffer_put_u8(out, '-');
    decimal_put(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}
