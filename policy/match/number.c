#include "policy/match/number.h"

#include "protocol/values/scan.h"

enum {
    WHOLE_DIGITS = 18,
    FRACTION_DIGITS = 9,
};

/* Takes at most `most` digits, and returns how many. */
static inline size_t scan_integer(struct slice *rest, size_t most, int64_t *integer)
{
    size_t count = 0;

    for (; count < most && count < rest->size && (uint8_t)(rest->data[count] - '0') <= 9; count++)
        *integer = *integer * 10 + (rest->data[count] - '0');
    *rest = (struct slice){rest->data + count, rest->size - count};
    return count;
}

static bool parse_short(struct slice text, struct number *number)
{
    static const int64_t billionths[FRACTION_DIGITS + 1] = {
        0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    struct slice rest = text;
    int sign = scan_char(&rest, '-') ? -1 : 1;
    int64_t whole = 0;
    int64_t fraction = 0;

    if (!scan_integer(&rest, WHOLE_DIGITS, &whole))
        return false;
    size_t places = scan_char(&rest, '.') ? scan_integer(&rest, FRACTION_DIGITS, &fraction) : 0;
    number->text = text;
    number->whole = sign * whole;
    number->billionths = sign * fraction * billionths[places];
    return rest.size == 0;
}

bool number_parse(struct slice text, struct number *number)
{
    number->is_short = text.size && parse_short(text, number);
    return number->is_short || decimal_parse(text, &number->decimal);
}

static struct decimal decimal_of(const struct number *number)
{
    struct decimal decimal;

    return number->is_short && decimal_parse(number->text, &decimal) ? decimal : number->decimal;
}

static int compare_as_decimals(const struct number *a, const struct number *b)
{
    struct decimal left = decimal_of(a);
    struct decimal right = decimal_of(b);

    return decimal_compare(&left, &right);
}

int number_compare(const struct number *a, const struct number *b)
{
    if (!a->is_short || !b->is_short)
        return compare_as_decimals(a, b);
    if (a->whole != b->whole)
        return a->whole < b->whole ? -1 : 1;
    return (a->billionths > b->billionths) - (a->billionths < b->billionths);
}
