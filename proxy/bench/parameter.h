/* Where the values of one of a query's $n come from. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

/* A zeroed one is safe to clear. */
struct bench_parameter {
    struct buffer text;  /* the values, each with a NUL after it */
    const char **values; /* NULL for a range of integers */
    const char *path;    /* of their file, borrowed; or NULL */
    int64_t first;       /* of the range */
    uint64_t span;       /* the number of choices, less one */
};

/* Room for a drawn integer. */
struct bench_digits {
    char text[sizeof("-9223372036854775808")];
};

/* Takes "random:LOW..HIGH", "file:PATH", "text:VALUE", or any other text as a fixed value. */
[[nodiscard]] bool bench_parameter_init(struct bench_parameter *parameter, const char *form,
                                        struct error *error);
void bench_parameter_clear(struct bench_parameter *parameter);

/* One value, borrowed from the parameter or from `digits`. Advances `seed`. */
const char *bench_parameter_draw(const struct bench_parameter *parameter, uint64_t *seed,
                                 struct bench_digits *digits);
