#include "proxy/console/emit.h"

#include "policy/document/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <yaml.h>

enum {
    YAML_WIDTH = 100
};

static void put_quoted(struct buffer *out, const char *text)
{
    buffer_put_u8(out, '"');
    node_put_escaped(out, slice_of(text));
    buffer_put_u8(out, '"');
}

void emit_key(struct buffer *out, const char *key)
{
    if (buffer_size(out) && !strchr("[{:", out->data[out->end - 1]))
        buffer_put_u8(out, ',');
    if (!key)
        return;
    put_quoted(out, key);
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
        put_quoted(out, text);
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
        emit_text(out, NULL, strings->items[i]);
    buffer_put_u8(out, ']');
}

/* Whether a reader of YAML could take the text, unquoted, for anything but that string. */
static bool is_ambiguous(const char *text)
{
    static const char *const words[] = {"true", "false", "null", "yes", "no", "on", "off"};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_is_folded(slice_of(text), words[i]))
            return true;
    return (!isalpha((unsigned char)*text) && *text != '/' && *text != '$') ||
           !text_check_unquoted(slice_of(text), &error);
}

static bool write_scalar(yaml_emitter_t *emitter, const char *text, bool is_string)
{
    yaml_scalar_style_t style = strchr(text, '\n')                ? YAML_LITERAL_SCALAR_STYLE
                                : is_string && is_ambiguous(text) ? YAML_SINGLE_QUOTED_SCALAR_STYLE
                                                                  : YAML_PLAIN_SCALAR_STYLE;
    yaml_event_t event;

    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                        style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool write_node(yaml_emitter_t *emitter, const struct node *node);

static bool write_children(yaml_emitter_t *emitter, const struct node *node)
{
    for (const struct node *child = node->children; child < node->children + node->count; child++)
        if ((node->kind == NODE_MAP && !write_scalar(emitter, child->key, true)) ||
            !write_node(emitter, child))
            return false;
    return true;
}

static bool write_list(yaml_emitter_t *emitter, const struct node *list)
{
    yaml_event_t event;

    return yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE) &&
           yaml_emitter_emit(emitter, &event) && write_children(emitter, list) &&
           yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

/* A condition takes one line, as in the manual. */
static bool write_map(yaml_emitter_t *emitter, const struct node *map)
{
    yaml_mapping_style_t style =
        !map->key && node_get(map, "column") ? YAML_FLOW_MAPPING_STYLE : YAML_ANY_MAPPING_STYLE;
    yaml_event_t event;

    return yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, style) &&
           yaml_emitter_emit(emitter, &event) && write_children(emitter, map) &&
           yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool write_node(yaml_emitter_t *emitter, const struct node *node)
{
    if (node->kind == NODE_MAP)
        return write_map(emitter, node);
    if (node->kind == NODE_LIST)
        return write_list(emitter, node);
    return write_scalar(emitter, node->kind == NODE_NULL ? "null" : node->text, node->quoted);
}

static bool write_stream(yaml_emitter_t *emitter, const struct node *root)
{
    yaml_event_t event;

    return yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
           yaml_emitter_emit(emitter, &event) &&
           yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
           yaml_emitter_emit(emitter, &event) && write_node(emitter, root) &&
           yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(emitter, &event) &&
           yaml_stream_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event) &&
           yaml_emitter_flush(emitter);
}

static int on_output(void *out, unsigned char *bytes, size_t size)
{
    buffer_put(out, (struct slice){(const char *)bytes, size});
    return 1;
}

void emit_yaml(struct buffer *out, const struct node *root)
{
    yaml_emitter_t emitter;

    if (!yaml_emitter_initialize(&emitter)) {
        out->failed = true;
        return;
    }
    yaml_emitter_set_output(&emitter, on_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, YAML_WIDTH);
    if (!write_stream(&emitter, root))
        out->failed = true;
    yaml_emitter_delete(&emitter);
}

bool emit_revision(char revision[REVISION_BYTES], const struct node *node,
                   const unsigned char key[SCRAM_KEY_BYTES])
{
    struct buffer json = {0};
    uint64_t digest[SCRAM_KEY_BYTES / sizeof(uint64_t)] = {0};

    node_put_json(&json, node);
    bool ok = !json.failed && scram_sign(key, buffer_slice(&json), (unsigned char *)digest);
    snprintf(revision, REVISION_BYTES, "%016" PRIx64, digest[0]);
    buffer_clear(&json);
    return ok;
}
