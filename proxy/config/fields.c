#include "proxy/config/fields.h"

#include "proxy/config/origin.h"
#include "proxy/config/reference.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

/* One value on its way into a struct. Messages never quote it: it may be a secret. */
struct setting {
    const struct field *field;
    const struct node *node;
    void *slot;
    struct faults *faults;
};

static bool must_be(const struct setting *setting, const char *what)
{
    return faults_add(setting->faults, setting->node->line, "\"%s\" must be %s",
                      setting->field->name, what);
}

static void forget(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

/* The text of a scalar, with its references resolved. NULL on a fault. */
static char *resolve(const struct setting *setting, const struct node *node)
{
    if (node->kind == NODE_SCALAR)
        return reference_expand(setting->faults, node->line, slice_of(node->text), buffer_put);
    faults_add(setting->faults, node->line,
               node->kind == NODE_NULL
                   ? "\"%s\" has no value; text that starts with # or & needs quotes"
                   : "\"%s\" must be a single value; text that starts with [ or { needs quotes",
               node->key ? node->key : setting->field->name);
    return nullptr;
}

/* Why a value that has no quotes may not be the whole secret, as was meant; or NULL. */
static const char *doubt_about(const struct node *node)
{
    char first = *node->text;
    if ((first == '"' || first == '\'') && !strchr(node->text + 1, first))
        return "a quote before it, which is not closed";
    if (reference_ends(slice_of(node->text)))
        return nullptr;
    if (node->commented)
        return "a comment after it";
    return node->aliased && !*node->aliased ? "an anchor before it, which no alias uses" : nullptr;
}

/* Nobody would see that a secret was misread, since nothing ever shows one. */
static char *resolve_secret(const struct setting *setting, const struct node *node)
{
    bool plain = node->kind == NODE_SCALAR && !node->quoted;
    if (plain && reference_ends_misspelt(slice_of(node->text)))
        faults_add(setting->faults, node->line,
                   "\"%s\" looks like a variable: write ${env:NAME} to read one, or put the value "
                   "in quotes to mean that very text",
                   node->key);
    else if (plain && doubt_about(node))
        faults_add(setting->faults, node->line,
                   "cannot tell the value of \"%s\" from %s; put the value in quotes", node->key,
                   doubt_about(node));
    else
        return resolve(setting, node);
    return nullptr;
}

static bool load_text(const struct setting *setting)
{
    char **slot = setting->slot;
    *slot = resolve(setting, setting->node);
    if (!*slot || **slot)
        return *slot != nullptr;
    free(*slot);
    *slot = nullptr;
    return !setting->field->required || must_be(setting, "given a value");
}

static bool load_secret(const struct setting *setting)
{
    char **slot = setting->slot;
    *slot = resolve_secret(setting, setting->node);
    return *slot != nullptr;
}

static bool load_path(const struct setting *setting)
{
    char **slot = setting->slot;
    if (!load_text(setting))
        return false;
    char *written = *slot;
    if (!written)
        return true;
    *slot = origin_path(setting->faults, written);
    free(written);
    return *slot != nullptr;
}

static bool load_file(const struct setting *setting)
{
    if (!load_path(setting))
        return false;
    const char *path = *(char **)setting->slot;
    return !path || form_check_file(setting->node, path, setting->faults);
}

static bool parse_boolean(const struct setting *setting, struct slice word)
{
    static const char *const words[] = {"false", "true", "no", "yes",  "off",
                                        "on",    "0",    "1",  nullptr};
    int index = slice_index(word, words);
    if (index < 0)
        return must_be(setting, "true or false");
    *(bool *)setting->slot = index % 2 == 1;
    return true;
}

static bool parse_choice(const struct setting *setting, struct slice word)
{
    const struct field *field = setting->field;
    int index = slice_index(word, field->choices);
    if (index < 0)
        return faults_unknown(setting->faults, setting->node->line, field->name,
                              setting->node->text, field->choices);
    *(int *)setting->slot = index;
    return true;
}

/* A decimal, times `scale`; -1 unless that is a whole number. Anything huge is past INT_MAX. */
static int64_t scaled(struct slice word, int64_t scale)
{
    int64_t value = 0;
    size_t i = slice_starts(word, "+");
    bool any = false;
    for (; i < word.size && isdigit((unsigned char)word.data[i]); i++, any = true)
        if (value <= INT_MAX)
            value = (value * 10) + ((word.data[i] - '0') * scale);
    if (i < word.size && word.data[i] == '.' && scale > 1) {
        for (i++; i < word.size && isdigit((unsigned char)word.data[i]); i++, any = true) {
            scale /= 10;
            if (scale == 0 && word.data[i] != '0')
                return -1;
            value += (word.data[i] - '0') * scale;
        }
    }
    return any && i == word.size ? value : -1;
}

static bool parse_number(const struct setting *setting, struct slice word)
{
    const struct field *field = setting->field;
    int scale = field->type == FIELD_SECONDS ? 1000 : 1;
    int most = field->most ? field->most : INT_MAX;
    int64_t value = scaled(word, scale);
    if (value < 0 || value < field->least || value > most)
        return faults_add(setting->faults, setting->node->line,
                          "\"%s\" must be %s from %.10g to %.10g", field->name,
                          scale == 1 ? "a whole number" : "a number of seconds",
                          (double)field->least / scale, (double)most / scale);
    *(int *)setting->slot = (int)value;
    return true;
}

static bool add_items(const struct setting *setting, const struct node *node)
{
    char *text = resolve(setting, node);
    bool ok = text != nullptr;
    const char *separators = node == setting->node ? "," : "";
    for (char *rest = text; ok && rest;) {
        struct slice item = slice_trim(slice_of(strsep(&rest, separators)));
        ok = !item.size || strings_add(setting->slot, item) || faults_no_memory(setting->faults);
    }
    free(text);
    return ok;
}

static bool load_list(const struct setting *setting)
{
    const struct node *node = setting->node;
    if (node->kind == NODE_MAP)
        return must_be(setting, "a list");
    bool ok = node->kind == NODE_LIST || add_items(setting, node);
    for (size_t i = 0; i < node->count; i++)
        ok &= add_items(setting, &node->children[i]);
    const struct strings *items = setting->slot;
    return ok && (items->count || !setting->field->required || must_be(setting, "given a value"));
}

static bool check_size(const struct node *map, struct faults *faults)
{
    return map->count <= FORM_KEYS ||
           faults_add(faults, map->line, "\"%s\" has more than %d keys", map->key, FORM_KEYS);
}

static bool add_pair(const struct setting *setting, const struct node *member)
{
    if (form_repeats(form_member(setting->node, member->key), member, setting->faults))
        return false;
    char *value = resolve_secret(setting, member);
    bool ok = value && (pairs_set(setting->slot, slice_of(member->key), slice_of(value)) ||
                        faults_no_memory(setting->faults));
    forget(value);
    return ok;
}

static bool load_map(const struct setting *setting)
{
    if (setting->node->kind != NODE_MAP)
        return must_be(setting, "a map of names and values");
    if (!check_size(setting->node, setting->faults))
        return false;
    bool ok = true;
    for (size_t i = 0; i < setting->node->count; i++)
        ok &= add_pair(setting, &setting->node->children[i]);
    return ok;
}

/* A reference can stand only inside one of the JSON text's strings, so its value is escaped. */
static bool load_json(const struct setting *setting)
{
    char **slot = setting->slot;
    struct buffer json = {};
    node_put_json(&json, setting->node);
    if (json.failed)
        faults_no_memory(setting->faults);
    else
        *slot = reference_expand(setting->faults, setting->node->line, buffer_slice(&json),
                                 node_put_escaped);
    buffer_clear(&json);
    return *slot != nullptr;
}

static void clear_text(void *slot)
{
    forget(*(char **)slot);
    *(char **)slot = nullptr;
}

static void clear_list(void *slot)
{
    strings_clear(slot);
}

static void clear_map(void *slot)
{
    pairs_clear(slot);
}

/* Each type has `load` or, if it is written as one word, `parse`. */
static const struct {
    bool (*load)(const struct setting *setting);
    bool (*parse)(const struct setting *setting, struct slice word);
    void (*clear)(void *slot);
} types[] = {
    [FIELD_TEXT] = {.load = load_text, .clear = clear_text},
    [FIELD_SECRET] = {.load = load_secret, .clear = clear_text},
    [FIELD_PATH] = {.load = load_path, .clear = clear_text},
    [FIELD_FILE] = {.load = load_file, .clear = clear_text},
    [FIELD_BOOLEAN] = {.parse = parse_boolean},
    [FIELD_INTEGER] = {.parse = parse_number},
    [FIELD_SECONDS] = {.parse = parse_number},
    [FIELD_CHOICE] = {.parse = parse_choice},
    [FIELD_LIST] = {.load = load_list, .clear = clear_list},
    [FIELD_SECRET_MAP] = {.load = load_map, .clear = clear_map},
    [FIELD_JSON] = {.load = load_json, .clear = clear_text},
};

static void load(const struct field *field, void *target, const struct node *node,
                 struct faults *faults)
{
    struct setting setting = {field, node, (char *)target + field->offset, faults};
    if (types[field->type].load) {
        types[field->type].load(&setting);
        return;
    }
    char *text = resolve(&setting, node);
    if (text)
        types[field->type].parse(&setting, slice_trim(slice_of(text)));
    free(text);
}

const struct field *form_row(const struct form *form, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(form->tables); i++)
        for (const struct field *field = form->tables[i]; field && field->name; field++)
            if (index-- == 0)
                return field;
    return nullptr;
}

