#include "policy/document/surrogates.h"

#include <stdlib.h>

enum {
    ESCAPE_BYTES = 6,
    HIGH_HALVES = 0xd800,
    LOW_HALVES = 0xdc00,
    HALVES = 0x400,
};

/* The ten bits of a leading \uXXXX that is one of the halves from `first`; otherwise -1. */
static long half_of(struct slice text, long first)
{
    if (text.size < ESCAPE_BYTES || !slice_starts(text, "\\u"))
        return -1;
    char digits[] = {text.data[2], text.data[3], text.data[4], text.data[5], '\0'};
    long bits = strtol(digits, NULL, 16) - first;
    return bits >= 0 && bits < HALVES ? bits : -1;
}

/* Returns how many bytes it has read. */
static size_t put_escape(struct buffer *out, struct slice text)
{
    long high = half_of(text, HIGH_HALVES);
    long low = half_of(slice_after(text, ESCAPE_BYTES), LOW_HALVES);
    if (high < 0 || low < 0) {
        buffer_put(out, (struct slice){text.data, 2});
        return 2;
    }
    buffer_printf(out, "\\U%08lX", 0x10000 + (high * HALVES) + low);
    return 2 * ESCAPE_BYTES;
}

void surrogates_join(struct buffer *out, struct slice text)
{
    bool json = slice_starts(slice_trim(text), "{") || slice_starts(slice_trim(text), "[");
    bool in_string = false;
    while (json && text.size > 1) {
        char c = *text.data;
        if (in_string && c == '\\') {
            text = slice_after(text, put_escape(out, text));
            continue;
        }
        in_string ^= c == '"';
        json = in_string || (c != '\'' && c != '#');
        buffer_put_u8(out, (uint8_t)c);
        text = slice_after(text, 1);
    }
    buffer_put(out, text);
}
