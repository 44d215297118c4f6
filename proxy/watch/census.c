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

static void on_returned(struct circuit *circuit)
{
    struct census *census = CONTAINER_OF(circuit, struct census, circuit);

    pass_on(census, census->loop, deliver);
}

static void count(struct circuit *circuit, struct worker *worker)
{
    struct census *census = CONTAINER_OF(circuit, struct census, circuit);

    for (size_t i = 0; i < census->config->source_count; i++) {
        struct pool_facts facts = pool_facts_of(worker, census->config->sources[i]);
        census->pools[i].idle += facts.idle;
        census->pools[i].busy += facts.busy;
        census->pools[i].waiting += facts.waiting;
    }
    if (census->visit)
        census->visit(census, worker);
}

static void set_out(struct task *task)
{
    struct census *census = CONTAINER_OF(task, struct census, step);

    census->circuit = (struct circuit){census->staff, count, on_returned};
    circuit_start(&census->circuit);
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
