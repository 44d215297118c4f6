#include "proxy/server/reload.h"

#include "policy/document/text.h"
#include "proxy/pool/pool.h"
#include "proxy/server/staff.h"
#include "proxy/session/session.h"
#include "proxy/watch/instruments.h"
#include "proxy/watch/watch.h"
#include "runtime/log.h"

#include <malloc.h>

static void answer(struct reload *reload, struct slice reason)
{
    watch_configuration(reload->circuit.staff, reload->applied, reason);
    /* A loop that is stopping still runs what is deferred. */
    if (reload->loop == reload->circuit.staff->home)
        loop_defer(reload->loop, &reload->done);
    else
        loop_post(reload->loop, &reload->done);
}

static void on_returned(struct circuit *circuit)
{
    struct reload *reload = CONTAINER_OF(circuit, struct reload, circuit);

    log_line(LOG_LEVEL_INFO, "configuration reloaded");
    config_release(reload->config);
    /* The heaps of a replaced Source's threads would otherwise stay as large as they ever were. */
    malloc_trim(0);
    reload->applied = true;
    answer(reload, SLICE(""));
}

static void apply(struct circuit *circuit, struct worker *worker)
{
    config_assign(&worker->config, CONTAINER_OF(circuit, struct reload, circuit)->config);
    sessions_reload(worker);
    pools_retire(worker);
}

static void refuse(struct reload *reload, const struct faults *faults)
{
    for (struct slice rest = buffer_slice(&faults->text); rest.size;) {
        struct slice line = text_take_line(&rest);
        log_line(LOG_LEVEL_ERROR, "%.*s", SLICE_ARGS(line));
    }
    struct buffer reason = {};
    faults_put_summary(faults, &reason);
    log_line(LOG_LEVEL_ERROR, "configuration not reloaded; the old one stays in force");
    reload->faults = faults->text;
    answer(reload, buffer_slice(&reason));
    buffer_clear(&reason);
}

/* All that can fail. */
static struct config *prepare(struct staff *staff, struct faults *faults)
{
    struct error error;

    if (staff_is_draining(staff)) {
        faults_add(faults, 0, "the server is shutting down");
        return nullptr;
    }
    struct config *config = config_reload(staff->config, faults);
    if (!config || instruments_adopt(staff, config, &error))
        return config;
    faults_add_error(faults, 0, &error);
    config_release(config);
    return nullptr;
}

static void begin(struct task *task)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, begin);
    struct staff *staff = reload->circuit.staff;
    struct faults faults = {};

    reload->config = prepare(staff, &faults);
    if (!reload->config) {
        refuse(reload, &faults);
        return;
    }
    config_assign(&staff->config, reload->config);
    circuit_start(&reload->circuit);
}

void reload_request(struct staff *staff, struct reload *reload)
{
    *reload = (struct reload){reload->loop, reload->done, .begin.run = begin,
                              .circuit = {staff, apply, on_returned}};
    loop_post(staff->home, &reload->begin);
}
