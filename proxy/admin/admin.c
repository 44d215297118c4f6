#include "proxy/admin/admin.h"

#include "proxy/admin/views.h"
#include "proxy/server/reload.h"
#include "proxy/watch/watch.h"

#include <stdlib.h>

/* It outlives a request that is abandoned, until the other threads have done with it. */
struct admin_call {
    struct loop *loop;
    struct config *config;   /* a reference */
    struct request *request; /* NULL once abandoned */
    const struct view *view; /* NULL for RELOAD */
    struct sheet sheet;      /* holds every reply */
    struct census census;
    struct reload reload;
    struct task ending;
};

bool admin_claims(const struct statement *statement)
{
    return statement->kind == STATEMENT_RELOAD ||
           (statement->kind == STATEMENT_SHOW && view_named(statement->name));
}

static void end(struct task *task)
{
    struct admin_call *call = CONTAINER_OF(task, struct admin_call, ending);

    request_answer(&call->request, &call->sheet.out);
    buffer_clear(&call->sheet.out);
    config_release(call->config);
    free(call);
}

static void list_clients(struct census *census, struct worker *worker)
{
    struct admin_call *call = CONTAINER_OF(census, struct admin_call, census);

    sessions_each(worker, call->view->put_client, &call->sheet);
}

static void on_counted(struct census *census)
{
    struct admin_call *call = CONTAINER_OF(census, struct admin_call, census);

    for (size_t i = 0; call->view->put_source && i < call->config->source_count; i++)
        call->view->put_source(&call->sheet, census, i);
    message_put_string(&call->sheet.out, BACKEND_COMMAND_COMPLETE, SLICE("SHOW"));
    end(&call->ending);
}

static bool start_show(struct admin_call *call, struct staff *staff, struct error *error)
{
    call->census = (struct census){staff, call->loop, call->config,
                                   call->view->put_client ? list_clients : nullptr, on_counted};
    return census_start(&call->census) || error_no_memory(error);
}

static void put_faults(struct buffer *out, struct slice faults)
{
    struct error error;

    error_set(&error, SQLSTATE_CONFIGURATION, "could not reload the configuration: %.*s",
              SLICE_ARGS(slice_trim(faults)));
    error_detail(&error, "The old configuration is still in force.");
    error_hint(&error, "The log, and \"groundwire check\", list every fault.");
    message_put_error(out, SEVERITY_ERROR, &error);
}

static void on_reloaded(struct task *task)
{
    struct admin_call *call = CONTAINER_OF(task, struct admin_call, reload.done);

    loop_release(call->loop);
    if (call->reload.applied)
        message_put_string(&call->sheet.out, BACKEND_COMMAND_COMPLETE, SLICE("RELOAD"));
    else
        put_faults(&call->sheet.out, buffer_slice(&call->reload.faults));
    buffer_clear(&call->reload.faults);
    end(&call->ending);
}

static void start_reload(struct admin_call *call, struct worker *worker,
                         const struct caller *caller)
{
    watch_reload_request(worker, caller);
    call->reload = (struct reload){.loop = call->loop, .done.run = on_reloaded};
    loop_hold(call->loop);
    reload_request(worker->staff, &call->reload);
}

static void describe(struct admin_call *call)
{
    const struct request *request = call->request;
    struct sheet *sheet = &call->sheet;

    if (request->goal == REQUEST_DESCRIBE)
        result_put_parameters(&sheet->out, request->types, 0, 0);
    for (size_t i = 0; call->view && i < SHEET_COLUMNS && call->view->columns[i].name; i++)
        sheet->columns[sheet->count++] =
            (struct column){slice_of(call->view->columns[i].name), call->view->columns[i].type,
                            bind_is_binary(request->bind.result_formats, i)};
    result_put_columns(&sheet->out, sheet->columns, sheet->count);
}

static bool start(struct admin_call *call, struct worker *worker, const struct caller *caller,
                  struct error *error)
{
    if (!caller->user->admin) {
        error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may not run admin statements",
                  caller->user->name);
        return error_hint(error, "Connect as a user that has \"admin = true\".");
    }
    describe(call);
    if (call->request->goal != REQUEST_EXECUTE)
        loop_defer(call->loop, &call->ending);
    else if (call->view)
        return start_show(call, worker->staff, error);
    else
        start_reload(call, worker, caller);
    return true;
}

struct admin_call *admin_start(struct worker *worker, const struct caller *caller,
                               struct request *request)
{
    const struct statement *statement = request->statement;
    struct admin_call *call = malloc(sizeof *call);
    struct error error;

    if (!call)
        return nullptr;
    *call = (struct admin_call){
        .loop = worker->loop,
        .config = config_retain(worker->config),
        .request = request,
        .view = statement->kind == STATEMENT_SHOW ? view_named(statement->name) : nullptr,
        .ending.run = end,
    };
    if (!start(call, worker, caller, &error)) {
        message_put_error(&call->sheet.out, SEVERITY_ERROR, &error);
        loop_defer(call->loop, &call->ending);
    }
    return call;
}

void admin_abandon(struct admin_call *call)
{
    call->request = nullptr;
}
