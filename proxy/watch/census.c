/*
 * One task goes round: from the asker to the main thread, through the workers, and back the same
 * way. The main loop is held meanwhile, so no worker is told to finish before its turn.
 */
#include "proxy/watch/census.h"

#include "proxy/server/staff.h"

#include <stdlib.h>

static void pass_on(struct census *census, struct loop *loop, void (*run)(struct task *))
{
    census->step.run = run;
    loop_post(loop, &census->step);
}

static void deliver(struct task *task)
{
    struct census *census = CONTAINER_OF(task, struct census, step);
    struct pool_facts *pools = census->pools;

    loop_release(census->loop);
    census->done(census);
    free(pools);
}

static void come_home(struct task *task)
{
    struct census *census = CONTAINER_OF(task, struct census, step);

    loop_release(census->staff->home);
    pass_on(census, census->loop, deliver);
}

static void visit_worker(struct task *task)
{
    struct census *census = CONTAINER_OF(task, struct census, step);
    struct worker *worker = staff_worker(census->staff, census->visited++);
    struct worker *next = staff_worker(census->staff, census->visited);

    for (size_t i = 0; i < census->config->source_count; i++) {
        struct pool_facts facts = pool_facts_of(worker, census->config->sources[i]);
        census->pools[i].idle += facts.idle;
        census->pools[i].busy += facts.busy;
        census->pools[i].waiting += facts.waiting;
    }
    if (census->visit)
        census->visit(census, worker);
    pass_on(census, next ? next->loop : census->staff->home, next ? visit_worker : come_home);
}

static void set_out(struct task *task)
{
    struct census *census = CONTAINER_OF(task, struct census, step);

    loop_hold(census->staff->home);
    pass_on(census, staff_worker(census->staff, 0)->loop, visit_worker);
}

bool census_start(struct census *census)
{
    census->pools = calloc(census->config->source_count + 1, sizeof *census->pools);
    if (!census->pools)
        return false;
    loop_hold(census->loop);
    pass_on(census, census->staff->home, set_out);
    return true;
}
