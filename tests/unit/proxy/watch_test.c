#include "proxy/watch/audit.h"
#include "proxy/watch/lane.h"
#include "proxy/watch/readings.h"
#include "tests/unit/runner.h"

#include <stdlib.h>
#include <unistd.h>

static struct lane lane;
static struct parcel parcel;
static char letters[2 * ENTRY_TEXT_BYTES];

static struct slice text_for(uint64_t number)
{
    return (struct slice){letters + number % 26, number * 7919 % ENTRY_TEXT_BYTES};
}

static void put_number(uint64_t number)
{
    lane_put(&lane,
             (struct audit_entry){.dropped = number, .texts[ENTRY_REASON] = text_for(number)});
}

START_TEST(a_lane_wraps_round_and_refuses_only_when_full)
{
    uint64_t put = 0;

    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + i % 26);
    for (uint64_t round = 0, taken = 0; round < 5; round++) {
        for (; lane.refused == round; put++)
            put_number(put);
        put--;
        ck_assert_uint_gt(lane.put - lane.taken, LANE_BYTES - sizeof letters);
        for (; !lane_is_empty(&lane); taken++) {
            lane_take(&lane, &parcel);
            ck_assert_uint_eq(parcel.entry.dropped, taken);
            ck_assert(slice_equal(parcel.entry.texts[ENTRY_REASON], text_for(taken)));
        }
        ck_assert_uint_eq(taken, put);
    }
}
END_TEST

START_TEST(a_text_is_cut_between_characters)
{
    struct buffer text = {};

    while (buffer_size(&text) <= ENTRY_TEXT_BYTES)
        buffer_put(&text, SLICE("表"));
    lane_put(&lane, (struct audit_entry){.texts[ENTRY_STATEMENT] = buffer_slice(&text)});
    lane_take(&lane, &parcel);
    ck_assert(parcel.entry.cut);
    ck_assert_uint_eq(parcel.entry.texts[ENTRY_STATEMENT].size, buffer_size(&text) - strlen("表"));
    buffer_clear(&text);
}
END_TEST

static char *recent_after(struct audit *audit, uint64_t after)
{
    struct buffer out = {};

    audit_put_recent(audit, after, &out);
    return buffer_take_string(&out);
}

START_TEST(recent_activity_keeps_the_latest_entries)
{
    struct audit *audit = audit_new(1);
    char *text = nullptr;

    for (int i = 0; i < ACTIVITY_ENTRIES + 10; i++)
        audit_add(audit, 0, &(struct audit_entry){"login", "ok"});
    do {
        free(text);
        usleep(1000);
        text = recent_after(audit, 0);
    } while (!strstr(text, "{\"seq\":510,"));
    ck_assert(slice_starts(slice_of(text), "[{\"seq\":11,"));
    free(text);
    text = recent_after(audit, UINT64_MAX);
    ck_assert_str_eq(text, "[]");
    free(text);
    audit_free(audit);
}
END_TEST

START_TEST(percentiles_are_spread_over_their_bucket)
{
    struct histogram histogram = {};

    ck_assert_int_eq(histogram_percentile(&histogram, 0.5), -1);
    histogram.counts[0] = 2; /* up to 100 */
    histogram.counts[3] = 4; /* 500 to 1000 */
    histogram.counts[HISTOGRAM_BOUNDS] = 2;
    ck_assert_int_eq(histogram_percentile(&histogram, 0.125), 50);
    ck_assert_int_eq(histogram_percentile(&histogram, 0.5), 750);
    ck_assert_int_eq(histogram_percentile(&histogram, 0.99), 10000000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_lane_wraps_round_and_refuses_only_when_full);
    tcase_add_test(tests, a_text_is_cut_between_characters);
    tcase_add_test(tests, recent_activity_keeps_the_latest_entries);
    tcase_add_test(tests, percentiles_are_spread_over_their_bucket);
}