const struct field *form_row_named(const struct form *form, const char *name)
{
    const struct field *field = form_row(form, 0);
    for (size_t i = 1; field && strcasecmp(field->name, name) != 0; i++)
        field = form_row(form, i);
    return field;
}

static void refuse_key(const struct form *form, const struct node *member, struct faults *faults)
{
    struct buffer names = {};
    for (size_t i = 0; form_row(form, i); i++)
        names_add(&names, form_row(form, i)->name);
    names_refuse(&names, faults, member->line, "key", member->key);
}

/* A null leaves a setting unset, except that a secret may have been mistaken for one. */
static bool sets(const struct node *member, const struct field *field)
{
    return member && (member->kind != NODE_NULL || field->type == FIELD_SECRET);
}

static void load_member(const struct form *form, void *target, const struct node *member,
                        struct faults *faults)
{
    const struct field *field = form_row_named(form, member->key);
    if (field && sets(member, field))
        load(field, target, member, faults);
    else if (!field && !(form->selector && strcasecmp(member->key, form->selector) == 0))
        refuse_key(form, member, faults);
}

static void load_default(const struct field *field, void *target, const struct node *map,
                         struct faults *faults)
{
    struct node fallback = {.kind = NODE_SCALAR, .line = map->line, .text = field->fallback};
    if (field->fallback)
        load(field, target, &fallback, faults);
    else if (field->required)
        faults_add(faults, map->line, "\"%s\" needs the key \"%s\"", map->key, field->name);
}

