#include "policy/document/document.h"
#include "protocol/values/scan.h"

const struct node *node_get(const struct node *map, const char *key)
{
    if (!map || map->kind != NODE_MAP)
        return nullptr;
    for (size_t i = 0; i < map->count; i++)
        if (strcmp(map->children[i].key, key) == 0)
            return &map->children[i];
    return nullptr;
}

bool node_is_extension(const struct node *member)
{
    return slice_starts(slice_of(member->key), "x-");
}

void node_put_escaped(struct buffer *out, struct slice text)
{
    size_t done = 0;

    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buffer_put(out, (struct slice){text.data + done, i - done});
        buffer_printf(out, byte < ' ' ? "\\u%04x" : "\\%c", byte);
        done = i + 1;
    }
    buffer_put(out, slice_after(text, done));
}

void node_put_string(struct buffer *out, struct slice text)
{
    buffer_put_u8(out, '"');
    node_put_escaped(out, text);
    buffer_put_u8(out, '"');
}

static bool is_number(struct slice text)
{
    return scan_json_number(&text) && text.size == 0;
}

static void put_plain(struct buffer *out, const char *text)
{
    if (slice_is_folded(slice_of(text), "true"))
        buffer_put(out, SLICE("true"));
    else if (slice_is_folded(slice_of(text), "false"))
        buffer_put(out, SLICE("false"));
    else if (is_number(slice_of(text)))
        buffer_put(out, slice_of(text));
    else
        node_put_string(out, slice_of(text));
}

static void put_collection(struct buffer *out, const struct node *node)
{
    bool map = node->kind == NODE_MAP;
    buffer_put_u8(out, map ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        if (i > 0)
            buffer_put_u8(out, ',');
        if (map) {
            node_put_string(out, slice_of(node->children[i].key));
            buffer_put_u8(out, ':');
        }
        node_put_json(out, &node->children[i]);
    }
    buffer_put_u8(out, map ? '}' : ']');
}

void node_put_json(struct buffer *out, const struct node *node)
{
    if (node->kind == NODE_NULL)
        buffer_put(out, SLICE("null"));
    else if (node->kind != NODE_SCALAR)
        put_collection(out, node);
    else if (node->quoted)
        node_put_string(out, slice_of(node->text));
    else
        put_plain(out, node->text);
}
