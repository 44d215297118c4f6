#include "proxy/login/caller.h"

#include "policy/match/condition.h"
#include "policy/rules/rules.h"
#include "protocol/values/scan.h"

enum {
    LONGEST_NEAR_PREFIX = 13 /* "groundwire" and three slips */
};

struct builder {
    struct caller *caller;
    struct conditions conditions;
    enum expectation expect;
    bool brought_expectation;
};

static bool refuse_database(const struct user *user, const char *name, struct error *error)
{
    struct buffer names = {};

    for (size_t i = 0; i < user->sources.count; i++)
        buffer_printf(&names, "%s, ", user->sources.items[i]);
    error_set(error, SQLSTATE_NO_DATABASE, "database \"%s\" does not exist", name);
    error_hint(error, "This user may connect to: %.*s" CONFIG_OWN_DATABASE ".",
               SLICE_ARGS(buffer_slice(&names)));
    buffer_clear(&names);
    return false;
}

static bool find_by_upstream_name(struct caller *caller, const char *name, struct error *error)
{
    const struct strings *reachable = &caller->user->sources;

    for (size_t i = 0; i < reachable->count; i++) {
        struct source *source = config_source(caller->config, slice_of(reachable->items[i]));
        if (!source || !source->database || strcmp(source->database, name) != 0)
            continue;
        if (caller->source && caller->source != source) {
            error_set(error, SQLSTATE_NO_DATABASE, "database name \"%s\" is ambiguous", name);
            return error_hint(error, "Connect to a source by its own name: \"%s\" or \"%s\".",
                              caller->source->name, source->name);
        }
        caller->source = source;
    }
    return caller->source || refuse_database(caller->user, name, error);
}

/* Only the user's own Sources are looked at, so the answer says nothing of any other. */
static bool find_source(struct caller *caller, const char *name, struct error *error)
{
    if (strcmp(name, CONFIG_OWN_DATABASE) == 0)
        return true;
    if (strings_contain(&caller->user->sources, slice_of(name)))
        caller->source = config_source(caller->config, slice_of(name));
    return caller->source || find_by_upstream_name(caller, name, error);
}

static bool take_match(struct builder *builder, struct slice, struct slice value,
                       struct error *error)
{
    size_t before = builder->conditions.count;

    builder->caller->brought_match = true;
    return conditions_parse(&builder->conditions, value, error) &&
           (builder->conditions.count > before ||
            error_set(error, SQLSTATE_BAD_PARAMETER, "it has no conditions"));
}

static bool take_expectation(struct builder *builder, struct slice, struct slice value,
                             struct error *error)
{
    builder->brought_expectation = true;
    return expectation_parse(value, &builder->expect, error);
}

static bool take_context(struct builder *builder, struct slice name, struct slice value,
                         struct error *error)
{
    struct caller *caller = builder->caller;

    /* In any letter case, because that is how a Source reads forwarded context. */
    if (startup_names(&caller->user->context, name))
        return error_set(error, SQLSTATE_NOT_PERMITTED, "that field is pinned for user \"%s\"",
                         caller->user->name);
    caller->brought_context = true;
    return pairs_set(&caller->context, name, value) || error_no_memory(error);
}

static bool take_argument(struct builder *builder, struct slice name, struct slice value,
                          struct error *error)
{
    return pairs_set(&builder->caller->arguments, name, value) || error_no_memory(error);
}

static bool find_reachable(void *context, struct slice name, struct rule_source *found)
{
    struct caller *caller = context;
    struct rule_sources all = config_rule_sources(caller->config);

    return strings_contain(&caller->user->sources, name) && all.find(all.context, name, found) &&
           (strings_contain(&caller->rule_sources, name) ||
            strings_add(&caller->rule_sources, name));
}

static bool take_rule(struct builder *builder, struct slice name, struct slice value,
                      struct error *error)
{
    struct caller *caller = builder->caller;
    const struct rule_sources reachable = {.find = find_reachable, .context = caller};

    if (!caller->user->sql)
        return error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may use configured rules only",
                         caller->user->name);
    if (rules_contain(caller->config->rules, name))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "it would hide a configured rule");
    if (!caller->rules)
        caller->rules = rules_new();
    if (!caller->rules || !strings_add(&caller->rule_names, name))
        return error_no_memory(error);
    return rules_add_text(caller->rules, name, value, &reachable, error);
}

static const struct parameter {
    const char *prefix;
    bool named; /* a NAME follows the prefix */
    bool (*take)(struct builder *builder, struct slice name, struct slice value,
                 struct error *error);
} parameters[] = {
    {"ground.match", false, take_match}, {"ground.expect", false, take_expectation},
    {"ground.ctx.", true, take_context}, {"ground.arg.", true, take_argument},
    {"ground.rule.", true, take_rule},
};

