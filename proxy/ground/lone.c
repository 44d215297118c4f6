#include "proxy/ground/lone.h"

#include "proxy/pool/pool.h"

bool lone_open(struct worker *worker, struct config *config)
{
    *worker = (struct worker){.loop = loop_new(), .config = config};
    ring_init(&worker->pools);
    return worker->loop != nullptr;
}

void lone_wait(struct worker *worker, const bool *done)
{
    while (!*done)
        event_base_loop(loop_base(worker->loop), EVLOOP_ONCE);
}

void lone_close(struct worker *worker)
{
    pools_close(worker);
    loop_stop(worker->loop);
    loop_run(worker->loop);
    loop_free(worker->loop);
}
