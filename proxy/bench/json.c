/* The report for programs. It holds no connection string and no parameter's value. */
#include "policy/document/document.h"
#include "proxy/bench/phrase.h"

#include <inttypes.h>

static void put_member(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, "\"%s\": ", name);
    node_put_string(out, slice_of(text));
}

static void put_workload(struct buffer *out, const struct workload *workload)
{
    put_member(out, "query", workload->query);
    buffer_printf(out,
                  ",\n  \"clients\": %u,\n  \"reconnect\": %s,\n  \"autocommit\": %s,\n"
                  "  \"rate\": %s,\n  \"rounds\": %u,\n  \"seconds\": %g,\n  \"warmup\": %g",
                  workload->clients, workload->reconnect ? "true" : "false",
                  workload->autocommit ? "true" : "false",
                  workload->rate > 0 ? phrase_format("%.10g", workload->rate).text : "null",
                  workload->rounds, workload->seconds, workload->warmup);
}

static void put_throughput(struct buffer *out, const struct score *score)
{
    buffer_printf(out, "\"throughput\": %.3f,\n      \"turns\": [",
                  score_value(score, &score_measures[0]));
    for (size_t i = 0; i < score->turn_count; i++)
        buffer_printf(out, "%s%.3f", i ? ", " : "", score->turns[i]);
    buffer_put_u8(out, ']');
}

static void put_latency(struct buffer *out, const struct score *score)
{
    const struct latencies *latencies = &score->latencies;
    buffer_printf(out, "\"latency_us\": %s", latencies->count ? "{" : "null");
    if (!latencies->count)
        return;
    buffer_printf(out, "\"min\": %" PRIu64 ", \"mean\": %.1f, ", latencies->least,
                  (double)latencies->sum / (double)latencies->count);
    for (size_t i = 1; i < SCORE_MEASURES; i++)
        buffer_printf(out, "\"%s\": %.0f, ", score_measures[i].name,
                      score_value(score, &score_measures[i]));
    buffer_printf(out, "\"max\": %" PRIu64 "}", latencies->most);
}

static void put_ratios(struct buffer *out, const struct scoreboard *board, size_t index)
{
    buffer_printf(out, "\"ratios\": {");
    for (size_t i = 0; i < SCORE_MEASURES; i++) {
        double ratio = scoreboard_ratio(board, index, &score_measures[i]);
        buffer_printf(out, "%s\"%s\": %s", i ? ", " : "", score_measures[i].name,
                      ratio > 0 ? phrase_format("%.4g", ratio).text : "null");
    }
    buffer_put_u8(out, '}');
}

static void put_histogram(struct buffer *out, const struct latencies *latencies)
{
    unsigned first = latencies_edge_below(latencies->least);
    unsigned last = latencies_edge_below(latencies->most);
    buffer_printf(out, "\"histogram\": [");
    for (unsigned edge = first; latencies->count && edge <= last; edge++) {
        uint64_t limit = latencies_edge(edge + 1);
        buffer_printf(out, "%s\n        {\"below_us\": %" PRIu64 ", \"count\": %" PRIu64 "}",
                      edge > first ? "," : "", limit,
                      latencies_between(latencies, latencies_edge(edge), limit));
    }
    buffer_put_u8(out, ']');
}

static void put_failures(struct buffer *out, const struct score *score)
{
    buffer_printf(out, "\"failures\": [");
    for (size_t i = 0; i < SCORE_FAILURE_KINDS && score->failures[i].count; i++) {
        const struct score_failure *failure = &score->failures[i];
        buffer_printf(out, "%s\n        {\"count\": %" PRIu64 ", ", i ? "," : "", failure->count);
        put_member(out, "sqlstate", phrase_line(failure->first.sqlstate, SIZE_MAX).text);
        buffer_printf(out, ", ");
        put_member(out, "message", phrase_line(failure->first.message, SIZE_MAX).text);
        buffer_put_u8(out, '}');
    }
    buffer_put_u8(out, ']');
}

static void put_score(struct buffer *out, const struct scoreboard *board, size_t index)
{
    static const char next[] = ",\n      ";
    const struct score *score = &board->scores[index];
    buffer_printf(out, "\n    {\n      ");
    put_member(out, "label", phrase_line(score->label, SIZE_MAX).text);
    buffer_printf(out, "%s\"checks\": %" PRIu64, next, score->latencies.count);
    buffer_printf(out, "%s\"errors\": %" PRIu64, next, score->errors);
    buffer_printf(out, "%s\"unsent\": %" PRIu64 "%s", next, score->unsent, next);
    put_throughput(out, score);
    buffer_put(out, slice_of(next));
    put_latency(out, score);
    buffer_put(out, slice_of(next));
    put_ratios(out, board, index);
    buffer_put(out, slice_of(next));
    put_histogram(out, &score->latencies);
    buffer_put(out, slice_of(next));
    put_failures(out, score);
    buffer_printf(out, "\n    }");
}

void scoreboard_put_json(struct buffer *out, const struct scoreboard *board)
{
    buffer_printf(out, "{\n  ");
    put_workload(out, &board->workload);
    buffer_printf(out, ",\n  \"targets\": [");
    for (size_t i = 0; i < board->count; i++) {
        put_score(out, board, i);
        buffer_printf(out, "%s", i + 1 < board->count ? "," : "\n  ]\n}\n");
    }
}
