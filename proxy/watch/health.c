/* What connections and requests show of their Source. */
#include "proxy/watch/internal.h"
#include "proxy/watch/watch.h"

/* The first whose SQLSTATE starts so. What a client's SQL can bring about is not the Source's. */
static const struct {
    const char *prefix;
    enum trouble trouble;
} troubles[] = {
    {SQLSTATE_PROTOCOL_VIOLATION, TROUBLE_STATEMENT},
    {"08", TROUBLE_CONNECTION},
    {"57P", TROUBLE_CONNECTION},
    {"28", TROUBLE_AUTHENTICATION},
    {SQLSTATE_CONFIGURATION, TROUBLE_CONFIGURATION},
    {SQLSTATE_TOO_MANY_CONNECTIONS, TROUBLE_SERVER},
    {SQLSTATE_SERVER_FAULT, TROUBLE_SERVER},
    {"58030", TROUBLE_SERVER}, /* I/O error */
    {"XX001", TROUBLE_SERVER}, /* corrupt data */
    {"XX002", TROUBLE_SERVER}, /* corrupt index */
};

static enum trouble trouble_of(const char *sqlstate, enum trouble otherwise)
{
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (slice_starts(slice_of(sqlstate), troubles[i].prefix))
            return troubles[i].trouble;
    return otherwise;
}

/* libpq gives no SQLSTATE for a login that the server refused. */
enum trouble connection_trouble(const struct error *error)
{
    if (strstr(error->message, "authentication failed"))
        return TROUBLE_AUTHENTICATION;
    return trouble_of(error->sqlstate, TROUBLE_CONFIGURATION);
}

/* A timeout counts against the Source only if it had most of its own limit to answer in. */
static enum trouble timeout_trouble(const struct source *source,
                                    const struct request_outcome *outcome)
{
    int64_t most_us = source->timeout_ms * INT64_C(900);

    if (outcome->own_limit || outcome->waited_us + outcome->took_us < most_us)
        return TROUBLE_CLIENT_TIMEOUT;
    return outcome->reached && outcome->took_us >= most_us ? TROUBLE_TIMEOUT : TROUBLE_POOL;
}

static enum trouble request_trouble(const struct source *source,
                                    const struct request_outcome *outcome)
{
    if (strcmp(outcome->sqlstate, SQLSTATE_CANCELED) == 0)
        return timeout_trouble(source, outcome);
    if (!outcome->reached && strcmp(outcome->sqlstate, SQLSTATE_NOT_PERMITTED) == 0)
        return TROUBLE_CONFIGURATION;
    return trouble_of(outcome->sqlstate, TROUBLE_STATEMENT);
}

/* The state is written only when it changes, so workers do not fight over its cache line. */
static void find(struct account *account, counter *page, const struct source *source, int state)
{
    if (account->subject != source)
        return;
    atomic_store_explicit(&page[SOURCE_LAST_CHECK], (uint64_t)clock_wall(), memory_order_relaxed);
    if (account->state != state)
        account->state = state;
}

static void observe(counter *histogram, int64_t micros)
{
    size_t bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && micros > histogram_bounds[bucket])
        bucket++;
    counter_add(&histogram[bucket], 1);
    counter_add(&histogram[HISTOGRAM_BOUNDS + 1], (uint64_t)micros);
}

/* A worker with no staff is a command's, and nobody watches it. */
void watch_connect(struct worker *worker, struct source *source, const struct error *error)
{
    if (!worker->staff)
        return;
    const struct book *book = &worker->staff->instruments->sources;
    struct account *account = book_find(book, source->name);
    counter *page = book_page(book, account, worker->index);

    counter_add(&page[error ? SOURCE_FAILED_CONNECTIONS : SOURCE_CONNECTIONS], 1);
    if (error)
        find(account, page, source, FOUND_TROUBLE + (int)connection_trouble(error));
    /* A link to a Source of records reaches nothing until it has a request. */
    else if (!(source->adapter->capabilities & ADAPTER_RECORDS))
        find(account, page, source, FOUND_WORKING);
}

void watch_request(struct worker *worker, struct source *source,
                   const struct request_outcome *outcome)
{
    if (!worker->staff)
        return;
    const struct book *book = &worker->staff->instruments->sources;
    struct account *account = book_find(book, source->name);
    counter *page = book_page(book, account, worker->index);
    /* That there is no such record is an answer too. */
    bool answered = !*outcome->sqlstate || strcmp(outcome->sqlstate, SQLSTATE_NO_RECORD) == 0;

    observe(&page[SOURCE_WAITS], outcome->waited_us);
    if (outcome->reached)
        observe(&page[SOURCE_LATENCY], outcome->took_us);
    if (answered) {
        if (outcome->reached)
            find(account, page, source, FOUND_WORKING);
        return;
    }
    enum trouble trouble = request_trouble(source, outcome);
    counter_add(&page[SOURCE_ERRORS + trouble], 1);
    if (outcome->reached && trouble < TROUBLE_POOL)
        find(account, page, source, FOUND_TROUBLE + (int)trouble);
}
