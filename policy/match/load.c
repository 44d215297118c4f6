/* Conditions from a YAML or JSON document, and from text in any spelling. */
#include "policy/match/envelope.h"
#include "policy/match/spelling.h"
#include "protocol/values/scan.h"

#define KEYS_HINT "A condition has column, op, and one of value, ctx, arg or now."
#define OPERATORS_HINT \
    "The operators are eq, ne, gt, gte, lt, lte, contains, in, is_set and is_empty."

struct loader {
    struct conditions *conditions;
    struct condition *condition; /* the one being read */
    const struct node **culprit;
    bool in_rule;
    struct error *error;
};

static const char *const term_keys[] = {
    [TERM_LITERAL] = "value",
    [TERM_CONTEXT] = "ctx",
    [TERM_ARGUMENT] = "arg",
    [TERM_NOW] = "now",
};

static bool refuse(const struct loader *loader, const char *problem, const char *hint)
{
    return condition_refuse(slice_of(loader->condition->column), problem, hint, loader->error);
}

static bool refuse_unknown(const struct loader *loader, const char *what, const char *name,
                           const char *hint)
{
    error_set(loader->error, SQLSTATE_BAD_PARAMETER,
              "condition on \"%s\" has the unknown %s \"%s\"", loader->condition->column, what,
              name);
    return error_hint(loader->error, "%s", hint);
}

static bool load_term(const struct loader *loader, enum term_kind kind, const struct node *node)
{
    struct slice text = slice_of(node->text);

    *loader->culprit = node;
    if (node->kind == NODE_NULL)
        return refuse(loader, "has no value", "To test for NULL, use is_empty or is_set.");
    if (node->kind != NODE_SCALAR)
        return refuse(loader, "needs a single value", "Only the operator \"in\" takes a list.");
    if (kind == TERM_LITERAL && !node->quoted && term_looks_bound(text, loader->in_rule))
        return refuse(loader, "has a value that looks like a binding",
                      "Write ctx: NAME or arg: NAME in place of value, or quote a literal.");
    if (kind != TERM_NOW)
        return condition_add_term(loader->condition, kind, text, loader->error);
    if (!scan_word(&text, "now") && slice_is_folded(text, "true"))
        text.size = 0;
    return condition_add_now(loader->condition, text, loader->error);
}

static bool load_choices(const struct loader *loader, enum term_kind kind, const struct node *node)
{
    if (node->kind == NODE_SCALAR && !strpbrk(node->text, ",|"))
        return load_term(loader, kind, node);
    if (node->kind != NODE_LIST || node->count == 0)
        return refuse(loader, "needs a list of values", "Write them as in value: [eu, us].");
    for (size_t i = 0; i < node->count; i++)
        if (!load_term(loader, kind, &node->children[i]))
            return false;
    return true;
}

static bool load_terms(const struct loader *loader, enum term_kind kind, const struct node *node)
{
    const struct condition *condition = loader->condition;

    if (!operation_has_terms(condition->operation))
        return node->kind == NODE_NULL || (node->kind == NODE_SCALAR && !node->text[0]) ||
               refuse(loader, "has a value that its operator does not take",
                      "is_set and is_empty stand alone.");
    if (condition->term_count)
        return refuse(loader, "has more than one of value, ctx, arg and now", KEYS_HINT);
    return condition->operation == OPERATION_IN ? load_choices(loader, kind, node)
                                                : load_term(loader, kind, node);
}

static bool load_member(const struct loader *loader, const struct node *member)
{
    *loader->culprit = member;
    if (strcmp(member->key, "column") == 0 || strcmp(member->key, "op") == 0)
        return true;
    for (enum term_kind kind = 0; kind < COUNT_OF(term_keys); kind++)
        if (strcmp(member->key, term_keys[kind]) == 0)
            return load_terms(loader, kind, member);
    return refuse_unknown(loader, "key", member->key, KEYS_HINT);
}

static bool load_head(struct loader *loader, const struct node *map)
{
    const struct node *column = node_get(map, "column");
    const struct node *op = node_get(map, "op");

    if (!column || column->kind != NODE_SCALAR || !column->text[0]) {
        error_set(loader->error, SQLSTATE_BAD_PARAMETER, "a condition has no \"column\"");
        return error_hint(loader->error, KEYS_HINT);
    }
    loader->condition =
        conditions_add(loader->conditions, slice_of(column->text), OPERATION_EQ, loader->error);
    if (!loader->condition || !op)
        return loader->condition != nullptr;
    *loader->culprit = op;
    const char *name = op->kind == NODE_SCALAR ? op->text : "";
    return operation_parse(slice_of(name), &loader->condition->operation) ||
           refuse_unknown(loader, "operator", name, OPERATORS_HINT);
}

static bool load_map(struct loader *loader, const struct node *map)
{
    if (!load_head(loader, map))
        return false;
    for (size_t i = 0; i < map->count; i++)
        if (!load_member(loader, &map->children[i]))
            return false;
    *loader->culprit = map;
    return loader->condition->term_count || !operation_has_terms(loader->condition->operation) ||
           refuse(loader, "has nothing to compare with", KEYS_HINT);
}

static bool load_item(struct loader *loader, const struct node *node)
{
    *loader->culprit = node;
    if (node->kind == NODE_SCALAR)
        return compact_parse(loader->conditions, slice_of(node->text), loader->in_rule,
                             loader->error);
    if (node->kind == NODE_MAP)
        return load_map(loader, node);
    error_set(loader->error, SQLSTATE_BAD_PARAMETER, "a condition must be a map or compact text");
    return error_hint(loader->error, KEYS_HINT);
}

static bool load_items(struct loader loader, const struct node *node)
{
    const struct node *items = node->kind == NODE_LIST ? node->children : node;
    size_t count = node->kind == NODE_LIST ? node->count : 1;
    size_t before = loader.conditions->count;

    for (size_t i = 0; i < count; i++) {
        if (!load_item(&loader, &items[i])) {
            conditions_truncate(loader.conditions, before);
            return false;
        }
    }
    return true;
}

bool conditions_load(struct conditions *conditions, const struct node *node,
                     const struct node **culprit, struct error *error)
{
    return load_items(
        (struct loader){
            .conditions = conditions, .culprit = culprit, .in_rule = true, .error = error},
        node);
}

static bool parse_plain(struct conditions *conditions, struct slice text, struct error *error)
{
    struct slice start = slice_trim(text);
    size_t before = conditions->count;

    if (scan_while(&start, "[{-#").size == 0) {
        if (compact_parse(conditions, text, false, error))
            return true;
        conditions_truncate(conditions, before);
        return false;
    }

    unsigned line = 0;
    const struct node *culprit = nullptr;
    struct node *root = envelope_parse(text, &line, error);
    if (!root)
        return false;
    bool ok = load_items(
        (struct loader){.conditions = conditions, .culprit = &culprit, .error = error}, root);
    document_free(root);
    return ok;
}

bool conditions_parse(struct conditions *conditions, struct slice text, struct error *error)
{
    struct buffer plain = {};
    bool ok =
        envelope_open(&plain, text, error) && parse_plain(conditions, buffer_slice(&plain), error);

    buffer_clear(&plain);
    return ok;
}
