/* JSON may write an emoji as two \u escapes, which libyaml refuses. */
#pragma once

#include "protocol/buffer.h"

/* Appends the text with YAML's own escape for each such pair, for as long as it reads as JSON. */
void surrogates_join(struct buffer *out, struct slice text);
