#include "proxy/config/ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>

struct reader {
    struct slice rest;
    unsigned line;
    bool unanswered; /* inih has been given a line, and has not found a key in it */
    struct node *root;
    struct faults *faults;
};

static struct node *add_member(struct reader *reader, struct node *map, enum node_kind kind,
                               struct slice key)
{
    struct node *children = reallocarray(map->children, map->count + 1, sizeof(*children));
    if (children)
        map->children = children;
    char *copy = children ? slice_copy(key) : NULL;
    if (!copy) {
        faults_no_memory(reader->faults);
        return NULL;
    }
    children[map->count] = (struct node){.kind = kind, .line = reader->line, .key = copy};
    return &children[map->count++];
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

/* Appends a value that is wholly in quotes, where a doubled quote stands for one. */
static bool unquote(struct buffer *out, const char *value)
{
    char quote = *value;
    if (quote != '"' && quote != '\'')
        return false;
    for (const char *c = value + 1; *c; c++) {
        if (*c == quote && *++c != quote)
            return !*c || (isblank((unsigned char)*c) && says_nothing(slice_of(c)));
        buffer_put_u8(out, (uint8_t)*c);
    }
    return false;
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

static void add_scalar(struct reader *reader, struct node *map, const char *key, const char *value)
{
    struct node *node = add_member(reader, map, NODE_SCALAR, slice_of(key));
    if (!node)
        return;
    struct buffer text = {0};
    node->quoted = unquote(&text, value);
    if (!node->quoted) {
        buffer_reset(&text);
        buffer_put(&text, before_comment(slice_of(value)));
        node->commented = buffer_size(&text) < strlen(value);
    }
    node->text = buffer_take_string(&text);
    if (!node->text) {
        node->kind = NODE_NULL;
        faults_no_memory(reader->faults);
    }
}

static struct node *group_of(struct reader *reader, struct node *section, struct slice name)
{
    for (size_t i = 0; i < section->count; i++) {
        struct node *member = &section->children[i];
        if (member->kind == NODE_MAP && slice_is_folded(name, member->key))
            return member;
    }
    return add_member(reader, section, NODE_MAP, name);
}

static bool is_key(const char *text)
{
    for (const char *c = text; *c; c++)
        if (isspace((unsigned char)*c))
            return false;
    return *text != '\0';
}

static int take_pair(void *context, const char *heading, const char *key, const char *value)
{
    (void)heading;
    struct reader *reader = context;
    /* In "password ab=c" the supposed key holds a secret, so it counts as no pair at all. */
    reader->unanswered = !is_key(key);
    if (reader->unanswered)
        return 1;
    if (!reader->root->count) {
        faults_add(reader->faults, reader->line, "key \"%s\" comes before any [section]", key);
        return 1;
    }
    /* Pasted from a web page, it would pin a context field of another name than the one seen. */
    if (strstr(key, "\u00a0")) {
        faults_add(reader->faults, reader->line, "key \"%s\" holds a no-break space", key);
        return 1;
    }
    struct node *map = &reader->root->children[reader->root->count - 1];
    const char *dot = strchr(key, '.');
    if (dot)
        map = group_of(reader, map, (struct slice){key, (size_t)(dot - key)});
    if (map)
        add_scalar(reader, map, dot ? dot + 1 : key, value);
    return 1;
}

/* Headings are kept from inih, which would cut long ones short and never report empty sections. */
static void take_heading(struct reader *reader, struct slice line)
{
    const char *end = memchr(line.data, ']', line.size);
    struct slice heading = {line.data + 1, end ? (size_t)(end - line.data) - 1 : line.size - 1};
    if (!end || !says_nothing(slice_after(line, heading.size + 2)))
        faults_add(reader->faults, reader->line,
                   "expected a heading such as [proxy], on its own line");
    add_member(reader, reader->root, NODE_MAP, slice_trim(heading));
}

static struct slice take_line(struct reader *reader)
{
    struct slice line = {reader->rest.data, 0};
    while (line.size < reader->rest.size && line.data[line.size] != '\n' &&
           line.data[line.size] != '\r')
        line.size++;
    reader->rest = slice_after(reader->rest, line.size);
    reader->rest = slice_after(reader->rest, slice_starts(reader->rest, "\r\n") ? 2 : 1);
    reader->line++;
    return slice_trim(line);
}

/* Gives inih the next line that should hold a pair, whole or not at all. */
static char *next_line(char *out, int room, void *context)
{
    struct reader *reader = context;
    if (reader->unanswered)
        faults_add(reader->faults, reader->line, "expected \"key = value\", all on one line");
    reader->unanswered = false;
    while (reader->rest.size) {
        struct slice line = take_line(reader);
        if (says_nothing(line))
            continue;
        if (!slice_is_utf8(line)) {
            faults_add(reader->faults, reader->line, "invalid text: save the file as UTF-8");
            return NULL;
        }
        if (line.size >= (size_t)room) {
            faults_add(reader->faults, reader->line, "the line is longer than %d bytes", room - 1);
        } else if (slice_starts(line, "[")) {
            take_heading(reader, line);
        } else {
            reader->unanswered = true;
            out[line.size] = '\0';
            return memcpy(out, line.data, line.size);
        }
    }
    return NULL;
}

void ini_read(struct node *root, struct slice text, struct faults *faults)
{
    ini_use_stack = true;
    ini_max_line = INI_LINE_BYTES + 1;
    ini_allow_inline_comments = false;
    root->kind = NODE_MAP;
    struct reader reader = {.rest = document_skip_mark(text), .root = root, .faults = faults};
    if (ini_parse_stream(next_line, &reader, take_pair, &reader) < 0)
        faults_no_memory(faults);
}

void ini_clear(struct node *root)
{
    for (size_t i = 0; i < root->count; i++)
        ini_clear(&root->children[i]);
    free(root->children);
    free((void *)root->key);
    free((void *)root->text);
    *root = (struct node){0};
}
