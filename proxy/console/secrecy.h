/* What the console may save and show of a Source, as it is written in a file. No I/O. */
#pragma once

#include "adapters/adapter.h"
#include "policy/document/document.h"

/* The first setting that holds a secret in place of a reference to one; or NULL. */
const struct field *secrecy_find_literal(const struct adapter *adapter, const struct node *source);

/*
 * Appends the settings as a JSON object, with null for what may be a secret. Unless the Source is
 * the console's `own`, that includes the tail of a URL, and JSON.
 */
void secrecy_put_settings(struct buffer *out, const struct adapter *adapter,
                          const struct node *source, bool own);

/* Whether a fault in `part`, which is the Source or a setting of it, could quote a variable. */
bool secrecy_is_at_risk(const struct node *source, const struct node *part);

/* The adapter that the Source names in so many words, or NULL. */
const struct adapter *secrecy_adapter_of(const struct node *source);
