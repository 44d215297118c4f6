/* Whether a connection that was admitted under one configuration may go on under another. */
#include "proxy/login/caller.h"

static bool dismiss(const char *what, const char *name, const char *fate, struct error *error)
{
    error_set(error, SQLSTATE_SHUTDOWN,
              "terminating connection due to a new configuration: %s \"%s\" %s", what, name, fate);
    return error_hint(error, "Connect again.");
}

static bool same_text(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

static bool same_pairs(const struct pairs *a, const struct pairs *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (!same_text(a->items[i].value, pairs_get(b, slice_of(a->items[i].name))))
            return false;
    return a->count == b->count;
}

/* What has become of the user, if the connection cannot follow it; or NULL. */
static const char *fate_of_user(const struct caller *caller, const struct user *user)
{
    const struct user *old = caller->user;

    if (!user)
        return "was removed";
    /* A password may be changed because it has leaked, and whoever had it must not stay. */
    if (user->auth != old->auth || !same_text(user->password, old->password))
        return "has new credentials";
    if (!same_text(user->match, old->match) || !same_pairs(&user->context, &old->context))
        return "has another pinned match or context";
    if (user->require_match && !caller->brought_match)
        return "must now connect with a ground.match";
    /* The statements that it has prepared were judged as those of a user who may. */
    if (old->sql && !user->sql)
        return "may no longer send SQL";
    return nullptr;
}

static bool keeps_source(const struct caller *caller, const struct config *config,
                         const struct user *user, const char *name, struct error *error)
{
    const struct source *old = config_source(caller->config, slice_of(name));
    const struct source *source = config_source(config, slice_of(name));

    if (!source || !strings_contain(&user->sources, slice_of(name)))
        return dismiss("source", name, "is no longer open to this user", error);
    /* Statements and rules were judged in the old one's dialect. */
    if (source->adapter != old->adapter)
        return dismiss("source", name, "has another adapter", error);
    return source->forward_context == old->forward_context ||
           dismiss("source", name, "has another forward_context", error);
}

static bool keeps_rules(const struct caller *caller, const struct config *config,
                        const struct user *user, struct error *error)
{
    for (size_t i = 0; i < caller->rule_names.count; i++)
        if (rules_contain(config->rules, slice_of(caller->rule_names.items[i])))
            return dismiss("rule", caller->rule_names.items[i], "is now a configured one", error);
    for (size_t i = 0; i < caller->rule_sources.count; i++)
        if (!keeps_source(caller, config, user, caller->rule_sources.items[i], error))
            return false;
    return true;
}

bool caller_refresh(struct caller *caller, struct config *config, struct error *error)
{
    if (caller->config == config)
        return true;

    const struct user *user = config_user(config, slice_of(caller->user->name));
    const char *fate = fate_of_user(caller, user);
    if (fate)
        return dismiss("user", caller->user->name, fate, error);
    if ((caller->source && !keeps_source(caller, config, user, caller->source->name, error)) ||
        !keeps_rules(caller, config, user, error))
        return false;
    caller->user = user;
    if (caller->source)
        caller->source = config_source(config, slice_of(caller->source->name));
    config_assign(&caller->config, config);
    return true;
}
