#include "policy/match/json.h"
#include "proxy/bench/phrase.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

static struct scoreboard board;
static struct latencies *const latencies = &board.scores[0].latencies;

static int compare_values(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void reset_board()
{
    memset(&board, 0, sizeof board);
    board.workload = (struct workload){"SELECT 1", .clients = 1, .rounds = 3, .seconds = 2};
}

START_TEST(small_values_are_exact)
{
    ck_assert_uint_eq(latencies_quantile(latencies, 500), 0);
    for (uint64_t value = 1; value <= 200; value++)
        latencies_add(latencies, value);
    ck_assert_uint_eq(latencies_quantile(latencies, 500), 100);
    ck_assert_uint_eq(latencies_quantile(latencies, 990), 198);
    ck_assert_uint_eq(latencies_quantile(latencies, 999), 200);
    ck_assert_uint_eq(latencies_between(latencies, 100, 150), 50);
}
END_TEST

START_TEST(quantiles_agree_with_sorting)
{
    uint64_t values[3000];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = slice_hash(SLICE("latency"), i) >> (29 + i % 30);
        latencies_add(latencies, values[i]);
    }
    qsort(values, COUNT_OF(values), sizeof *values, compare_values);
    for (unsigned thousandths = 1; thousandths <= 1000; thousandths++) {
        double exact = (double)values[(3 * thousandths) - 1];
        ck_assert_double_eq_tol((double)latencies_quantile(latencies, thousandths), exact,
                                (exact * 0.004) + 0.5);
    }
}
END_TEST

START_TEST(bands_hold_every_value_once)
{
    static const uint64_t values[] = {0, 14, 15, 999, 1000, 1001, 70000, 1ULL << 40};
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        latencies_add(latencies, values[i]);
    for (unsigned edge = 0; edge <= latencies_edge_below(latencies->most); edge++)
        total += latencies_between(latencies, latencies_edge(edge), latencies_edge(edge + 1));
    ck_assert_uint_eq(total, COUNT_OF(values));
    ck_assert_uint_eq(latencies_edge(latencies_edge_below(999)), 700);
    ck_assert_uint_eq(latencies_edge(latencies_edge_below(1000)), 1000);
}
END_TEST

static void assert_phrase(struct phrase phrase, const char *text)
{
    ck_assert_str_eq(phrase.text, text);
}

START_TEST(phrases)
{
    assert_phrase(phrase_count(1002003), "1,002,003");
    assert_phrase(phrase_duration(999), "999 µs");
    assert_phrase(phrase_duration(1234), "1.23 ms");
    assert_phrase(phrase_duration(999700), "1 s");
    assert_phrase(phrase_line(" a\r\n  b\033[0m\xc2\x9b\xff", 99), "a b [0m ?");
    assert_phrase(phrase_line("éééé", 4), "éééé");
    assert_phrase(phrase_line("ééééé", 4), "ééé…");

    char long_text[2001] = "";
    for (size_t i = 0; i < 2000; i++)
        long_text[i] = "😀"[i % 4];
    ck_assert(slice_is_utf8(slice_of(phrase_line(long_text, SIZE_MAX).text)));
}
END_TEST

START_TEST(ranges_reach_both_ends_and_no_further)
{
    struct bench_parameter parameter = {};
    struct bench_digits digits;
    struct error error;
    unsigned seen[4] = {};
    uint64_t seed = 0;
    ck_assert(bench_parameter_init(&parameter, "random:-2..1", &error));
    for (int i = 0; i < 4000; i++) {
        long value = strtol(bench_parameter_draw(&parameter, &seed, &digits), nullptr, 10);
        ck_assert(value >= -2 && value <= 1);
        seen[value + 2]++;
    }
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        ck_assert(seen[i] > 850 && seen[i] < 1150);
    ck_assert(bench_parameter_init(&parameter, "random:-9223372036854775808..9223372036854775807",
                                   &error));
    ck_assert_uint_gt(strlen(bench_parameter_draw(&parameter, &seed, &digits)), 10);
    static const char *const bad[] = {"random:",      "random:1..",
                                      "random:..2",   "random:2..1",
                                      "random:1..2x", "random:1..9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!bench_parameter_init(&parameter, bad[i], &error), "%s", bad[i]);
}
END_TEST

/* The second is twice as good as the first, and nothing succeeded for the third. */
static char *report_in(void (*put)(struct buffer *out, const struct scoreboard *board))
{
    struct error error;
    struct buffer out = {};
    board.count = 3;
    board.scores[0] = (struct score){"slow", .turns = {900, 5000, 1000}, .turn_count = 3};
    board.scores[1] = (struct score){"<b>\"&\033", .turns = {1500, 2500}, .turn_count = 2};
    board.scores[2] = (struct score){"down", .turn_count = 1};
    latencies_add(&board.scores[0].latencies, 200);
    latencies_add(&board.scores[1].latencies, 100);
    error_set(&error, SQLSTATE_CANCELED, "too \"slow\"\n\xff");
    score_fail(&board.scores[2], &error);
    score_fail(&board.scores[2], &error);
    put(&out, &board);
    return buffer_take_string(&out);
}

static void put_plain_text(struct buffer *out, const struct scoreboard *scoreboard)
{
    scoreboard_put_text(out, scoreboard, false);
}

START_TEST(text_report)
{
    char *text = report_in(put_plain_text);
    ck_assert_ptr_nonnull(strstr(text, "throughput       1,000/s               2,000/s  2.00x  "));
    ck_assert_ptr_nonnull(strstr(text, "p99.9             200 µs                100 µs  2.00x  "));
    ck_assert_ptr_nonnull(strstr(text, "<  300 µs   ███████████████ 100%\n"));
    ck_assert_ptr_nonnull(strstr(text, "2   57014 too \"slow\" ?\n"));
    ck_assert_ptr_null(strchr(text, '\033'));
    free(text);
}
END_TEST

START_TEST(json_report)
{
    static const char *const expected[][2] = {
        {"targets.0.throughput", "1000.000"}, {"targets.1.label", "<b>\"& "},
        {"targets.1.ratios.throughput", "2"}, {"targets.1.latency_us.p50", "100"},
        {"targets.2.failures.0.count", "2"},  {"targets.2.latency_us", nullptr},
        {"targets.2.ratios.p50", nullptr},
    };
    char *text = report_in(scoreboard_put_json);
    struct json_object *root = nullptr;
    struct json_object *found = nullptr;
    struct error error;
    ck_assert(exact_json_parse(slice_of(text), &root, &error));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ck_assert(exact_json_find(root, expected[i][0], &found));
        ck_assert_pstr_eq(exact_json_text(found).data, expected[i][1]);
    }
    json_object_put(root);
    free(text);
}
END_TEST

START_TEST(svg_report)
{
    char *text = report_in(scoreboard_put_svg);
    ck_assert_ptr_nonnull(strstr(text, ">&#60;b&#62;\"&#38; </text>"));
    ck_assert_ptr_nonnull(strstr(text, ">2,000/s · 2.00x<"));
    ck_assert_ptr_nonnull(strstr(text, ">0/s · 2 failed<"));
    ck_assert_ptr_null(strstr(text, "nan"));
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, reset_board, nullptr);
    tcase_add_test(tests, small_values_are_exact);
    tcase_add_test(tests, quantiles_agree_with_sorting);
    tcase_add_test(tests, bands_hold_every_value_once);
    tcase_add_test(tests, phrases);
    tcase_add_test(tests, ranges_reach_both_ends_and_no_further);
    tcase_add_test(tests, text_report);
    tcase_add_test(tests, json_report);
    tcase_add_test(tests, svg_report);
}
