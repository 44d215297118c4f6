/* What every fuzz target has in common. libFuzzer calls it, or else replay.c does. */
#pragma once

#include "protocol/slice.h"

#include <stdio.h>
#include <stdlib.h>

/* Returns 0. Nothing follows `data` in its allocation, so a read past the end is caught. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(bool holds, const char *property, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

#define REQUIRE(property) fuzz_require(property, #property, __FILE__, __LINE__)

static inline struct slice fuzz_slice(const uint8_t *data, size_t size)
{
    return (struct slice){size ? (const char *)data : "", size};
}