/* Some drivers show only the text of a failed login, so the message says it all. */
static bool blame(const char *parameter, struct error *error)
{
    return error_prefix(error, "cannot use %s", parameter);
}

static bool take_parameter(struct builder *builder, const struct pair *pair, struct error *error)
{
    struct slice key = slice_of(pair->name);

    for (const struct parameter *row = parameters; row < parameters + COUNT_OF(parameters); row++) {
        struct slice name = slice_after(key, strlen(row->prefix));
        if (slice_starts(key, row->prefix) && row->named == (name.size > 0))
            return row->take(builder, name, slice_of(pair->value), error) ||
                   blame(pair->name, error);
    }
    error_set(error, SQLSTATE_UNDEFINED_OBJECT, "unrecognized startup parameter \"%s\"",
              pair->name);
    return error_hint(error, "Use ground.match, ground.expect, ground.ctx.NAME, ground.arg.NAME or "
                             "ground.rule.NAME.");
}

static bool is_within(size_t slips, struct slice a, struct slice b)
{
    return a.size <= b.size + slips && b.size <= a.size + slips && faults_distance(a, b) <= slips;
}

static bool is_nearly_ground(struct slice prefix)
{
    return slice_is(prefix, "gw") || is_within(2, prefix, SLICE("ground")) ||
           is_within(3, prefix, SLICE("groundwire"));
}

/* Refuses `key` if, cut at the separator `at`, its two parts are nearly those of one of ours. */
static bool check_parts(struct slice key, size_t at, struct error *error)
{
    struct slice rest = slice_after(key, at + 1);
    struct slice word = scan_until(&rest, "._");
    struct slice name = slice_after(rest, 1);

    for (const struct parameter *row = parameters; row < parameters + COUNT_OF(parameters); row++) {
        struct slice ours = slice_of(row->prefix + strlen("ground."));
        ours.size -= row->named;
        if (row->named == (name.size > 0) && is_within(1, word, ours) &&
            is_nearly_ground((struct slice){key.data, at}))
            return error_set(error, SQLSTATE_UNDEFINED_OBJECT,
                             "unrecognized startup parameter \"%s\"; did you mean \"%s%.*s\"?",
                             key.data, row->prefix, SLICE_ARGS(name));
    }
    return true;
}

/* Any dotted name is a valid setting, so a slip in the prefix would silently drop a match. */
static bool check_near_misses(const struct pairs *settings, struct error *error)
{
    for (size_t i = 0; i < settings->count; i++) {
        struct slice key = slice_of(settings->items[i].name);
        for (size_t at = 0; at < key.size && at <= LONGEST_NEAR_PREFIX; at++)
            if (strchr("._:", key.data[at]) && !check_parts(key, at, error))
                return false;
    }
    return true;
}

static bool take_all(struct builder *builder, const struct pairs *ground, struct error *error)
{
    const struct user *user = builder->caller->user;

    if (!pairs_merge(&builder->caller->context, &user->context))
        return error_no_memory(error);
    if (user->match && !conditions_parse(&builder->conditions, slice_of(user->match), error))
        return blame("the user's pinned match", error);
    for (size_t i = 0; i < ground->count; i++)
        if (!take_parameter(builder, &ground->items[i], error))
            return false;
    return true;
}

static bool settle_match(struct builder *builder, struct error *error)
{
    struct caller *caller = builder->caller;

    if (caller->user->require_match && !caller->brought_match) {
        error_set(error, SQLSTATE_BAD_AUTHORIZATION, "user \"%s\" must connect with a ground.match",
                  caller->user->name);
        return error_hint(error, "Pass options=\"-c ground.match=CONDITIONS\". Options given in "
                                 "code replace those of the connection string.");
    }
    if (!builder->conditions.count && !builder->brought_expectation)
        return true;
    caller->match = match_new(&builder->conditions, builder->expect, &caller->context,
                              &caller->arguments, error);
    return caller->match || blame("ground.match", error);
}

bool caller_build(struct caller *caller, const struct startup *startup, struct error *error)
{
    struct builder builder = {.caller = caller, .expect = EXPECT_ROW};
    bool built = find_source(caller, startup->database, error) &&
                 check_near_misses(&startup->settings, error) &&
                 take_all(&builder, &startup->ground, error) && settle_match(&builder, error);

    conditions_clear(&builder.conditions);
    return built;
}

void caller_clear(struct caller *caller)
{
    if (caller->match)
        match_free(caller->match);
    rules_free(caller->rules);
    strings_clear(&caller->rule_names);
    strings_clear(&caller->rule_sources);
    pairs_clear(&caller->context);
    pairs_clear(&caller->arguments);
    if (caller->config)
        config_release(caller->config);
    *caller = (struct caller){};
}
