#include "policy/guard/tree.h"

#include "policy/guard/guard.h"
#include "policy/guard/names.h"

#include <pg_query.h>
#include <stdlib.h>

struct reader {
    char *at;
    struct twig *nodes;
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
        char digits[5] = {0};

        memcpy(digits, reader->at, 4);
        reader->at += 4;
        return (char)strtol(digits, NULL, 16);
    }
    if (letter)
        return "\b\f\n\r\t"[letter - letters];
    return c;
}

/* Decodes a string where it stands. */
static struct slice read_string(struct reader *reader)
{
    char *start = reader->at + 1;
    char *out = start + strcspn(start, "\"\\");

    for (reader->at = out; *reader->at != '"'; out++) {
        *out = *reader->at++;
        if (*out == '\\')
            *out = read_escape(reader);
    }
    reader->at++;
    *out = '\0';
    return (struct slice){start, (size_t)(out - start)};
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

static struct twig *add_node(struct reader *reader, struct slice key)
{
    if (!reader->nodes || reader->count == reader->capacity) {
        uint32_t capacity = reader->capacity ? 2 * reader->capacity : 128;
        struct twig *nodes = realloc(reader->nodes, capacity * sizeof *nodes);

        if (!nodes)
            return NULL;
        reader->nodes = nodes;
        reader->capacity = capacity;
    }
    reader->nodes[reader->count] = (struct twig){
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
    struct twig *node = &reader->nodes[reader->open];

    reader->at++;
    reader->depth--;
    node->size = reader->count - reader->open;
    reader->open -= node->up;
}

static bool read_member(struct reader *reader, struct error *error)
{
    struct slice key = SLICE("");
    struct slice text = *reader->at == '"' ? read_string(reader) : (struct slice){0};

    if (text.data && *reader->at == ':') {
        key = text;
        text = *++reader->at == '"' ? read_string(reader) : (struct slice){0};
    }
    bool nests = !text.data && (*reader->at == '{' || *reader->at == '[');
    if (!text.data && !nests)
        text.data = read_bare(reader);
    if (text.data && reader->nodes && slice_is(key, "location")) {
        reader->nodes[reader->open].location = (uint32_t)strtol(text.data, NULL, 10);
        return true;
    }

    struct twig *node = add_node(reader, key);
    if (!node)
        return error_no_memory(error);
    node->text = text.data;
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
    PgQueryParseResult result = pg_query_parse(text);
    const char *message = result.error ? result.error->message : NULL;

    *tree = (struct tree){0};
    if (message && strcmp(message, "out of memory") != 0) {
        error_set(error, SQLSTATE_SYNTAX, "%s", message);
        error->position = (unsigned)result.error->cursorpos;
    } else if (result.error || !result.parse_tree) {
        error_no_memory(error);
    } else {
        tree->json = result.parse_tree;
        result.parse_tree = NULL;
    }
    pg_query_free_parse_result(result);
    return tree->json && read_tree(tree, error);
}

void tree_clear(struct tree *tree)
{
    free(tree->nodes);
    free(tree->json);
    *tree = (struct tree){0};
}

const struct twig *twig_parent(const struct twig *node)
{
    return node && node->up ? node - node->up : NULL;
}

const struct twig *twig_first(const struct twig *node)
{
    return node && node->size > 1 ? node + 1 : NULL;
}

const struct twig *twig_next(const struct twig *node)
{
    const struct twig *parent = twig_parent(node);

    return parent && node + node->size < parent + parent->size ? node + node->size : NULL;
}

const struct twig *twig_only(const struct twig *node)
{
    const struct twig *first = twig_first(node);

    return twig_next(first) ? NULL : first;
}

size_t twig_count(const struct twig *node)
{
    size_t count = 0;

    for (node = twig_first(node); node; node = twig_next(node))
        count++;
    return count;
}

const struct twig *twig_get(const struct twig *node, const char *path)
{
    while (node) {
        const char *end = strchrnul(path, '.');
        struct slice key = {path, (size_t)(end - path)};

        node = twig_first(node);
        while (node && !slice_equal((struct slice){node->key, node->key_size}, key))
            node = twig_next(node);
        if (!*end)
            break;
        path = end + 1;
    }
    return node;
}

const char *twig_text(const struct twig *node, const char *path)
{
    node = twig_get(node, path);
    return node ? node->text : NULL;
}

bool twig_says(const struct twig *node, const char *path, const char *text)
{
    const char *found = twig_text(node, path);

    return found && strcmp(found, text) == 0;
}

long twig_number(const struct twig *node, const char *path)
{
    const char *text = twig_text(node, path);

    return text ? strtol(text, NULL, 10) : 0;
}

bool twig_has_only(const struct twig *node, const char *fields)
{
    for (const struct twig *field = twig_first(node); field; field = twig_next(field))
        if (!names_have(fields, field->key))
            return false;
    return node != NULL;
}

struct dotted_name twig_name(const struct twig *list)
{
    struct dotted_name name = {"", ""};

    for (const struct twig *part = twig_first(list); part; part = twig_next(part)) {
        const char *text = twig_text(part, "String.sval");

        name = (struct dotted_name){name.name, text ? text : ""};
    }
    return name;
}
