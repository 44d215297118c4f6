#include "proxy/ground/inquiry.h"

#include "proxy/pool/pool.h"

#include <stdlib.h>

enum {
    FIRST_BACKOFF_MS = 50,
    /* After a failure, reading this many more replies costs less than cancelling the query. */
    DRAINED_REPLIES = 1000,
};

/* One probe on its way to its Source and back. */
struct errand {
    struct request request;
    struct inquiry *inquiry;
    struct probe *probe;
    struct source *source;
    struct pool *pool;     /* which a reload may free between two attempts */
    struct event *backoff; /* made at the first retry */
    int allowed_ms;        /* for all attempts together */
    int retries;
    int drained;
};

struct inquiry {
    struct inquiry_terms terms;
    int64_t started;
    struct buffer settings; /* the context, for Sources that want it */
    size_t unfinished;
    size_t count;
    struct errand errands[];
};

static void finish(struct errand *errand)
{
    struct inquiry *inquiry = errand->inquiry;

    if (--inquiry->unfinished == 0)
        inquiry->terms.done(inquiry->terms.context);
}

static int remaining_ms(const struct errand *errand)
{
    return errand->allowed_ms - (int)((clock_monotonic() - errand->inquiry->started) / 1000);
}

static void on_backoff(evutil_socket_t, short, void *argument)
{
    struct errand *errand = argument;
    int remaining = remaining_ms(errand);

    errand->pool = remaining > 0 ? pool_of(errand->inquiry->terms.worker, errand->source) : nullptr;
    if (!errand->pool) {
        finish(errand);
        return;
    }
    probe_reopen(errand->probe);
    errand->request.timeout_ms = remaining;
    errand->request.retry_after_ms = 0;
    pool_submit(errand->pool, &errand->request);
}

static bool retry_later(struct errand *errand)
{
    const struct probe *probe = errand->probe;
    int wait_ms = FIRST_BACKOFF_MS << errand->retries;

    if (probe->outcome != OUTCOME_ERROR || !slice_starts(slice_of(probe->sqlstate), "08") ||
        errand->retries >= probe->check->retries)
        return false;
    if (wait_ms < errand->request.retry_after_ms)
        wait_ms = errand->request.retry_after_ms;
    if (wait_ms >= remaining_ms(errand))
        return false;
    if (!errand->backoff)
        errand->backoff =
            evtimer_new(loop_base(errand->inquiry->terms.worker->loop), on_backoff, errand);
    if (!errand->backoff)
        return false;
    errand->retries++;
    timer_start(errand->backoff, wait_ms);
    return true;
}

static void on_done(struct request *request)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);

    probe_end(errand->probe);
    if (!retry_later(errand))
        finish(errand);
}

static void on_reply(struct request *request, struct message message)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);

    probe_reply(errand->probe, message);
    if (errand->probe->outcome == OUTCOME_FAIL && ++errand->drained > DRAINED_REPLIES) {
        pool_abandon(request);
        finish(errand);
    }
}

static struct slice context_settings(struct inquiry *inquiry, const struct pairs *context)
{
    struct buffer *settings = &inquiry->settings;

    if (buffer_size(settings) == 0)
        request_put_context(settings, context);
    return buffer_slice(settings);
}

static struct request request_for(const struct probe *probe)
{
    const struct script *query = probe->check->query;
    bool repeatable = query && !(query->statements->flags & STATEMENT_FREEZES);

    return (struct request){
        .goal = REQUEST_EXECUTE,
        .statement = query ? query->statements : nullptr,
        .lookup = query ? nullptr : &probe->lookup,
        .types = probe->types,
        .bind = probe->bind,
        .repeated = repeatable,
        .shape = query ? slice_hash(SLICE(""), (uintptr_t)query) : 0,
        .reply = on_reply,
        .done = on_done,
    };
}

static bool add_errand(struct inquiry *inquiry, struct probe *probe, const struct pairs *context,
                       struct error *error)
{
    const struct inquiry_terms *terms = &inquiry->terms;
    struct source *source = config_source(terms->config, slice_of(probe->check->source));

    /* A connection's own rule can outlive the configuration that it was judged against. */
    if (!source || source->adapter->dialect != probe->check->dialect)
        return error_set(error, SQLSTATE_WRONG_STATE,
                         "source \"%s\" has changed since the rule was loaded",
                         probe->check->source);

    int allowed_ms = timeout_under(source->timeout_ms, terms->timeout_ms);
    probe->hurried = allowed_ms < source->timeout_ms;

    struct errand *errand = &inquiry->errands[inquiry->count++];
    *errand = (struct errand){
        .request = request_for(probe),
        .inquiry = inquiry,
        .probe = probe,
        .source = source,
        .pool = pool_of(terms->worker, source),
        .allowed_ms = allowed_ms,
    };
    errand->request.user = terms->user;
    errand->request.timeout_ms = terms->timeout_ms;
    if (source->forward_context)
        errand->request.session.settings = context_settings(inquiry, context);
    return (errand->pool && !inquiry->settings.failed) || error_no_memory(error);
}

struct inquiry *inquiry_start(struct trial *trial, const struct inquiry_terms *terms,
                              struct error *error)
{
    struct inquiry *inquiry = malloc(sizeof *inquiry + trial->count * sizeof(struct errand));

    if (!inquiry) {
        error_no_memory(error);
        return nullptr;
    }
    *inquiry = (struct inquiry){.terms = *terms, .started = clock_monotonic()};
    for (size_t i = 0; i < trial->count; i++) {
        struct probe *probe = &trial->probes[i];
        if (probe->outcome == OUTCOME_OPEN &&
            !add_errand(inquiry, probe, trial->action->context, error)) {
            inquiry_free(inquiry);
            return nullptr;
        }
    }
    inquiry->unfinished = inquiry->count;
    for (size_t i = 0; i < inquiry->count; i++)
        pool_submit(inquiry->errands[i].pool, &inquiry->errands[i].request);
    return inquiry;
}

void inquiry_free(struct inquiry *inquiry)
{
    if (!inquiry)
        return;
    for (size_t i = 0; i < inquiry->count; i++) {
        pool_abandon(&inquiry->errands[i].request);
        if (inquiry->errands[i].backoff)
            event_free(inquiry->errands[i].backoff);
    }
    buffer_clear(&inquiry->settings);
    free(inquiry);
}
