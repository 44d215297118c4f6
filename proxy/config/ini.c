#include "proxy/config/ini.h"

#include "policy/document/text.h"
#include "protocol/grow.h"
#include "proxy/config/fields.h"

#include <ctype.h>
#include <stdlib.h>

struct reader {
    unsigned line;
    size_t nodes;
    struct node *root;
    struct faults *faults;
};

static bool make_room(struct node *map)
{
    struct node *children = grow_by_one(map->children, map->count, sizeof(*children));
    if (children)
        map->children = children;
    return children != nullptr;
}

static struct node *add_member(struct reader *reader, struct node *map, enum node_kind kind,
                               struct slice key)
{
    char *copy = make_room(map) ? slice_copy(key) : nullptr;
    if (!copy) {
        faults_no_memory(reader->faults);
        return nullptr;
    }
    reader->nodes++;
    map->children[map->count] = (struct node){.kind = kind, .line = reader->line, .key = copy};
    return &map->children[map->count++];
}

static bool is_comment(struct slice text)
{
    return slice_starts(text, ";") || slice_starts(text, "#");
}

static bool says_nothing(struct slice text)
{
    text = slice_trim(text);
    return text.size == 0 || is_comment(text);
}

/* A comment starts at a ; or # that follows a space. */
static struct slice before_comment(struct slice value)
{
    for (size_t i = 0; i < value.size; i++)
        if ((i == 0 || isblank((unsigned char)value.data[i - 1])) &&
            is_comment(slice_after(value, i)))
            return slice_trim((struct slice){value.data, i});
    return value;
}

/* Appends a value that is wholly in quotes, where a doubled quote stands for one. */
static bool unquote(struct buffer *out, struct slice value)
{
    if (!slice_starts(value, "\"") && !slice_starts(value, "'"))
        return false;
    char quote = *value.data;
    for (size_t i = 1; i < value.size; i++) {
        if (value.data[i] == quote && (++i == value.size || value.data[i] != quote))
            return says_nothing(slice_after(value, i)) && !is_comment(slice_after(value, i));
        buffer_put_u8(out, (uint8_t)value.data[i]);
    }
    return false;
}

static bool read_value(struct reader *reader, struct node *node, struct slice value)
{
    struct buffer text = {};
    struct error error;
    node->quoted = unquote(&text, value);
    if (!node->quoted) {
        buffer_reset(&text);
        buffer_put(&text, before_comment(value));
        node->commented = buffer_size(&text) < value.size;
    }
    bool ok = node->quoted || text_check_unquoted(buffer_slice(&text), &error) ||
              faults_add_error(reader->faults, reader->line, &error);
    node->text = buffer_take_string(&text);
    node->kind = node->text ? NODE_SCALAR : NODE_NULL;
    return (node->text || faults_no_memory(reader->faults)) && ok;
}

/* A section with more keys than are searched here is refused anyway. */
static struct node *group_of(struct reader *reader, struct node *section, struct slice name)
{
    for (size_t i = 0; i < section->count && i < FORM_KEYS; i++) {
        struct node *member = &section->children[i];
        if (member->kind == NODE_MAP && slice_is_folded(name, member->key))
            return member;
    }
    return add_member(reader, section, NODE_MAP, name);
}

static bool add_pair(struct reader *reader, struct slice key, struct slice value)
{
    if (!reader->root->count)
        return faults_add(reader->faults, reader->line, "key \"%.*s\" comes before any [section]",
                          SLICE_ARGS(key));
    struct node *map = &reader->root->children[reader->root->count - 1];
    const char *dot = memchr(key.data, '.', key.size);
    if (dot) {
        struct slice group = {key.data, (size_t)(dot - key.data)};
        map = group_of(reader, map, group);
        key = slice_after(key, group.size + 1);
    }
    struct node *node = map ? add_member(reader, map, NODE_NULL, key) : nullptr;
    return node && read_value(reader, node, value);
}

/* In "password ab=c" the supposed key would hold a secret, so a key is a single word. */
static bool read_pair(struct reader *reader, struct slice line)
{
    struct slice key = {line.data, 0};
    while (key.size < line.size && !strchr("=: \t", line.data[key.size]))
        key.size++;
    struct slice rest = slice_trim(slice_after(line, key.size));
    bool paired = key.size && (slice_starts(rest, "=") || slice_starts(rest, ":"));
    struct error error;
    if (!text_check_visible(paired ? key : line, &error))
        return faults_add_error(reader->faults, reader->line, &error);
    if (!paired)
        return faults_add(reader->faults, reader->line,
                          "expected \"key = value\", all on one line");
    return add_pair(reader, key, slice_trim(slice_after(rest, 1)));
}

/* Even a faulty heading starts a section, so that its keys do not fall to the one above. */
static bool read_heading(struct reader *reader, struct slice line)
{
    line = slice_after(line, strlen("["));
    const char *end = memchr(line.data, ']', line.size);
    struct slice heading = {line.data, end ? (size_t)(end - line.data) : line.size};
    bool alone = end && says_nothing(slice_after(line, heading.size + 1));
    struct error error;
    if (!add_member(reader, reader->root, NODE_MAP, slice_trim(heading)))
        return false;
    if (!text_check_visible(alone ? heading : line, &error))
        return faults_add_error(reader->faults, reader->line, &error);
    return alone || faults_add(reader->faults, reader->line,
                               "expected a heading such as [proxy], on its own line");
}

/* False if the rest of the file is not worth reading. */
static bool read_line(struct reader *reader, struct slice line)
{
    struct faults *faults = reader->faults;
    struct error error;
    if (says_nothing(line))
        return true;
    if (!text_check_encoding(line, &error))
        return faults_add_error(faults, reader->line, &error);
    if (line.size > INI_LINE_BYTES)
        faults_add(faults, reader->line, "the line is longer than %d bytes", INI_LINE_BYTES);
    else if (slice_starts(line, "["))
        read_heading(reader, line);
    else
        read_pair(reader, line);
    return reader->nodes <= DOCUMENT_NODES ||
           faults_add(faults, reader->line, "the file has more than %d sections and keys",
                      DOCUMENT_NODES);
}

bool ini_read(struct node *root, struct slice text, struct faults *faults)
{
    struct reader reader = {.line = 1, .root = root, .faults = faults};
    root->kind = NODE_MAP;
    for (text = text_skip_mark(text); text.size; reader.line++)
        if (!read_line(&reader, slice_trim(text_take_line(&text))))
            return false;
    return true;
}

void ini_clear(struct node *root)
{
    for (size_t i = 0; i < root->count; i++)
        ini_clear(&root->children[i]);
    free(root->children);
    free((void *)root->key);
    free((void *)root->text);
    *root = (struct node){};
}
