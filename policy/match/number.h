/* A decimal number, in the form that is quickest to compare exactly. */
#pragma once

#include "protocol/values/decimal.h"

/* Borrows the text that it was read from. */
struct number {
    bool is_short; /* as ids, counts and amounts are: two integers hold it */
    union {
        struct {
            struct slice text;
            int64_t whole; /* both have the number's sign */
            int64_t billionths;
        };
        struct decimal decimal;
    };
};

/* As decimal_parse() and decimal_compare(). */
[[nodiscard]] bool number_parse(struct slice text, struct number *number);
int number_compare(const struct number *a, const struct number *b);
