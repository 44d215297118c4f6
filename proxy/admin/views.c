#include "proxy/admin/views.h"

#include "protocol/values/type.h"
#include "proxy/watch/readings.h"

static void put_source(struct sheet *sheet, const struct census *census, size_t index)
{
    const struct source *source = census->config->sources[index];
    struct source_reading reading = source_reading_of(census->staff, source);
    const struct dependants *dependants = config_dependants(census->config, source->name);

    sheet_text(sheet, source->name);
    sheet_text(sheet, source->adapter->name);
    sheet_text(sheet, health_names[reading.health]);
    sheet_time(sheet, reading.last_check);
    sheet_text(sheet, reading.error_type);
    sheet_texts(sheet, &dependants->users);
    sheet_texts(sheet, &dependants->rules);
}

static void put_pool(struct sheet *sheet, const struct census *census, size_t index)
{
    const struct source *source = census->config->sources[index];

    sheet_text(sheet, source->name);
    sheet_count(sheet, (uint64_t)source->pool_size);
    sheet_count(sheet, census->pools[index].idle);
    sheet_count(sheet, census->pools[index].busy);
    sheet_count(sheet, census->pools[index].waiting);
}

static int64_t mean_of(const struct histogram *histogram)
{
    uint64_t count = histogram_count(histogram);
    return count ? (int64_t)(histogram->total_us / count) : -1;
}

static void put_stats(struct sheet *sheet, const struct census *census, size_t index)
{
    const struct source *source = census->config->sources[index];
    struct source_reading reading = source_reading_of(census->staff, source);

    sheet_text(sheet, source->name);
    sheet_count(sheet, histogram_count(&reading.waits));
    sheet_count(sheet, reading.all_errors);
    sheet_count(sheet, reading.connections);
    sheet_duration(sheet, mean_of(&reading.waits));
    sheet_duration(sheet, mean_of(&reading.latency));
    sheet_duration(sheet, histogram_percentile(&reading.latency, 0.5));
    sheet_duration(sheet, histogram_percentile(&reading.latency, 0.95));
    sheet_duration(sheet, histogram_percentile(&reading.latency, 0.99));
}

static void put_client(const struct session_facts *facts, void *sheet)
{
    const struct caller *caller = facts->caller;
    /* One client's legacy encoding must not make the whole answer unreadable. */
    bool readable = slice_is_utf8(slice_of(facts->application_name));

    sheet_count(sheet, facts->process);
    sheet_text(sheet, caller->user->name);
    sheet_text(sheet, caller->source ? caller->source->name : nullptr);
    sheet_text(sheet, caller->address);
    sheet_text(sheet, readable ? facts->application_name : nullptr);
    sheet_text(sheet, facts->state);
    sheet_boolean(sheet, caller->match != nullptr);
    sheet_boolean(sheet, facts->holds_connection);
}

static const struct view views[] = {
    {"sources",
     {{"name", TYPE_TEXT},
      {"adapter", TYPE_TEXT},
      {"health", TYPE_TEXT},
      {"last_check", TYPE_TIMESTAMPTZ},
      {"error_type", TYPE_TEXT},
      {"users", TYPE_TEXT_ARRAY},
      {"rules", TYPE_TEXT_ARRAY}},
     put_source},
    {"pools",
     {{"source", TYPE_TEXT},
      {"pool_size", TYPE_INT8},
      {"idle", TYPE_INT8},
      {"busy", TYPE_INT8},
      {"waiting", TYPE_INT8}},
     put_pool},
    {"stats",
     {{"source", TYPE_TEXT},
      {"requests", TYPE_INT8},
      {"errors", TYPE_INT8},
      {"connections", TYPE_INT8},
      {"mean_wait_ms", TYPE_FLOAT8},
      {"mean_ms", TYPE_FLOAT8},
      {"p50_ms", TYPE_FLOAT8},
      {"p95_ms", TYPE_FLOAT8},
      {"p99_ms", TYPE_FLOAT8}},
     put_stats},
    {"clients",
     {{"pid", TYPE_INT8},
      {"user", TYPE_TEXT},
      {"source", TYPE_TEXT},
      {"address", TYPE_TEXT},
      {"application_name", TYPE_TEXT},
      {"state", TYPE_TEXT},
      {"has_match", TYPE_BOOL},
      {"holds_connection", TYPE_BOOL}},
     .put_client = put_client},
};

const struct view *view_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (strcmp(views[i].name, name) == 0)
            return &views[i];
    return nullptr;
}
