#include "adapters/threaded/link.h"

enum {
    NO_SOCKET = -1,
    STACK_BYTES = 8 << 20, /* SQLite recurses over expressions up to 1,000 deep */
};

static struct threaded_link *link_of(struct link *link)
{
    return CONTAINER_OF(link, struct threaded_link, link);
}

/* The thread's side. `error` is NULL unless the last chunk ends in one. */
static void hand_over(struct threaded_link *link, bool last, const struct error *error)
{
    struct chunk *chunk = &link->chunk;

    pthread_mutex_lock(&link->lock);
    while (link->handed)
        pthread_cond_wait(&link->wake, &link->lock);
    struct buffer emptied = chunk->replies;
    chunk->replies = link->chore.out;
    link->chore.out = emptied;
    chunk->last = last;
    chunk->failed = error != nullptr;
    if (error)
        chunk->error = *error;
    link->handed = true;
    if (last)
        link->turn = TURN_IDLE;
    pthread_mutex_unlock(&link->lock);
    loop_post(link->link.loop, &link->delivery);
}

bool threaded_flush(struct threaded_link *link)
{
    link->chore.flushed = true;
    hand_over(link, false, nullptr);
    return !link->abandoned;
}

static void work(struct threaded_link *link)
{
    struct chore *chore = &link->chore;
    struct error error;
    bool answered = chore_begin(chore, &error) && link->driver->run(link, chore, &error) &&
                    chore_finish(chore, &error);

    /* The caller gets no rows from a statement that fails, so those still here need not go. */
    if (!answered)
        buffer_reset(&chore->out);
    chore_trim(chore);
    hand_over(link, true, answered ? nullptr : &error);
    link->driver->rest(link);
}

/* Stays awake for as long as the loop does, and for the same reason. */
static void linger(const struct threaded_link *link)
{
    int64_t since = clock_monotonic();

    while (link->turn == TURN_IDLE && clock_monotonic() - since < LOOP_LINGER_US)
        loop_yield();
}

static bool await_work(struct threaded_link *link)
{
    if (link->brisk)
        linger(link);
    pthread_mutex_lock(&link->lock);
    while (link->turn == TURN_IDLE)
        pthread_cond_wait(&link->wake, &link->lock);
    bool working = link->turn == TURN_WORKING;
    pthread_mutex_unlock(&link->lock);
    return working;
}

static void *serve(void *link)
{
    while (await_work(link))
        work(link);
    return nullptr;
}

static void enter_turn(struct threaded_link *link, enum turn turn)
{
    pthread_mutex_lock(&link->lock);
    link->turn = turn;
    pthread_mutex_unlock(&link->lock);
    pthread_cond_signal(&link->wake);
}

static void give_back(struct threaded_link *link)
{
    chore_recycle(&link->chunk.replies);
    pthread_mutex_lock(&link->lock);
    link->handed = false;
    if (link->turn == TURN_WORKING)
        pthread_cond_signal(&link->wake);
    pthread_mutex_unlock(&link->lock);
}

static void conclude(struct threaded_link *link)
{
    const struct link_host *host = link->link.host;
    const struct chunk *chunk = &link->chunk;
    bool repeatable = chunk->failed && link->dead && !link->chore.flushed;

    if (link->request && chunk->failed && !repeatable)
        request_reply_error(link->request, &chunk->error);
    /* That reply may have abandoned it. */
    struct request *request = link->request;
    link->request = nullptr;
    if (request && repeatable)
        host->returned(&link->link, request, &chunk->error);
    else if (request)
        host->finished(&link->link, request);
    loop_release(link->link.loop);
    link_enter(&link->link, link->dead ? LINK_BROKEN : LINK_READY);
}

static void deliver(struct task *task)
{
    struct threaded_link *link = CONTAINER_OF(task, struct threaded_link, delivery);
    struct buffer *replies = &link->chunk.replies;

    loop_stir(link->link.loop, NO_SOCKET);
    while (link->request && !link->request->paused) {
        struct slice rest = buffer_slice(replies);
        struct message message;
        if (message_next(&rest, SIZE_MAX, &message) != DECODED_COMPLETE)
            break;
        size_t size = buffer_size(replies) - rest.size;
        request_reply(link->request, message);
        buffer_consume(replies, size);
    }
    bool last = link->chunk.last;

    link->stalled =
        link->request && link->request->paused && (buffer_size(replies) > 0 || link->chunk.failed);
    if (link->stalled)
        return;
    give_back(link);
    if (last)
        conclude(link);
}

bool threaded_start(struct threaded_link *link, const struct driver *driver, struct error *error)
{
    pthread_mutex_init(&link->lock, nullptr);
    pthread_cond_init(&link->wake, nullptr);
    link->delivery.run = deliver;
    link->driver = driver;
    if (thread_start(&link->thread, STACK_BYTES, serve, link))
        return true;
    link->driver = nullptr;
    return error_set(error, SQLSTATE_OUT_OF_MEMORY, "could not start a thread for the source");
}

void threaded_stop(struct threaded_link *link)
{
    if (!link->driver)
        return;
    enter_turn(link, TURN_CLOSING);
    pthread_join(link->thread, nullptr);
    pthread_cond_destroy(&link->wake);
    pthread_mutex_destroy(&link->lock);
    chore_clear(&link->chore);
    buffer_clear(&link->chunk.replies);
}

/* An idle link has no events, and a submitted request starts at once. */
bool threaded_attach(struct link *)
{
    return true;
}

void threaded_ignore(struct link *)
{
}

void threaded_submit(struct link *link, struct request *request)
{
    struct threaded_link *threaded = link_of(link);

    threaded->request = request;
    threaded->abandoned = false;
    threaded->brisk = loop_is_lingering(link->loop);
    chore_copy(&threaded->chore, link->source->adapter->dialect, request);
    loop_hold(link->loop);
    enter_turn(threaded, TURN_WORKING);
}

void threaded_abandon(struct link *link, struct request *)
{
    struct threaded_link *threaded = link_of(link);

    threaded->request = nullptr;
    threaded->abandoned = true;
    /* Under the lock, the interruption falls within this chore and no later one. */
    pthread_mutex_lock(&threaded->lock);
    if (threaded->turn == TURN_WORKING)
        threaded->driver->interrupt(threaded);
    pthread_mutex_unlock(&threaded->lock);
    if (threaded->stalled)
        loop_defer(link->loop, &threaded->delivery);
    threaded->stalled = false;
}

void threaded_resume(struct link *link)
{
    struct threaded_link *threaded = link_of(link);

    if (!threaded->stalled)
        return;
    threaded->stalled = false;
    deliver(&threaded->delivery);
}
