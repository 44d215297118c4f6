#include "proxy/http/metrics.h"

#include "protocol/values/moment.h"
#include "proxy/server/staff.h"
#include "proxy/watch/readings.h"

#include <inttypes.h>
#include <stdlib.h>

#define PREFIX "groundwire_"

struct family {
    const char *name;
    const char *type;
    const char *help;
};

/* The lines of one family for one Source or rule. */
struct series {
    struct buffer *out;
    const char *name;
    const char *label;
    const char *subject;
};

struct source_figures {
    const struct source *source;
    struct source_reading reading;
    struct pool_facts pool;
};

static void put_heading(struct buffer *out, const struct family *family)
{
    buffer_printf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", family->name,
                  family->help, family->name, family->type);
}

/* Leaves the braces open. */
static void begin_sample(const struct series *series, const char *suffix)
{
    buffer_printf(series->out, PREFIX "%s%s{%s=\"", series->name, suffix, series->label);
    for (const char *c = series->subject; *c; c++) {
        if (strchr("\"\\\n", *c))
            buffer_put_u8(series->out, '\\');
        buffer_put_u8(series->out, *c == '\n' ? 'n' : (uint8_t)*c);
    }
    buffer_put_u8(series->out, '"');
}

/* `label` is a second one, or NULL. */
static void put_sample(const struct series *series, const char *label, const char *text,
                       uint64_t value)
{
    begin_sample(series, "");
    if (label)
        buffer_printf(series->out, ",%s=\"%s\"", label, text);
    buffer_printf(series->out, "} %" PRIu64 "\n", value);
}

static void put_histogram(const struct series *series, const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        begin_sample(series, "_bucket");
        if (i < HISTOGRAM_BOUNDS)
            buffer_printf(series->out, ",le=\"%g\"",
                          (double)histogram_bounds[i] / MICROS_PER_SECOND);
        else
            buffer_put(series->out, SLICE(",le=\"+Inf\""));
        buffer_printf(series->out, "} %" PRIu64 "\n", count);
    }
    begin_sample(series, "_sum");
    buffer_printf(series->out, "} %.6f\n", (double)histogram->total_us / MICROS_PER_SECOND);
    begin_sample(series, "_count");
    buffer_printf(series->out, "} %" PRIu64 "\n", count);
}

static void put_health(const struct series *series, const struct source_figures *figures)
{
    for (enum health health = HEALTH_UNKNOWN; health <= HEALTH_FAILING; health++)
        put_sample(series, "health", health_names[health], figures->reading.health == health);
}

static void put_latency(const struct series *series, const struct source_figures *figures)
{
    put_histogram(series, &figures->reading.latency);
}

static void put_errors(const struct series *series, const struct source_figures *figures)
{
    for (size_t i = 0; i < TROUBLE_COUNT; i++)
        put_sample(series, "type", trouble_names[i], figures->reading.errors[i]);
}

static void put_connects(const struct series *series, const struct source_figures *figures)
{
    put_sample(series, "outcome", "ok", figures->reading.connections);
    put_sample(series, "outcome", "error", figures->reading.failed_connections);
}

static void put_pool_size(const struct series *series, const struct source_figures *figures)
{
    put_sample(series, nullptr, nullptr, (uint64_t)figures->source->pool_size);
}

static void put_pool_use(const struct series *series, const struct source_figures *figures)
{
    put_sample(series, "state", "idle", figures->pool.idle);
    put_sample(series, "state", "busy", figures->pool.busy);
}

static void put_waiting(const struct series *series, const struct source_figures *figures)
{
    put_sample(series, nullptr, nullptr, figures->pool.waiting);
}

static void put_waits(const struct series *series, const struct source_figures *figures)
{
    put_histogram(series, &figures->reading.waits);
}

static const struct {
    struct family family;
    void (*put)(const struct series *series, const struct source_figures *figures);
} source_families[] = {
    {{"source_health", "gauge", "1 for the health that a Source has."}, put_health},
    {{"source_duration_seconds", "histogram", "How long a Source took to answer."}, put_latency},
    {{"source_errors_total", "counter", "Requests to a Source that failed."}, put_errors},
    {{"source_connects_total", "counter", "Attempts to connect to a Source."}, put_connects},
    {{"pool_size", "gauge", "The most connections that a Source may have."}, put_pool_size},
    {{"pool_connections", "gauge", "Connections to a Source."}, put_pool_use},
    {{"pool_waiting", "gauge", "Requests that wait for a connection."}, put_waiting},
    {{"pool_wait_seconds", "histogram", "How long requests waited for a connection."}, put_waits},
};

