/* Padded base64, for SCRAM's short fields. */
#pragma once

#include "protocol/buffer.h"

enum {
    BASE64_MOST_BYTES = 96
};

/* `size` is at most BASE64_MOST_BYTES, here and below. */
void base64_put(struct buffer *out, const unsigned char *bytes, size_t size);

/* How many bytes it wrote; 0 unless the text is what base64_put() makes of at most `size`. */
size_t base64_read(struct slice text, unsigned char *bytes, size_t size);
