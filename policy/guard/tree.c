#include "policy/guard/tree.h"

#include "policy/guard/guard.h"
#include "policy/guard/names.h"
#include "policy/guard/parser.h"

#include <stdlib.h>

struct reader {
    char *at;
    struct tree_node *nodes;
    uint32_t count;
    uint32_t capacity;
    uint32_t open; /* the innermost object or list */
    uint32_t depth;
};

/* libpg_query writes \u only for ASCII characters. */
static char read_escape(struct reader *reader)
{
    static const char letters[] = "bfnrt";
    char c = *reader->at++;
    const char *letter = strchr(letters, c);

    if (c == 'u') {
        char digits[5] = {};

        memcpy(digits, reader->at, 4);
        reader->at += 4;
        return (char)strtol(digits, nullptr, 16);
    }
    if (letter)
        return "\b\f\n\r\t"[letter - letters];
    return c;
}

/* Takes the colon too. A key has no escapes. */
static struct slice read_key(struct reader *reader)
{
    char *start = reader->at + 1;
    char *end = strchrnul(start, '"');

    *end = '\0';
    reader->at = end + strlen("\":");
    return (struct slice){start, (size_t)(end - start)};
}

/* Decodes a string where it stands. */
static const char *read_string(struct reader *reader)
{
    char *start = reader->at + 1;
    char *out = start;

    while (*out != '"' && *out != '\\')
        out++;
    for (reader->at = out; *reader->at != '"'; out++) {
        *out = *reader->at++;
        if (*out == '\\')
            *out = read_escape(reader);
    }
    reader->at++;
    *out = '\0';
    return start;
}

/* An unknown one is -1, which is read as 0. */
static uint32_t location_of(const char *digits)
{
    uint32_t location = 0;

    for (; *digits >= '0' && *digits <= '9'; digits++)
        location = location * 10 + (uint32_t)(*digits - '0');
    return location;
}

/* Moves a number or a boolean back over the colon before it, to make room for its NUL. */
static const char *read_bare(struct reader *reader)
{
    char *start = reader->at - 1;
    char *out = start;

    while (*reader->at != ',' && *reader->at != '}' && *reader->at != ']')
        *out++ = *reader->at++;
    *out = '\0';
    return start;
}

static struct tree_node *add_node(struct reader *reader, struct slice key)
{
    if (!reader->nodes || reader->count == reader->capacity) {
        uint32_t capacity = reader->capacity ? 2 * reader->capacity : 128;
        struct tree_node *nodes = realloc(reader->nodes, capacity * sizeof *nodes);

        if (!nodes)
            return nullptr;
        reader->nodes = nodes;
        reader->capacity = capacity;
    }
    reader->nodes[reader->count] = (struct tree_node){
        .key = key.data,
        .key_size = (uint32_t)key.size,
        .size = 1,
        .up = reader->count - reader->open,
    };
    return &reader->nodes[reader->count++];
}

static bool open_node(struct reader *reader, struct error *error)
{
    reader->at++;
    reader->open = reader->count - 1;
    if (++reader->depth <= GUARD_LIMIT_DEPTH)
        return true;
    error_set(error, SQLSTATE_PAST_LIMIT, "statement is nested past the limit of %d levels",
              GUARD_LIMIT_DEPTH);
    return error_hint(error, "Replace a long chain of operators with a list or an aggregate.");
}

static void close_node(struct reader *reader)
{
    struct tree_node *node = &reader->nodes[reader->open];

    reader->at++;
    reader->depth--;
    node->size = reader->count - reader->open;
    reader->open -= node->up;
}

static bool read_member(struct reader *reader, struct error *error)
{
    /* No list holds strings. */
    struct slice key = *reader->at == '"' ? read_key(reader) : SLICE("");
    bool nests = *reader->at == '{' || *reader->at == '[';
    const char *text = nullptr;

    if (!nests)
        text = *reader->at == '"' ? read_string(reader) : read_bare(reader);
    if (text && reader->nodes && slice_is(key, "location")) {
        reader->nodes[reader->open].location = location_of(text);
        return true;
    }

    struct tree_node *node = add_node(reader, key);
    if (!node)
        return error_no_memory(error);
    node->text = text;
    return !nests || open_node(reader, error);
}

static bool read_tree(struct tree *tree, struct error *error)
{
    struct reader reader = {.at = tree->json};
    bool read = read_member(&reader, error);

    while (read && reader.depth > 0) {
        if (*reader.at == ',')
            reader.at++;
        else if (*reader.at == '}' || *reader.at == ']')
            close_node(&reader);
        else
            read = read_member(&reader, error);
    }
    tree->nodes = reader.nodes;
    return read;
}

bool tree_parse(struct tree *tree, const char *text, struct error *error)
{
    *tree = (struct tree){.json = parser_to_json(text, error)};
    return tree->json && read_tree(tree, error);
}

void tree_clear(struct tree *tree)
{
    free(tree->nodes);
    free(tree->json);
    *tree = (struct tree){};
}

const struct tree_node *tree_only(const struct tree_node *node)
{
    const struct tree_node *first = tree_first(node);

    return tree_next(first) ? nullptr : first;
}

size_t tree_count(const struct tree_node *node)
{
    size_t count = 0;

    for (node = tree_first(node); node; node = tree_next(node))
        count++;
    return count;
}

const struct tree_node *tree_get(const struct tree_node *node, const char *path)
{
    while (node) {
        const struct tree_node *end = node + node->size;
        size_t size = (size_t)(strchrnul(path, '.') - path);

        for (node++; node < end; node += node->size)
            if (node->key_size == size && memcmp(node->key, path, size) == 0)
                break;
        if (node == end)
            return nullptr;
        if (!path[size])
            break;
        path += size + 1;
    }
    return node;
}

const char *tree_text(const struct tree_node *node, const char *path)
{
    node = tree_get(node, path);
    return node ? node->text : nullptr;
}

bool tree_says(const struct tree_node *node, const char *path, const char *text)
{
    const char *found = tree_text(node, path);

    return found && strcmp(found, text) == 0;
}

long tree_number(const struct tree_node *node, const char *path)
{
    const char *text = tree_text(node, path);

    return text ? strtol(text, nullptr, 10) : 0;
}

bool tree_has_only(const struct tree_node *node, const char *fields)
{
    for (const struct tree_node *field = tree_first(node); field; field = tree_next(field))
        if (!names_have(fields, field->key))
            return false;
    return node != nullptr;
}

struct dotted_name tree_name(const struct tree_node *list)
{
    struct dotted_name name = {"", ""};

    for (const struct tree_node *part = tree_first(list); part; part = tree_next(part)) {
        const char *text = tree_text(part, "String.sval");

        name = (struct dotted_name){name.name, text ? text : ""};
    }
    return name;
}

const char *tree_target_name(const struct tree_node *target)
{
    const char *label = tree_text(target, "name");

    return label ? label : tree_name(tree_get(target, "val.ColumnRef.fields")).name;
}
