/* What may stand in an HTTP header. */
#pragma once

#include "protocol/buffer.h"

bool header_name_is_valid(struct slice name);
bool header_value_is_valid(struct slice value);

/* Appends any text as an MCP header's value: as it is where that is safe, or else in base64. */
void header_put_wrapped(struct buffer *out, struct slice text);
