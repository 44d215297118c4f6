/* Small steps through text. Each takes what it reads off the front of `rest`, or leaves it be. */
#pragma once

#include "protocol/slice.h"

static inline bool scan_char(struct slice *rest, char wanted)
{
    if (rest->size == 0 || rest->data[0] != wanted)
        return false;
    rest->data++;
    rest->size--;
    return true;
}

/* Ignores ASCII letter case. */
bool scan_word(struct slice *rest, const char *word);

/* The longest run of bytes that are in `set`, or are not. It may be empty. */
struct slice scan_while(struct slice *rest, const char *set);
struct slice scan_until(struct slice *rest, const char *set);
struct slice scan_digits(struct slice *rest);
struct slice scan_letters(struct slice *rest);

/* -1 for a minus sign; 1 for a plus sign or none. */
int scan_sign(struct slice *rest);

/* A run of digits whose length is within bounds. `most` is at most 18. */
[[nodiscard]] bool scan_number(struct slice *rest, size_t least, size_t most, int64_t *number);
/* By JSON's grammar, so neither 007 nor 1. is one. On failure it stops at the fault. */
[[nodiscard]] bool scan_json_number(struct slice *rest);
