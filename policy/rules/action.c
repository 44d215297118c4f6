#include "policy/rules/action.h"

#include "policy/match/json.h"

#include <strings.h>

static const char ARGUMENT[] = "argument";
static const char FIELD[] = "context field";

static bool read_object(struct slice text, const char *what, int most_members,
                        struct json_object **object, struct error *error)
{
    const struct exact_json_limits limits = {ACTION_CONTAINERS, ACTION_ITEMS};

    if (text.size > ACTION_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "%s is longer than %d bytes", what,
                         ACTION_BYTES);
    if (text.data && !exact_json_parse_within(text, limits, object, error))
        return error_set(error, error->sqlstate, "could not read %s: %s", what, error->message);
    if (!json_object_is_type(*object, json_type_object)) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "%s must be a JSON object", what);
        return error_hint(error, "Pass names with their values, as in {\"order_id\": \"o1\"}.");
    }
    return json_object_object_length(*object) <= most_members ||
           error_set(error, SQLSTATE_PAST_LIMIT, "%s has more than %d fields", what, most_members);
}

static bool has_nul(struct slice text)
{
    return text.size && memchr(text.data, '\0', text.size);
}

/* Letter case is ignored, because a Source reads forwarded fields as settings, which ignore it. */
static bool has_field(const struct pairs *context, const char *name)
{
    for (size_t i = 0; i < context->count; i++)
        if (strcasecmp(context->items[i].name, name) == 0)
            return true;
    return false;
}

static bool add_field(struct action *action, const struct pairs *fixed, const char *name,
                      struct json_object *value, struct error *error)
{
    struct slice text = exact_json_text(value);

    if (has_field(fixed, name))
        return error_set(error, SQLSTATE_NOT_PERMITTED,
                         "cannot replace context field \"%s\", which is pinned", name);
    if (has_field(&action->merged, name))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "context field \"%s\" is given twice",
                         name);
    if (has_nul(text))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "context field \"%s\" contains a NUL",
                         name);
    return !value || (text.data && pairs_set(&action->merged, slice_of(name), text)) ||
           error_no_memory(error);
}

static bool merge_context(struct action *action, const struct pairs *fixed, struct error *error)
{
    json_object_object_foreach (action->fields, name, value)
        if (!add_field(action, fixed, name, value, error))
            return false;
    action->context = &action->merged;
    return pairs_merge(&action->merged, fixed) || error_no_memory(error);
}

bool action_read(struct action *action, struct slice arguments, struct slice fields,
                 const struct pairs *fixed, struct error *error)
{
    *action = (struct action){.context = fixed};
    if (!read_object(arguments, "args", ACTION_ARGUMENTS, &action->arguments, error))
        return false;
    return !fields.data ||
           (read_object(fields, "ctx", ACTION_CONTEXT_FIELDS, &action->fields, error) &&
            merge_context(action, fixed, error));
}

void action_clear(struct action *action)
{
    json_object_put(action->arguments);
    json_object_put(action->fields);
    pairs_clear(&action->merged);
    *action = (struct action){};
}

static bool refuse(const char *what, const char *name, const char *why, struct error *error)
{
    return error_set(error, SQLSTATE_BLOCKED, "%s \"%s\" %s", what, name, why);
}

/* As text, a list would differ from every value, and so pass any `ne` or `expect: absent`. */
static bool is_single(struct json_object *value, bool list_too)
{
    return !json_object_is_type(value, json_type_object) &&
           (list_too || !json_object_is_type(value, json_type_array));
}

static bool find_argument(const struct action *action, const char *name, bool list_too,
                          struct binding *binding, struct error *error)
{
    if (!json_object_object_get_ex(action->arguments, name, &binding->json))
        return refuse(ARGUMENT, name, "is missing", error);
    if (!binding->json)
        return refuse(ARGUMENT, name, "is null", error);
    if (!is_single(binding->json, list_too))
        return refuse(ARGUMENT, name, "is not a single value", error);
    binding->text = exact_json_text(binding->json);
    if (!binding->text.data)
        return error_no_memory(error);
    return !has_nul(binding->text) || refuse(ARGUMENT, name, "contains a NUL", error);
}

static bool find_field(const struct action *action, const char *name, bool list_too,
                       struct binding *binding, struct error *error)
{
    *binding = (struct binding){.text = slice_of(pairs_get(action->context, slice_of(name)))};
    if (!binding->text.data)
        return refuse(FIELD, name, "is missing", error);
    return is_single(json_object_object_get(action->fields, name), list_too) ||
           refuse(FIELD, name, "is not a single value", error);
}

bool action_argument(const struct action *action, const char *name, struct binding *binding,
                     struct error *error)
{
    return find_argument(action, name, false, binding, error);
}

bool action_binding(const struct action *action, const char *name, const char *checked,
                    struct binding *binding, struct error *error)
{
    struct slice text = slice_of(name);

    if (slice_is(text, "value"))
        return action_argument(action, checked, binding, error);
    if (slice_starts(text, "arg."))
        return action_argument(action, name + strlen("arg."), binding, error);
    if (slice_starts(text, "ctx."))
        return find_field(action, name + strlen("ctx."), false, binding, error);
    /* Even a null field hides an argument: the model must not fill in for the host. */
    if (pairs_get(action->context, text) ||
        json_object_object_get_ex(action->fields, name, nullptr))
        return find_field(action, name, false, binding, error);
    if (!json_object_object_get_ex(action->arguments, name, nullptr))
        return refuse("argument or context field", name, "is missing", error);
    return action_argument(action, name, binding, error);
}

static bool find_term(const void *action, const struct condition *condition,
                      const struct term *term, struct slice *text, struct error *error)
{
    struct binding found = {};
    bool ok = (term->kind == TERM_CONTEXT ? find_field : find_argument)(
        action, term->text, condition->operation == OPERATION_IN, &found, error);

    *text = found.text;
    return ok;
}

struct scope action_scope(const struct action *action)
{
    return (struct scope){.find = find_term, .values = action};
}

/* A name that does not bind is left out. Fails only without memory. */
static bool offer(const struct action *action, const char *name, const char *checked,
                  struct json_object *values)
{
    struct binding binding = {};
    struct error unbound;

    if (!action_binding(action, name, checked, &binding, &unbound))
        return true;
    struct json_object *value =
        binding.json ? json_object_get(binding.json) : json_object_new_string(binding.text.data);
    if (value && json_object_object_add(values, name, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

/* A Source's own templates may use any name, so it is offered all of them. */
static bool offer_all(const struct action *action, const char *checked, const struct strings *names,
                      struct json_object *values)
{
    bool ok = offer(action, "value", checked, values);
    const struct lh_entry *argument = lh_table_head(json_object_get_object(action->arguments));

    for (; ok && argument; argument = lh_entry_next(argument))
        ok = offer(action, lh_entry_k(argument), checked, values);
    for (size_t i = 0; ok && i < action->context->count; i++)
        ok = offer(action, action->context->items[i].name, checked, values);
    for (size_t i = 0; ok && i < names->count; i++)
        ok = offer(action, names->items[i], checked, values);
    return ok;
}

struct json_object *action_values(const struct action *action, const char *checked,
                                  const struct strings *names, struct error *error)
{
    struct binding binding;

    for (size_t i = 0; i < names->count; i++)
        if (!action_binding(action, names->items[i], checked, &binding, error))
            return nullptr;
    struct json_object *values = json_object_new_object();
    if (values && offer_all(action, checked, names, values))
        return values;
    json_object_put(values);
    error_no_memory(error);
    return nullptr;
}
