/* The terms of a long `in`, sorted, so that many rows do not each cost a pass over them all. */
#pragma once

#include "policy/match/condition.h"

/* Zeroed, it is valid. */
struct choices {
    unsigned passes;          /* counted until sorting has become the cheaper way */
    struct sorting *sortings; /* one for each kind of value that has been looked for */
};

/* Whether one of the terms is known to equal a value of that kind. If not, one still may. */
bool choices_contain(struct choices *choices, struct term *terms, size_t count,
                     const struct value *value, enum value_kind kind, struct buffer *scratch);

void choices_clear(struct choices *choices);
