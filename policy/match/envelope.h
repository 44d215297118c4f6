/* Text from a startup parameter, which may be wrapped as "base64url:..." to get there unharmed. */
#pragma once

#include "policy/document/document.h"

enum {
    /* How many times its own size a document may be, with its aliases expanded. */
    ENVELOPE_EXPANSION = 10,
};

/* Appends the text, decoded if it was wrapped and without a BOM. Fails unless that is UTF-8. */
[[nodiscard]] bool envelope_open(struct buffer *out, struct slice text, struct error *error);

/* As document_parse(), for opened text. Each connection keeps what is loaded from it. */
struct node *envelope_parse(struct slice text, unsigned *line, struct error *error);
