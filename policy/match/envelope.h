/* Text that may be wrapped as "base64url:...", to get it through a connection string unharmed. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

/* Appends the text, decoded if it was wrapped and without a BOM. Fails unless that is UTF-8. */
MUST_CHECK bool envelope_open(struct buffer *out, struct slice text, struct error *error);