bool form_load(const struct form *form, void *target, const struct node *map, struct faults *faults)
{
    size_t known = faults->count;
    size_t count = check_size(map, faults) ? map->count : 0;
    for (size_t i = 0; i < count; i++)
        if (!form_repeats(form_member(map, map->children[i].key), &map->children[i], faults))
            load_member(form, target, &map->children[i], faults);
    for (size_t i = 0; form_row(form, i); i++) {
        const struct field *field = form_row(form, i);
        if (!sets(form_member(map, field->name), field))
            load_default(field, target, map, faults);
    }
    return faults->count == known;
}

void form_clear(const struct form *form, void *target)
{
    for (size_t i = 0; form_row(form, i); i++) {
        const struct field *field = form_row(form, i);
        if (types[field->type].clear)
            types[field->type].clear((char *)target + field->offset);
    }
}

const struct node *form_member(const struct node *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i++)
        if (strcasecmp(map->children[i].key, key) == 0)
            return &map->children[i];
    return nullptr;
}

unsigned form_line(const struct node *map, const char *key)
{
    const struct node *member = form_member(map, key);
    return member ? member->line : map->line;
}

bool form_check_file(const struct node *member, const char *path, struct faults *faults)
{
    return origin_can_read(path) ||
           faults_add(faults, member->line, "could not read %s \"%s\": %s", member->key,
                      reference_shown(member, path), strerror(errno));
}

void form_refuse(const struct node *map, const char *key, struct error *error,
                 struct faults *faults)
{
    reference_conceal(form_member(map, key), error);
    faults_add_error(faults, form_line(map, key), error);
}

bool form_repeats(const struct node *first, const struct node *member, struct faults *faults)
{
    if (first != member)
        faults_add(faults, member->line, "\"%s\" is given twice, first on line %u", member->key,
                   first->line);
    return first != member;
}

void names_add(struct buffer *names, const char *name)
{
    buffer_put(names, (struct slice){(const char *)&name, sizeof(name)});
}

bool names_refuse(struct buffer *names, struct faults *faults, unsigned line, const char *what,
                  const char *name)
{
    names_add(names, nullptr);
    faults_unknown(faults, line, what, name, names->failed ? nullptr : (void *)names->data);
    buffer_clear(names);
    return false;
}
