#include "proxy/watch/internal.h"

const char *const health_names[] = {
    [HEALTH_UNKNOWN] = "unknown",
    [HEALTH_HEALTHY] = "healthy",
    [HEALTH_FAILING] = "failing",
};

const char *const trouble_names[] = {
    [TROUBLE_CONNECTION] = "connection",
    [TROUBLE_AUTHENTICATION] = "authentication",
    [TROUBLE_CONFIGURATION] = "configuration",
    [TROUBLE_TIMEOUT] = "timeout",
    [TROUBLE_SERVER] = "server",
    [TROUBLE_POOL] = "pool",
    [TROUBLE_CLIENT_TIMEOUT] = "client_timeout",
    [TROUBLE_STATEMENT] = "statement",
};

const int64_t histogram_bounds[HISTOGRAM_BOUNDS] = {
    100,   250,    500,    1000,   2500,    5000,    10000,   25000,
    50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000,
};

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++)
        count += histogram->counts[i];
    return count;
}

/* As Prometheus estimates it: evenly within a bucket, and no higher than the last bound. */
int64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
    double rank = fraction * (double)histogram_count(histogram);
    int64_t lower = 0;

    if (histogram_count(histogram) == 0)
        return -1;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        double count = (double)histogram->counts[i];
        if (count > 0 && rank <= count)
            return lower + (int64_t)((double)(histogram_bounds[i] - lower) * rank / count);
        rank -= count;
        lower = histogram_bounds[i];
    }
    return lower;
}

static struct histogram histogram_from(const uint64_t *counters)
{
    struct histogram histogram = {.total_us = counters[HISTOGRAM_BOUNDS + 1]};

    memcpy(histogram.counts, counters, sizeof histogram.counts);
    return histogram;
}

static int64_t last_check(const struct book *book, struct account *account)
{
    uint64_t latest = 0;

    for (unsigned page = 0; page < book->pages; page++) {
        uint64_t check = book_page(book, account, page)[SOURCE_LAST_CHECK];
        latest = check > latest ? check : latest;
    }
    return (int64_t)latest;
}

struct source_reading source_reading_of(const struct staff *staff, const struct source *source)
{
    const struct book *book = &staff->instruments->sources;
    struct account *account = book_find(book, source->name);
    int state = account && account->subject == source ? account->state : FOUND_NOTHING;
    uint64_t totals[SOURCE_COUNTERS];

    book_total(book, account, COUNT_OF(totals), totals);
    struct source_reading reading = {
        .latency = histogram_from(totals + SOURCE_LATENCY),
        .waits = histogram_from(totals + SOURCE_WAITS),
        .connections = totals[SOURCE_CONNECTIONS],
        .failed_connections = totals[SOURCE_FAILED_CONNECTIONS],
    };
    memcpy(reading.errors, totals + SOURCE_ERRORS, sizeof reading.errors);
    for (size_t i = 0; i < TROUBLE_COUNT; i++)
        reading.all_errors += reading.errors[i];
    if (state == FOUND_NOTHING)
        return reading;
    reading.last_check = last_check(book, account);
    reading.health = state == FOUND_WORKING ? HEALTH_HEALTHY : HEALTH_FAILING;
    reading.error_type = state == FOUND_WORKING ? nullptr : trouble_names[state - FOUND_TROUBLE];
    return reading;
}

struct rule_reading rule_reading_of(const struct staff *staff, const char *name)
{
    const struct book *book = &staff->instruments->rules;
    struct rule_reading reading;

    book_total(book, book_find(book, name), COUNT_OF(reading.verdicts), reading.verdicts);
    return reading;
}

struct proxy_reading proxy_reading_of(const struct staff *staff)
{
    const struct instruments *instruments = staff->instruments;
    struct proxy_reading reading = {.dropped_lines = audit_dropped(instruments->audit)};

    book_total(&instruments->proxy, instruments->tallies, TALLY_COUNT, reading.tallies);
    return reading;
}

void activity_put(const struct staff *staff, uint64_t after, struct buffer *out)
{
    audit_put_recent(staff->instruments->audit, after, out);
}
