/* What changes from one second to the next: health, latency, verdicts and activity. */
#include "proxy/console/emit.h"
#include "proxy/console/visit.h"
#include "proxy/watch/readings.h"

#include <stdlib.h>

static void put_percentile(struct buffer *out, const char *key, const struct histogram *histogram,
                           double fraction)
{
    int64_t microseconds = histogram_percentile(histogram, fraction);

    if (microseconds >= 0)
        emit_number(out, key, (uint64_t)microseconds);
}

static void put_source(struct buffer *out, const struct staff *staff, const struct source *source)
{
    struct source_reading reading = source_reading_of(staff, source);

    emit_raw(out, nullptr, "{");
    emit_text(out, "name", source->name);
    emit_text(out, "adapter", source->adapter->name);
    emit_text(out, "health", health_names[reading.health]);
    emit_text(out, "error_type", reading.error_type);
    emit_number(out, "last_check", (uint64_t)reading.last_check);
    emit_number(out, "requests", histogram_count(&reading.latency));
    emit_number(out, "errors", reading.all_errors);
    put_percentile(out, "p50_us", &reading.latency, 0.5);
    put_percentile(out, "p95_us", &reading.latency, 0.95);
    buffer_put_u8(out, '}');
}

static void put_rule(struct buffer *out, const struct staff *staff, const struct rule *rule)
{
    struct rule_reading reading = rule_reading_of(staff, rule->name);

    emit_raw(out, nullptr, "{");
    emit_text(out, "name", rule->name);
    emit_flag(out, "monitor", rule->monitor);
    for (size_t i = 0; i < COUNT_OF(reading.verdicts); i++)
        emit_number(out, verdict_names[i], reading.verdicts[i]);
    buffer_put_u8(out, '}');
}

/* The last entry of activity that the page has. */
static uint64_t seen(struct evhttp_request *request)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));

    return slice_starts(slice_of(query), "after=") ? strtoull(query + strlen("after="), nullptr, 10)
                                                   : 0;
}

void figures_answer(struct visit *visit)
{
    const struct staff *staff = visit->console->staff;
    const struct config *config = visit->config;
    struct buffer *out = &visit->out;

    buffer_put(out, SLICE("{\"sources\":["));
    for (size_t i = 0; i < config->source_count; i++)
        put_source(out, staff, config->sources[i]);
    buffer_put(out, SLICE("],\"rules\":["));
    for (const struct rule *rule = rules_first(config->rules); rule; rule = rule->next)
        put_rule(out, staff, rule);
    buffer_put(out, SLICE("],\"activity\":"));
    activity_put(staff, seen(visit->request), out);
    buffer_put_u8(out, '}');
    visit_answer(visit, HTTP_OK);
}
