#include "tests/fuzz/session/scarcity.h"

#include "policy/guard/guard.h"

#include <stdlib.h>

static thread_local struct {
    unsigned nth;
    unsigned count;
    bool lasting;
    bool applies;
} plan;

void scarcity_plan(unsigned nth, bool lasting)
{
    plan.nth = nth;
    plan.count = 0;
    plan.lasting = lasting;
}

bool scarcity_has_struck()
{
    return plan.nth && plan.count >= plan.nth;
}

bool scarcity_apply(bool applies)
{
    bool before = plan.applies;

    plan.applies = applies;
    return before;
}

static bool fails()
{
    if (!plan.applies || !plan.nth)
        return false;
    return ++plan.count == plan.nth || (plan.lasting && plan.count > plan.nth);
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the linker's names */
typeof(malloc) __real_malloc, __wrap_malloc;
typeof(calloc) __real_calloc, __wrap_calloc;
typeof(realloc) __real_realloc, __wrap_realloc;
typeof(reallocarray) __real_reallocarray, __wrap_reallocarray;
typeof(guard_judge) __real_guard_judge, __wrap_guard_judge;

void *__wrap_malloc(size_t size)
{
    return fails() ? nullptr : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails() ? nullptr : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return fails() ? nullptr : __real_realloc(old, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return fails() ? nullptr : __real_reallocarray(old, count, size);
}

/* To a session, judging is one allocation. */
struct script *__wrap_guard_judge(struct slice text, const struct guard_options *options)
{
    if (fails())
        return nullptr;
    bool applied = scarcity_apply(false);
    struct script *script = __real_guard_judge(text, options);
    scarcity_apply(applied);
    return script;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */
