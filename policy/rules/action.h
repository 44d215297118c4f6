/* A proposed action: arguments from a model, which are not trusted, and the host's context. */
#pragma once

#include "policy/match/match.h"

enum {
    /* Of the arguments, and of a call's context. */
    ACTION_BYTES = 1 << 20,
    ACTION_CONTAINERS = 10000,
    ACTION_ITEMS = 100000,

    ACTION_ARGUMENTS = 1000,
    ACTION_CONTEXT_FIELDS = 200,
};

/* A zeroed action is safe to clear. */
struct action {
    struct json_object *arguments;
    const struct pairs *context;
    struct json_object *fields; /* the context that came with the call; or NULL */
    struct pairs merged;        /* those and the fixed fields, as text */
};

/*
 * Reads JSON objects; `fields` may be a NULL slice, and cannot replace any of the `fixed` context,
 * which is borrowed. The action must not be moved. Clear it either way.
 */
[[nodiscard]] bool action_read(struct action *action, struct slice arguments, struct slice fields,
                               const struct pairs *fixed, struct error *error);
void action_clear(struct action *action);

/* A string, a number or a boolean, borrowed from the action. */
struct binding {
    struct slice text;
    struct json_object *json; /* NULL for a context field, which is always text */
};

/* These fail with GW001, naming what is missing or is not a single value. */
[[nodiscard]] bool action_argument(const struct action *action, const char *name,
                                   struct binding *binding, struct error *error);
/* `value` is the argument named `checked`. Context hides arguments; "ctx." and "arg." choose. */
[[nodiscard]] bool action_binding(const struct action *action, const char *name,
                                  const char *checked, struct binding *binding,
                                  struct error *error);
/* For conditions to be bound in. It borrows the action, and fails as those two do. */
struct scope action_scope(const struct action *action);

/* A lookup's `values`: every plain name that binds, and `names`, which must. Put it when done. */
struct json_object *action_values(const struct action *action, const char *checked,
                                  const struct strings *names, struct error *error);
