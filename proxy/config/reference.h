/* A ${env:NAME} in a setting: replacing it, and keeping its value out of faults. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"

/* How the value of a variable is appended: buffer_put(), or a function that escapes it. */
typedef void reference_writer(struct buffer *out, struct slice text);

/* The text with each ${env:NAME} replaced, for the caller to free. NULL on a fault. */
char *reference_expand(struct faults *faults, unsigned line, struct slice text,
                       reference_writer *put);

/* Whether a scalar, which may be NULL, has a ${env:NAME} anywhere. */
bool reference_within(const struct node *written);
/* Whether the text ends with a ${env:NAME}. */
bool reference_ends(struct slice text);
/* Whether its last word names a variable in another tool's way, such as $NAME or %NAME%. */
bool reference_ends_misspelt(struct slice text);

/* What a fault may show of a value: itself or, if it has a reference, what was written. */
const char *reference_shown(const struct node *written, const char *value);

/* Likewise for an error that quotes such a value. In both, `written` may be NULL. */
void reference_conceal(const struct node *written, struct error *error);
