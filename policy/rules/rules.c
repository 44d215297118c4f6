#include "policy/match/envelope.h"
#include "policy/rules/member.h"
#include "policy/rules/rule.h"

#include <stdlib.h>

struct rules {
    struct table by_name;
    struct rule *first;
    struct rule *last;
};

struct loader {
    struct rule *rule;
    const struct rule_sources *sources;
    struct faults *faults;
};

typedef void rule_reader(const struct loader *loader, const struct node *node);

static void rule_free(struct table_entry *entry)
{
    struct rule *rule = CONTAINER_OF(entry, struct rule, entry);

    for (size_t i = 0; i < rule->check_count; i++)
        check_clear(&rule->checks[i]);
    free(rule->checks);
    conditions_clear(&rule->policy);
    free(rule->name);
    free(rule);
}

struct rules *rules_new()
{
    return calloc(1, sizeof(struct rules));
}

void rules_free(struct rules *rules)
{
    if (rules)
        table_clear(&rules->by_name, rule_free);
    free(rules);
}

const struct rule *rules_find(const struct rules *rules, struct slice name)
{
    struct table_entry *entry = rules ? table_find(&rules->by_name, name) : nullptr;
    return entry ? CONTAINER_OF(entry, struct rule, entry) : nullptr;
}

const struct rule *rules_first(const struct rules *rules)
{
    return rules ? rules->first : nullptr;
}

bool rules_contain(const struct rules *rules, struct slice name)
{
    return rules_find(rules, name) != nullptr;
}

static bool add_check(const struct loader *loader, const char *argument, const struct node *node)
{
    struct rule *rule = loader->rule;

    if (rule->check_count == RULE_CHECKS)
        return faults_add(loader->faults, node->line, "rule has more than %d checks", RULE_CHECKS);
    struct check *checks = reallocarray(rule->checks, rule->check_count + 1, sizeof *checks);
    if (!checks)
        return faults_no_memory(loader->faults);
    rule->checks = checks;
    checks[rule->check_count] = (struct check){};
    check_load(&checks[rule->check_count++], argument, node, loader->sources, loader->faults);
    return true;
}

/* A `ground:` block has `checks`, or is itself one check. */
static void load_ground(const struct loader *loader, const char *argument, const struct node *node)
{
    static const char *const keys[] = {"checks", nullptr};
    const struct node *checks = node;
    size_t count;

    if (!node_get(node, "source")) {
        if (!member_map(node, "\"ground\"", keys, loader->faults))
            return;
        checks = member_required(node, "checks", loader->faults);
    }
    const struct node *items = member_items(checks, &count);
    if (checks && count == 0)
        faults_add(loader->faults, checks->line, "\"checks\" is empty");
    for (size_t i = 0; i < count; i++)
        if (!add_check(loader, argument, &items[i]))
            return;
}

static void load_argument(const struct loader *loader, const char *name, const struct node *node)
{
    static const char *const keys[] = {"ground", nullptr};

    if (!member_map(node, "an argument", keys, loader->faults))
        return;
    const struct node *ground = member_required(node, "ground", loader->faults);
    if (ground)
        load_ground(loader, name, ground);
}

static void load_body(const struct loader *loader, const struct node *node)
{
    static const char *const keys[] = {"policy", "args", "mode", "description", nullptr};
    static const char *const modes[] = {"enforce", "monitor", nullptr};
    struct rule *rule = loader->rule;
    struct faults *faults = loader->faults;
    size_t faults_before = faults->count;

    if (!member_map(node, "a rule", keys, faults))
        return;
    member_text(node_get(node, "description"), faults);
    rule->monitor = member_choice(node_get(node, "mode"), modes, faults) == 1;
    check_load_conditions(&rule->policy, node_get(node, "policy"), true, faults);

    const struct node *arguments = node_get(node, "args");
    if (arguments && member_map(arguments, "\"args\"", nullptr, faults))
        for (size_t i = 0; i < arguments->count; i++)
            load_argument(loader, arguments->children[i].key, &arguments->children[i]);
    if (faults->count == faults_before && rule->policy.count == 0 && rule->check_count == 0)
        faults_add(faults, node->line, "rule has no \"policy\" and no checks under \"args\"");
}

/* A rule's body, or a `ground:` block with or without its key. */
static void load_body_or_block(const struct loader *loader, const struct node *node)
{
    if (node_get(node, "ground"))
        load_argument(loader, "value", node);
    else if (node_get(node, "checks") || node_get(node, "source"))
        load_ground(loader, "value", node);
    else
        load_body(loader, node);
}

static bool add_rule(struct rules *rules, struct slice name, const struct node *node,
                     rule_reader *read, struct loader loader)
{
    struct faults *faults = loader.faults;
    size_t faults_before = faults->count;

    if (name.size == 0)
        return faults_add(faults, node->line, "a rule needs a name");
    if (rules_contain(rules, name))
        return faults_add(faults, node->line, "rule \"%.*s\" is defined twice", SLICE_ARGS(name));
    struct rule *rule = calloc(1, sizeof *rule);
    if (!rule)
        return faults_no_memory(faults);
    loader.rule = rule;
    rule->name = slice_copy(name);
    read(&loader, node);
    if (faults->count == faults_before) {
        if (rule->name && table_add(&rules->by_name, &rule->entry, slice_of(rule->name))) {
            *(rules->last ? &rules->last->next : &rules->first) = rule;
            rules->last = rule;
            return true;
        }
        faults_no_memory(faults);
    }
    rule_free(&rule->entry);
    return false;
}

bool rules_load(struct rules *rules, const struct node *map, const struct rule_sources *sources,
                struct faults *faults)
{
    struct loader loader = {.sources = sources, .faults = faults};
    bool ok = true;

    if (map->kind == NODE_NULL)
        return true;
    if (!member_map(map, "\"rules\"", nullptr, faults))
        return false;
    for (size_t i = 0; i < map->count; i++)
        ok &= add_rule(rules, slice_of(map->children[i].key), &map->children[i], load_body, loader);
    return ok;
}

static struct node *parse_text(struct slice text, struct faults *faults)
{
    struct buffer decoded = {};
    struct error error;
    unsigned line = 0;
    struct node *root = nullptr;

    if (envelope_open(&decoded, text, &error))
        root = envelope_parse(buffer_slice(&decoded), &line, &error);
    if (!root)
        faults_add_error(faults, line, &error);
    buffer_clear(&decoded);
    return root;
}

bool rules_add_text(struct rules *rules, struct slice name, struct slice text,
                    const struct rule_sources *sources, struct error *error)
{
    struct faults faults = {};
    struct loader loader = {.sources = sources, .faults = &faults};
    struct node *root = parse_text(text, &faults);
    bool ok = root && add_rule(rules, name, root, load_body_or_block, loader);

    if (faults.text.failed) {
        error_no_memory(error);
    } else if (!ok) {
        struct slice all = buffer_slice(&faults.text);
        const char *end = memchr(all.data, '\n', all.size);
        error_set(error, SQLSTATE_BAD_PARAMETER, "invalid rule \"%.*s\": %.*s", SLICE_ARGS(name),
                  end ? (int)(end - all.data) : 0, all.data);
    }
    document_free(root);
    faults_clear(&faults);
    return ok;
}
