/* A tree as YAML, laid out as a person would write it. */
#include "policy/document/document.h"
#include "policy/document/text.h"

#include <ctype.h>
#include <yaml.h>

enum {
    YAML_WIDTH = 100
};

/* Whether a reader of YAML could take the text, unquoted, for anything but that string. */
static bool is_ambiguous(const char *text)
{
    static const char *const words[] = {"true", "false", "null", "yes", "no", "on", "off", nullptr};
    struct error error;

    return slice_index(slice_of(text), words) >= 0 ||
           (!isalpha((unsigned char)*text) && *text != '/' && *text != '$') ||
           !text_check_unquoted(slice_of(text), &error);
}

static bool write_scalar(yaml_emitter_t *emitter, const char *text, bool is_string)
{
    yaml_scalar_style_t style = strchr(text, '\n')                ? YAML_LITERAL_SCALAR_STYLE
                                : is_string && is_ambiguous(text) ? YAML_SINGLE_QUOTED_SCALAR_STYLE
                                                                  : YAML_PLAIN_SCALAR_STYLE;
    yaml_event_t event;

    return yaml_scalar_event_initialize(&event, nullptr, nullptr, (const yaml_char_t *)text, -1, 1,
                                        1, style) &&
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

    return yaml_sequence_start_event_initialize(&event, nullptr, nullptr, 1,
                                                YAML_ANY_SEQUENCE_STYLE) &&
           yaml_emitter_emit(emitter, &event) && write_children(emitter, list) &&
           yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

/* A condition takes one line, as in the manual. */
static bool write_map(yaml_emitter_t *emitter, const struct node *map)
{
    yaml_mapping_style_t style =
        !map->key && node_get(map, "column") ? YAML_FLOW_MAPPING_STYLE : YAML_ANY_MAPPING_STYLE;
    yaml_event_t event;

    return yaml_mapping_start_event_initialize(&event, nullptr, nullptr, 1, style) &&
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
           yaml_document_start_event_initialize(&event, nullptr, nullptr, nullptr, 1) &&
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

void document_write(struct buffer *out, const struct node *root)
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
