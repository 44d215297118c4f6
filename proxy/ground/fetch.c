#include "proxy/ground/fetch.h"

#include "policy/match/json.h"
#include "policy/rules/template.h"
#include "proxy/pool/pool.h"

#include <stdlib.h>

enum {
    FETCH_PATH_BYTES = 16 << 10
};

struct fetch {
    struct request request;
    struct lookup lookup;
    struct fetch_terms terms;
};

bool fetch_is_permitted(const struct caller *caller, struct error *error)
{
    if (!caller->user->sql)
        return error_set(error, SQLSTATE_NOT_PERMITTED, "user \"%s\" may not call ground.fetch",
                         caller->user->name);
    if (caller->source && (caller->source->adapter->capabilities & ADAPTER_RECORDS))
        return true;
    error_set(error, SQLSTATE_UNSUPPORTED, "cannot fetch records from this database");
    return error_hint(error, "Connect with the name of an HTTP or MCP source as the database.");
}

static void on_reply(struct request *request, struct message message)
{
    struct request *asker = CONTAINER_OF(request, struct fetch, request)->terms.asker;

    request_reply(asker, message);
}

static void on_done(struct request *request)
{
    const struct fetch_terms *terms = &CONTAINER_OF(request, struct fetch, request)->terms;

    terms->done(terms->context);
}

static bool vet_path(struct slice path, struct error *error)
{
    if (path.size > FETCH_PATH_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "path is longer than %d bytes",
                         FETCH_PATH_BYTES);
    return template_vet_path(path, error);
}

static struct json_object *values_for(const struct action *action, struct slice path,
                                      struct error *error)
{
    struct strings names = {};
    struct json_object *values = nullptr;

    if (!template_names(path, &names))
        error_no_memory(error);
    else
        values = action_values(action, "value", &names, error);
    strings_clear(&names);
    /* There is no action to block here, only a faulty call. */
    if (!values && strcmp(error->sqlstate, SQLSTATE_BLOCKED) == 0) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "could not fill the path: %s", error->message);
        error_hint(error, "Pass a string, a number or a boolean for each {name}.");
    }
    return values;
}

struct fetch *fetch_start(const struct fetch_terms *terms, struct error *error)
{
    struct json_object *values =
        vet_path(terms->path, error) ? values_for(terms->action, terms->path, error) : nullptr;

    if (!values)
        return nullptr;
    struct pool *pool = pool_of(terms->worker, terms->caller->source);
    struct fetch *fetch = pool ? malloc(sizeof *fetch) : nullptr;
    if (!fetch) {
        json_object_put(values);
        error_no_memory(error);
        return nullptr;
    }
    *fetch = (struct fetch){
        .request = {.goal = REQUEST_EXECUTE,
                    .lookup = &fetch->lookup,
                    .bind = bind_nothing,
                    .row_limit = terms->asker->row_limit,
                    .timeout_ms = terms->asker->timeout_ms,
                    .user = terms->caller->user->name,
                    .reply = on_reply,
                    .done = on_done},
        .lookup = {.path = terms->path.data, .select = terms->select.data, .values = values},
        .terms = *terms,
    };
    fetch->request.bind.result_formats = terms->asker->bind.result_formats;
    pool_submit(pool, &fetch->request);
    return fetch;
}

void fetch_free(struct fetch *fetch)
{
    if (!fetch)
        return;
    pool_abandon(&fetch->request);
    json_object_put(fetch->lookup.values);
    free(fetch);
}
