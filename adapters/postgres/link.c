/* A link's phases: starting rounds, stopping statements that nobody wants, and failing. */
#include "adapters/postgres/link.h"

enum {
    STALL_US = 1500,  /* after which requests that share a round go their own ways */
    STALLED_MS = 100, /* a round that is still not over then does have a slow statement */
    DRAIN_MS = 15,    /* a cancel costs the server a process, so first wait this long */
    CANCEL_MS = 300,  /* for a canceled statement to stop */
    SWEEP_US = 200000,
    JITTER_FADES = 128, /* rounds */
};

static atomic_int *jitter_of(const struct postgres_link *link)
{
    return &((struct postgres_source *)link->link.source)->jitter_us;
}

/* Repeating the rounds of a server that is merely busy would only make it busier. */
static void learn_jitter(const struct postgres_link *link)
{
    int jitter = atomic_load_explicit(jitter_of(link), memory_order_relaxed);

    if (link->phase == PHASE_STALLED)
        jitter = (int)(clock_monotonic() - link->sent_at);
    else if (jitter >= JITTER_FADES)
        jitter -= jitter / JITTER_FADES;
    else
        return;
    atomic_store_explicit(jitter_of(link), jitter < STALLED_MS * 1000 ? jitter : STALLED_MS * 1000,
                          memory_order_relaxed);
}

/* The milliseconds until a shared round counts as stalled; 0 once it does. */
static int64_t patience_left(const struct postgres_link *link, int64_t now)
{
    int64_t left = link->sent_at + STALL_US +
                   atomic_load_explicit(jitter_of(link), memory_order_relaxed) - now;
    return left > 0 ? (left + 999) / 1000 : 0;
}

static void link_set_phase(struct postgres_link *link, enum phase phase)
{
    static const int limits_ms[] = {
        [PHASE_STALLED] = STALLED_MS, [PHASE_DRAINING] = DRAIN_MS, [PHASE_CANCELED] = CANCEL_MS};

    link->phase = phase;
    if (limits_ms[phase])
        timer_start(&link->timer, limits_ms[phase]);
    else
        event_del(&link->timer);
}

static size_t count_wanted(const struct postgres_link *link)
{
    size_t count = 0;

    for (size_t i = 0; i < link->errand_count; i++)
        count += link->errands[i].request != nullptr;
    return count;
}

void errand_finish(struct postgres_link *link, struct errand *errand, const struct error *error)
{
    if (errand->request && error)
        request_reply_error(errand->request, error);

    struct request *request = errand->request; /* the reply may have abandoned it */
    errand->request = nullptr;
    if (request)
        link->link.host->finished(&link->link, request);
}

void errand_return(struct postgres_link *link, struct errand *errand, const struct error *cause)
{
    struct request *request = errand->request;

    errand->request = nullptr;
    if (request)
        link->link.host->returned(&link->link, request, cause);
}

/* A round that no request waits for has no deadline, but a frozen server must not keep the link. */
static void limit_own_round(struct postgres_link *link)
{
    if (link->phase == PHASE_ANSWERING && count_wanted(link) == 0)
        timer_start(&link->timer, postgres_source_of(link->link.source)->connect_timeout_ms);
}

static void start_round(struct postgres_link *link)
{
    link_set_phase(link, PHASE_ANSWERING);
    link->sent_at = clock_monotonic();
    if (count_wanted(link) > 1)
        timer_start(&link->timer, patience_left(link, link->sent_at));
    limit_own_round(link);
    round_send(link);
}

static void add_errand(struct postgres_link *link, struct errand errand)
{
    link->errands[link->errand_count] = errand;
    round_add_errand(link, &link->errands[link->errand_count++]);
}

static void start_sweeper(struct postgres_link *link)
{
    int64_t left = link->sweep_at - clock_monotonic();
    timer_start(&link->sweeper, left > 0 ? left / 1000 + 1 : 0);
}

void postgres_submit(struct link *link, struct request *request)
{
    add_errand(postgres_link_of(link), (struct errand){.request = request});
}

void postgres_flush(struct link *base)
{
    struct postgres_link *link = postgres_link_of(base);

    start_round(link);
    if (!link->sweep_at) {
        link->sweep_at = link->sent_at + SWEEP_US;
        start_sweeper(link);
    }
}

void postgres_release(struct link *base)
{
    round_add_rollback(postgres_link_of(base));
    start_round(postgres_link_of(base));
}

/* Returns whether any errand was waiting for another round. */
static bool add_repeats(struct postgres_link *link)
{
    size_t count = link->errand_count;

    link->errand_count = link->front = 0;
    for (size_t i = 0; i < count; i++)
        if (link->errands[i].request)
            add_errand(link, link->errands[i]);
    return link->errand_count > 0;
}

/* No round is under way, and no cancel: does what is left to do, or becomes ready. */
static void proceed(struct postgres_link *link)
{
    if (link->status == 'E') {
        round_add_recovery(link);
        start_round(link);
    } else if (link->strayed) {
        link_fail(link, "it changed a setting that the guard relies on");
    } else if (add_repeats(link)) {
        postgres_flush(&link->link);
    } else if (link->sweep_at && !evtimer_pending(&link->sweeper, nullptr)) {
        link->sweep_at = 0;
        round_add_sweep(link);
        start_round(link);
    } else {
        link_set_phase(link, PHASE_IDLE);
        link_enter(&link->link, LINK_READY);
    }
}

