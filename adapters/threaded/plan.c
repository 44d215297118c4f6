#include "adapters/threaded/plan.h"

#include <stdlib.h>

enum {
    MOST_PLANS = 128,
    MOST_BYTES = 256 << 10, /* of their texts, unless there is only one */
};

void plans_init(struct plans *plans, catalog_reader *read, void (*release)(void *prepared))
{
    *plans = (struct plans){.release = release};
    catalog_init(&plans->catalog, read);
    ring_init(&plans->recent);
}

static void free_plan(struct plan *plan)
{
    buffer_clear(&plan->key);
    buffer_clear(&plan->types);
    buffer_clear(&plan->shapes);
    free(plan);
}

static void forget(struct plans *plans, struct ring *node)
{
    struct plan *plan = CONTAINER_OF(node, struct plan, recent);

    table_remove(&plans->table, &plan->entry);
    ring_remove(node);
    plans->bytes -= buffer_size(&plan->key);
    if (plan->prepared)
        plans->release(plan->prepared);
    free_plan(plan);
}

void plans_clear(struct plans *plans)
{
    RING_EACH (node, &plans->recent)
        forget(plans, node);
    table_clear(&plans->table, nullptr);
    catalog_clear(&plans->catalog);
}

void plans_trim(struct plans *plans)
{
    RING_EACH (node, &plans->recent) {
        if (plans->table.count == 1 ||
            (plans->table.count <= MOST_PLANS && plans->bytes <= MOST_BYTES))
            return;
        forget(plans, node);
    }
}

static struct slice types_of(const struct chore *chore)
{
    return (struct slice){(char *)chore->types, chore->parameter_count * sizeof *chore->types};
}

static struct plan *make_plan(struct plans *plans, struct chore *chore, struct slice key)
{
    struct plan *plan = calloc(1, sizeof *plan);

    if (!plan)
        return nullptr;
    buffer_put(&plan->key, key);
    bool inferred = infer_query(scanner_on(chore->dialect, chore->text), &plans->catalog.schema,
                                chore->types, chore->parameter_count, &plan->shapes);
    buffer_put(&plan->types, types_of(chore));
    if (!inferred || plan->key.failed || plan->types.failed ||
        !table_add(&plans->table, &plan->entry, buffer_slice(&plan->key))) {
        free_plan(plan);
        return nullptr;
    }
    ring_init(&plan->recent);
    plans->bytes += key.size;
    return plan;
}

struct plan *plans_get(struct plans *plans, struct chore *chore, struct error *error)
{
    struct buffer *key = &chore->scratch;
    struct plan *plan = nullptr;

    buffer_reset(key);
    buffer_put_string(key, chore->text);
    buffer_put(key, types_of(chore));
    if (!key->failed) {
        struct table_entry *entry = table_find(&plans->table, buffer_slice(key));
        plan = entry ? CONTAINER_OF(entry, struct plan, entry)
                     : make_plan(plans, chore, buffer_slice(key));
    }
    if (!plan) {
        error_no_memory(error);
        return nullptr;
    }
    ring_append(&plans->recent, &plan->recent);
    memcpy(chore->types, buffer_slice(&plan->types).data, buffer_size(&plan->types));
    return plan;
}

struct shape plan_shape(const struct buffer *shapes, size_t index, size_t width)
{
    if (buffer_size(shapes) != width * sizeof(struct shape))
        return SHAPE_UNKNOWN;
    return ((const struct shape *)(void *)shapes->data)[index];
}
