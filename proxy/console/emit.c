#include "proxy/console/emit.h"

#include <inttypes.h>
#include <stdio.h>

void emit_key(struct buffer *out, const char *key)
{
    if (buffer_size(out) && !strchr("[{:", out->data[out->end - 1]))
        buffer_put_u8(out, ',');
    if (!key)
        return;
    node_put_string(out, slice_of(key));
    buffer_put_u8(out, ':');
}

void emit_raw(struct buffer *out, const char *key, const char *json)
{
    emit_key(out, key);
    buffer_put(out, slice_of(json));
}

void emit_text(struct buffer *out, const char *key, const char *text)
{
    emit_raw(out, key, text ? "" : "null");
    if (text)
        node_put_string(out, slice_of(text));
}

void emit_flag(struct buffer *out, const char *key, bool flag)
{
    emit_raw(out, key, flag ? "true" : "false");
}

void emit_number(struct buffer *out, const char *key, uint64_t number)
{
    emit_key(out, key);
    buffer_printf(out, "%" PRIu64, number);
}

void emit_strings(struct buffer *out, const char *key, const struct strings *strings)
{
    emit_raw(out, key, "[");
    for (size_t i = 0; i < strings->count; i++)
        emit_text(out, nullptr, strings->items[i]);
    buffer_put_u8(out, ']');
}

bool emit_revision(char revision[REVISION_BYTES], const struct node *node,
                   const unsigned char key[SCRAM_KEY_BYTES])
{
    struct buffer json = {};
    uint64_t digest[SCRAM_KEY_BYTES / sizeof(uint64_t)] = {};

    node_put_json(&json, node);
    bool ok = !json.failed && scram_sign(key, buffer_slice(&json), (unsigned char *)digest);
    snprintf(revision, REVISION_BYTES, "%016" PRIx64, digest[0]);
    buffer_clear(&json);
    return ok;
}
