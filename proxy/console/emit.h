/* JSON for the console's page. No I/O. */
#pragma once

#include "policy/document/document.h"
#include "protocol/login/scram.h"
#include "protocol/pairs.h"

enum {
    REVISION_BYTES = 17
};

/* Starts an item of JSON, with a comma unless it is the first. `key` is NULL in an array. */
void emit_key(struct buffer *out, const char *key);
/* These start the item too. A NULL text is null. */
void emit_raw(struct buffer *out, const char *key, const char *json);
void emit_text(struct buffer *out, const char *key, const char *text);
void emit_flag(struct buffer *out, const char *key, bool flag);
void emit_number(struct buffer *out, const char *key, uint64_t number);
void emit_strings(struct buffer *out, const char *key, const struct strings *strings);

/* A name for the node's contents that says nothing of them to one who lacks the key. */
[[nodiscard]] bool emit_revision(char revision[REVISION_BYTES], const struct node *node,
                                 const unsigned char key[SCRAM_KEY_BYTES]);
