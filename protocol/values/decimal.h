/* Decimal numbers of any length, compared exactly. */
#pragma once

#include "protocol/buffer.h"

/* Borrows the text that it was read from. */
struct decimal {
    int sign;           /* -1, 0 or 1 */
    struct slice whole; /* the digits before the point, and after it */
    struct slice fraction;
    int64_t exponent;
    int64_t highest; /* the powers of ten of the first and last digits that are not 0 */
    int64_t lowest;
};

/* Reads forms such as "7", "-.50" and "1.5e-3". NaN and infinity are not decimals. */
[[nodiscard]] bool decimal_parse(struct slice text, struct decimal *decimal);

/* Negative, zero or positive, as `a` is below, at or above `b`. */
int decimal_compare(const struct decimal *a, const struct decimal *b);

/* The digit that multiplies a power of ten. */
int decimal_digit(const struct decimal *decimal, int64_t power);

/* Appends a number, with zeros in front up to `width` digits (at most 20). */
void decimal_put(struct buffer *out, uint64_t number, size_t width);
void decimal_put_signed(struct buffer *out, int64_t number);
