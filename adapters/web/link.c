#include "adapters/web/link.h"

#include <stdlib.h>

/* Replies up to this size take under a millisecond to digest, so the loop does it. */
enum {
    QUICK_BYTES = 32 << 10
};

static struct web_link *web_link_of(struct link *base)
{
    return CONTAINER_OF(base, struct web_link, link);
}

void web_link_fail(struct web_link *link)
{
    link->outcome = WEB_FAILED;
}

void web_link_answer(struct web_link *link, struct json_object *reply)
{
    bool put = records_put(&link->answer, reply, &link->choice, &link->error);
    link->outcome = put ? WEB_ANSWERED : WEB_FAILED;
}

/* Stopping an exchange may wait for the resolver, so that is left to `close`. */
static void leave_busy(struct web_link *link)
{
    bool broken = transfer_is_active(&link->transfer);

    buffer_clear(&link->answer);
    buffer_clear(&link->transfer.body);
    link->stage = WEB_IDLE;
    link_enter(&link->link, broken ? LINK_BROKEN : LINK_READY);
}

/* Gives the asker one message, and returns whether there was one. */
static bool reply_next(struct web_link *link)
{
    struct slice rest = buffer_slice(&link->answer);
    struct message message;

    if (message_next(&rest, SIZE_MAX, &message) != DECODED_COMPLETE)
        return false;
    buffer_consume(&link->answer, MESSAGE_HEADER_BYTES + message.body.size);
    request_reply(link->request, message);
    return buffer_size(&link->answer) > 0;
}

static void deliver(struct web_link *link)
{
    struct request *request = link->request;

    for (bool more = link->outcome == WEB_ANSWERED; more; more = reply_next(link)) {
        if (link->stage != WEB_ANSWERING || request->paused)
            return;
    }
    if (link->outcome == WEB_FAILED) {
        request->retry_after_ms = transfer_retry_after_ms(&link->transfer);
        error_prefix(&link->error, "source \"%s\"", link->link.source->name);
        request_reply_error(request, &link->error);
    }
    if (link->stage != WEB_ANSWERING)
        return;
    link->request = nullptr;
    link->link.host->finished(&link->link, request);
    leave_busy(link);
}

static void conclude(struct web_link *link)
{
    link->stage = WEB_ANSWERING;
    if (link->request)
        deliver(link);
}

static void after_digest(struct web_link *link)
{
    const struct web_protocol *protocol = link->protocol;

    if (link->outcome == WEB_OPEN && protocol->proceed && !protocol->proceed(link, &link->error))
        web_link_fail(link);
    if (link->outcome != WEB_OPEN)
        conclude(link);
}

static void digest_aside(struct job *job)
{
    struct web_link *link = CONTAINER_OF(job, struct web_link, job);
    link->protocol->digest(link);
}

static void on_digested(struct job *job)
{
    struct web_link *link = CONTAINER_OF(job, struct web_link, job);

    transfer_attach(&link->transfer, link->link.loop);
    link->stage = WEB_ASKING;
    if (link->request)
        after_digest(link);
    else
        leave_busy(link);
}

static bool lists_status(const struct lookup *lookup, int status)
{
    for (size_t i = 0; i < lookup->absent_status_count; i++) {
        if (lookup->absent_statuses[i] == status)
            return true;
    }
    return false;
}

static void on_progress(struct transfer *transfer)
{
    struct web_link *link = CONTAINER_OF(transfer, struct web_link, transfer);

    if (link->stage != WEB_ASKING || (transfer_is_active(transfer) && !link->protocol->proceed))
        return;
    link->absent = link->request && lists_status(link->request->lookup, transfer->status);
    link->job = (struct job){.work = digest_aside, .done = on_digested};
    if (link->request && transfer->body_bytes > QUICK_BYTES &&
        crew_submit(link->link.crew, link->link.loop, &link->job)) {
        link->stage = WEB_DIGESTING;
        transfer_detach(transfer);
        return;
    }
    link->protocol->digest(link);
    after_digest(link);
}

static void ask(struct web_link *link, const struct lookup *lookup)
{
    link->stage = WEB_ASKING;
    link->outcome = WEB_OPEN;
    link->transfer.status = 0;
    if (link->select.failed ? error_no_memory(&link->error)
                            : link->protocol->ask(link, lookup, &link->error))
        return;
    web_link_fail(link);
    conclude(link);
}

static void on_overdue(evutil_socket_t, short, void *argument)
{
    struct web_link *link = argument;

    if (link->stage != WEB_ASKING)
        return;
    error_set(&link->error, SQLSTATE_CANCELED, "server did not answer in time");
    web_link_fail(link);
    conclude(link);
}

bool web_link_ask_alone(struct web_link *link, int timeout_ms, struct error *error)
{
    const struct adapter *adapter = link->link.source->adapter;
    struct loop *loop = loop_new();
    struct event deadline;

    if (!loop)
        return error_no_memory(error);
    link->link.loop = loop;
    adapter->attach(&link->link);
    evtimer_assign(&deadline, loop_base(loop), on_overdue, link);
    timer_start(&deadline, timeout_ms);
    for (ask(link, nullptr); link->stage == WEB_ASKING;)
        event_base_loop(loop_base(loop), EVLOOP_ONCE);
    event_del(&deadline);
    adapter->detach(&link->link);
    loop_free(loop);
    *error = link->error;
    return link->outcome == WEB_ANSWERED;
}

struct link *web_link_new(struct source *source, const struct web_protocol *protocol,
                          struct error *error)
{
    struct web_link *link = calloc(1, protocol->link_size);

    if (!link) {
        error_no_memory(error);
        return nullptr;
    }
    link->link.source = source;
    link->protocol = protocol;
    link->transfer.site = CONTAINER_OF(source, struct site, source);
    link->transfer.progressed = on_progress;
    return &link->link;
}

void web_link_close(struct link *base)
{
    struct web_link *link = web_link_of(base);

    transfer_clear(&link->transfer);
    buffer_clear(&link->select);
    buffer_clear(&link->answer);
    free(link);
}

bool web_link_attach(struct link *base)
{
    transfer_attach(&web_link_of(base)->transfer, base->loop);
    return true;
}

void web_link_detach(struct link *base)
{
    transfer_detach(&web_link_of(base)->transfer);
}

void web_link_submit(struct link *base, struct request *request)
{
    struct web_link *link = web_link_of(base);
    const char *select = request->lookup->select;

    link->request = request;
    link->stage = WEB_SUBMITTED;
    buffer_reset(&link->select);
    buffer_put_string(&link->select, slice_of(select));
    link->choice = (struct record_choice){
        .path = select ? buffer_slice(&link->select).data : nullptr,
        .binary = bind_is_binary(request->bind.result_formats, 0),
        .row_limit = request->row_limit,
    };
}

void web_link_flush(struct link *base)
{
    struct web_link *link = web_link_of(base);

    if (link->stage == WEB_SUBMITTED)
        ask(link, link->request->lookup);
}

static void tidy(struct task *task)
{
    leave_busy(CONTAINER_OF(task, struct web_link, tidying));
}

void web_link_abandon(struct link *base, struct request *request)
{
    struct web_link *link = web_link_of(base);

    if (link->request != request)
        return;
    link->request = nullptr;
    if (link->stage == WEB_DIGESTING)
        return;
    link->stage = WEB_ABANDONED;
    link->tidying.run = tidy;
    loop_defer(base->loop, &link->tidying);
}

void web_link_resume(struct link *base)
{
    struct web_link *link = web_link_of(base);

    if (link->stage == WEB_ANSWERING && link->request)
        deliver(link);
}
