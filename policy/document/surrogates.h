/* JSON may write an emoji as two \u escapes, which libyaml refuses. */
#pragma once

#include "protocol/buffer.h"

/* Takes a \uXXXX off the front of `rest`; or two, if they make one character. */
[[nodiscard]] bool surrogates_scan(struct slice *rest, uint32_t *character);
/* Whether that was only half a pair. */
bool is_surrogate(uint32_t character);
/* Appends the text with YAML's own escape for each such pair, for as long as it reads as JSON. */
void surrogates_join(struct buffer *out, struct slice text);
