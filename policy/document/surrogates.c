#include "policy/document/surrogates.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    ESCAPE_BYTES = 6,
    HIGH_HALVES = 0xd800,
    LOW_HALVES = 0xdc00,
    HALVES = 0x400,
    FIRST_PAIRED = 0x10000,
};

static bool scan_unit(struct slice *rest, uint32_t *unit)
{
    if (rest->size < ESCAPE_BYTES || !slice_starts(*rest, "\\u"))
        return false;
    const char digits[] = {rest->data[2], rest->data[3], rest->data[4], rest->data[5], '\0'};
    for (size_t i = 0; i < sizeof digits - 1; i++)
        if (!isxdigit((unsigned char)digits[i]))
            return false;
    *unit = (uint32_t)strtoul(digits, nullptr, 16);
    *rest = slice_after(*rest, ESCAPE_BYTES);
    return true;
}

static bool is_half(uint32_t unit, uint32_t first)
{
    return unit >= first && unit < first + HALVES;
}

bool is_surrogate(uint32_t character)
{
    return is_half(character, HIGH_HALVES) || is_half(character, LOW_HALVES);
}

bool surrogates_scan(struct slice *rest, uint32_t *character)
{
    uint32_t low = 0;

    if (!scan_unit(rest, character))
        return false;
    struct slice after = *rest;
    if (is_half(*character, HIGH_HALVES) && scan_unit(&after, &low) && is_half(low, LOW_HALVES)) {
        *character = FIRST_PAIRED + (*character - HIGH_HALVES) * HALVES + (low - LOW_HALVES);
        *rest = after;
    }
    return true;
}

/* Returns what follows the escape. */
static struct slice put_escape(struct buffer *out, struct slice text)
{
    struct slice rest = text;
    uint32_t character = 0;

    if (surrogates_scan(&rest, &character) && character >= FIRST_PAIRED) {
        buffer_printf(out, "\\U%08X", character);
        return rest;
    }
    buffer_put(out, (struct slice){text.data, 2});
    return slice_after(text, 2);
}

void surrogates_join(struct buffer *out, struct slice text)
{
    bool json = slice_starts(slice_trim(text), "{") || slice_starts(slice_trim(text), "[");
    bool in_string = false;
    while (json && text.size > 1) {
        char c = *text.data;
        if (in_string && c == '\\') {
            text = put_escape(out, text);
            continue;
        }
        in_string ^= c == '"';
        json = in_string || (c != '\'' && c != '#');
        buffer_put_u8(out, (uint8_t)c);
        text = slice_after(text, 1);
    }
    buffer_put(out, text);
}