void link_round_over(struct postgres_link *link)
{
    learn_jitter(link);
    /* A cancel that is still on its way would hit whatever was sent next. */
    if (link->phase != PHASE_CANCELING)
        proceed(link);
}

void link_fail(struct postgres_link *link, const char *reason)
{
    struct error error;

    error_set(&error, SQLSTATE_CONNECTION_FAILURE, "lost the connection to source \"%s\": %s",
              link->link.source->name, reason);
    link->failed = true;
    for (size_t i = link->errand_count; i-- > 0;) {
        if (link->errands[i].state == ERRAND_FLOWING)
            errand_finish(link, &link->errands[i], &error);
        else
            errand_return(link, &link->errands[i], &error);
    }
    if (link->phase != PHASE_CANCELING) {
        link_set_phase(link, PHASE_IDLE);
        link_enter(&link->link, LINK_BROKEN);
    }
}

static void send_cancel(struct job *job)
{
    struct postgres_link *link = CONTAINER_OF(job, struct postgres_link, cancel);

    link->cancel_taken = postgres_cancel(link);
}

static void on_cancel_ignored(struct postgres_link *link)
{
    link->runaway = true;
    link_fail(link, "a statement ignored its cancel");
}

static void on_cancel_sent(struct job *job)
{
    struct postgres_link *link = CONTAINER_OF(job, struct postgres_link, cancel);

    link_set_phase(link, PHASE_CANCELED);
    if (link->failed)
        link_fail(link, "the server ended the connection");
    else if (!link->cancel_taken)
        on_cancel_ignored(link);
    else if (buffer_size(&link->steps) == 0)
        proceed(link);
}

void postgres_abandon(struct link *base, struct request *request)
{
    struct postgres_link *link = postgres_link_of(base);

    for (size_t i = 0; i < link->errand_count; i++)
        if (link->errands[i].request == request)
            link->errands[i].request = nullptr;
    if (link->phase == PHASE_ANSWERING && !link->failed && count_wanted(link) == 0)
        link_set_phase(link, PHASE_DRAINING);
}

static void read_on(struct postgres_link *link)
{
    replies_read(link);
    limit_own_round(link);
}

void postgres_resume(struct link *link)
{
    read_on(postgres_link_of(link));
}

/*
 * The server answers a round in one write, so there is no telling which errand is the slow one.
 * All that have had no row start again elsewhere, each alone.
 */
static void on_stall(struct postgres_link *link)
{
    int64_t left = patience_left(link, clock_monotonic());

    if (left) { /* the loop's own clock is coarse */
        timer_start(&link->timer, left);
        return;
    }
    for (size_t i = link->errand_count; i-- > 0;)
        if (link->errands[i].state != ERRAND_FLOWING)
            errand_return(link, &link->errands[i], nullptr);
    if (count_wanted(link) == 0)
        link_set_phase(link, PHASE_STALLED);
    if (link->stream.paused)
        read_on(link);
}

static void on_drain_over(struct postgres_link *link)
{
    link->cancel = (struct job){.work = send_cancel, .done = on_cancel_sent};
    link_set_phase(link, crew_submit(link->link.crew, link->link.loop, &link->cancel)
                             ? PHASE_CANCELING
                             : PHASE_CANCELED);
    replies_read(link); /* its asker may have left it paused */
}

static void on_timer(evutil_socket_t, short, void *argument)
{
    static void (*const handlers[])(struct postgres_link *) = {
        [PHASE_ANSWERING] = on_stall,
        [PHASE_STALLED] = on_drain_over,
        [PHASE_DRAINING] = on_drain_over,
        [PHASE_CANCELED] = on_cancel_ignored,
    };
    struct postgres_link *link = argument;

    handlers[link->phase](link);
}

static void on_sweep_due(evutil_socket_t, short, void *argument)
{
    struct postgres_link *link = argument;

    if (link->link.state != LINK_READY)
        return; /* proceed() sees that the timer has run out */
    link_enter(&link->link, LINK_BUSY);
    proceed(link);
}

static void on_stream(struct stream *stream, enum stream_event event)
{
    struct postgres_link *link = CONTAINER_OF(stream, struct postgres_link, stream);

    if (event == STREAM_RECEIVED)
        read_on(link);
    else if (event == STREAM_CLOSED && !link->failed)
        link_fail(link, "the server ended the connection");
}

bool postgres_attach(struct link *base)
{
    struct postgres_link *link = postgres_link_of(base);

    evtimer_assign(&link->timer, loop_base(base->loop), on_timer, link);
    evtimer_assign(&link->sweeper, loop_base(base->loop), on_sweep_due, link);
    if (!stream_attach(&link->stream, base->loop, on_stream)) {
        stream_detach(&link->stream);
        return false;
    }
    if (link->sweep_at)
        start_sweeper(link);
    return true;
}

void postgres_detach(struct link *base)
{
    struct postgres_link *link = postgres_link_of(base);

    event_del(&link->timer);
    event_del(&link->sweeper);
    stream_detach(&link->stream);
}
