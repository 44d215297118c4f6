/* How a reload tells whether settings have changed. */
#pragma once

#include "proxy/config/fields.h"

#include <openssl/sha.h>

struct fingerprint {
    unsigned char digest[SHA256_DIGEST_LENGTH];
};

/* Of a loaded target's values, and of the state of the files that they name. */
[[nodiscard]] bool fingerprint_take(const struct form *form, const void *target,
                                    struct fingerprint *fingerprint);

/* Whether a field has another value in `b`. True without memory. */
bool field_differs(const struct field *field, const void *a, const void *b);
