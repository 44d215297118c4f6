#include "protocol/slice.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool slice_is_folded(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && slice_starts_folded(slice, text);
}

int slice_index(struct slice slice, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (slice_is_folded(slice, words[i]))
            return i;
    return -1;
}

bool slice_starts(struct slice slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.size >= size && (size == 0 || memcmp(slice.data, prefix, size) == 0);
}

bool slice_starts_folded(struct slice slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.size >= size && (size == 0 || strncasecmp(slice.data, prefix, size) == 0);
}

struct slice slice_after(struct slice slice, size_t count)
{
    if (count > slice.size)
        count = slice.size;
    return count ? (struct slice){slice.data + count, slice.size - count} : slice;
}

struct slice slice_trim(struct slice slice)
{
    while (slice.size && isspace((unsigned char)slice.data[0]))
        slice = slice_after(slice, 1);
    while (slice.size && isspace((unsigned char)slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

bool slice_is_ascii(struct slice slice)
{
    unsigned char seen = 0;
    for (size_t i = 0; i < slice.size; i++)
        seen |= (unsigned char)slice.data[i];
    return seen < 0x80;
}

/* The length of the multibyte character at the start of `bytes`, or 0 if it is malformed. */
static size_t character_size(const unsigned char *bytes, size_t available)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

/* Whether each of eight bytes is from 1 to 127. */
static bool is_plain_word(const unsigned char *bytes)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return ((word | (word - ones)) & ones << 7) == 0;
}

bool slice_is_utf8(struct slice slice)
{
    const unsigned char *bytes = (const unsigned char *)slice.data;

    for (size_t at = 0, size = 0; at < slice.size; at += size) {
        if (slice.size - at >= sizeof(uint64_t) && is_plain_word(bytes + at))
            size = sizeof(uint64_t);
        else
            size = bytes[at] < 0x80 ? bytes[at] != 0 : character_size(bytes + at, slice.size - at);
        if (size == 0)
            return false;
    }
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t slice_hash(struct slice slice, uint64_t seed)
{
    uint64_t hash = mix(seed, slice.size + 1);
    uint64_t word = 0;
    size_t at = 0;

    for (; slice.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, slice.data + at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; at < slice.size; at++)
        word = word << 8 | (unsigned char)slice.data[at];
    return mix(hash, word);
}

char *slice_copy(struct slice slice)
{
    char *copy = malloc(slice.size + 1);

    if (!copy)
        return nullptr;
    if (slice.size)
        memcpy(copy, slice.data, slice.size);
    copy[slice.size] = '\0';
    return copy;
}