static void put_sources(struct buffer *out, const struct census *census)
{
    const struct config *config = census->config;
    struct source_figures *figures = calloc(config->source_count + 1, sizeof *figures);

    if (!figures) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < config->source_count; i++)
        figures[i] = (struct source_figures){config->sources[i],
                                             source_reading_of(census->staff, config->sources[i]),
                                             census->pools[i]};
    for (size_t row = 0; row < COUNT_OF(source_families); row++) {
        const struct family *family = &source_families[row].family;
        put_heading(out, family);
        for (size_t i = 0; i < config->source_count; i++)
            source_families[row].put(
                &(struct series){out, family->name, "source", config->sources[i]->name},
                &figures[i]);
    }
    free(figures);
}

static void put_verdicts(const struct series *series, const struct staff *staff)
{
    struct rule_reading reading = rule_reading_of(staff, series->subject);

    for (size_t verdict = 0; verdict < COUNT_OF(reading.verdicts); verdict++)
        put_sample(series, "verdict", verdict_names[verdict], reading.verdicts[verdict]);
}

static void put_rules(struct buffer *out, const struct census *census)
{
    static const struct family family = {
        "rule_verdicts_total", "counter",
        "Verdicts of each rule; the empty name stands for those that connections bring."};

    put_heading(out, &family);
    put_verdicts(&(struct series){out, family.name, "rule", ""}, census->staff);
    for (const struct rule *rule = rules_first(census->config->rules); rule; rule = rule->next)
        put_verdicts(&(struct series){out, family.name, "rule", rule->name}, census->staff);
}

/* A row with no family continues the one before. */
static const struct {
    const char *value;
    const char *label;
    struct family family;
} tally_rows[TALLY_COUNT] = {
    [TALLY_LOGINS_OK] = {"ok", "outcome", {"logins_total", "counter", "Logins of clients."}},
    [TALLY_LOGINS_REFUSED] = {"refused"},
    [TALLY_STATEMENTS_OK] = {"ok",
                             "outcome",
                             {"statements_total", "counter",
                              "Statements that were neither refused nor judged by a match."}},
    [TALLY_STATEMENTS_FAILED] = {"error"},
    [TALLY_REFUSED_READ_ONLY] = {"read_only",
                                 "reason",
                                 {"refusals_total", "counter", "Statements that were refused."}},
    [TALLY_REFUSED_PERMISSION] = {"permission"},
    [TALLY_REFUSED_LIMIT] = {"limit"},
    [TALLY_REFUSED_UNSUPPORTED] = {"unsupported"},
    [TALLY_MATCHES_ALLOWED] = {"allow",
                               "verdict",
                               {"match_verdicts_total", "counter", "Verdicts of ground.match."}},
    [TALLY_MATCHES_BLOCKED] = {"block"},
    [TALLY_RELOADS_OK] = {"ok",
                          "outcome",
                          {"reloads_total", "counter", "Attempts to reload the configuration."}},
    [TALLY_RELOADS_FAILED] = {"error"},
};

static void put_tallies(struct buffer *out, const struct proxy_reading *reading)
{
    struct series series = {out};

    for (size_t i = 0; i < TALLY_COUNT; i++) {
        if (tally_rows[i].label) {
            put_heading(out, &tally_rows[i].family);
            series.name = tally_rows[i].family.name;
            series.label = tally_rows[i].label;
        }
        series.subject = tally_rows[i].value;
        put_sample(&series, nullptr, nullptr, reading->tallies[i]);
    }
}

static void put_single(struct buffer *out, struct family family, uint64_t value)
{
    put_heading(out, &family);
    buffer_printf(out, PREFIX "%s %" PRIu64 "\n", family.name, value);
}

void metrics_put(struct buffer *out, const struct census *census)
{
    struct proxy_reading reading = proxy_reading_of(census->staff);

    put_single(out, (struct family){"clients", "gauge", "Clients that have logged in."},
               (uint64_t)census->staff->clients);
    put_single(out, (struct family){"max_clients", "gauge", "The most clients at one time."},
               (uint64_t)census->config->max_clients);
    put_single(out,
               (struct family){"audit_dropped_total", "counter", "Lines that the audit log lost."},
               reading.dropped_lines);
    put_tallies(out, &reading);
    put_rules(out, census);
    put_sources(out, census);
}
