#include "protocol/values/decimal.h"
#include "protocol/values/moment.h"
#include "tests/unit/runner.h"

#include <time.h>

/* Each row is above the one before, and its two spellings are equal. */
static const char *const decimals[][2] = {
    {"-1e400", "-10E+399"},
    {"-120.51", "-120.510"},
    {"-120.5", "-1205e-1"},
    {"-0.001", "-.1e-2"},
    {"-0", "0.000e99"},
    {"1e-999999999", "0.1e-999999998"},
    {"7", "+007."},
    {"19.99", "19.990"},
    {"19.990000000000000000000000000001", "1.9990000000000000000000000000001e1"},
    {"9007199254740992", "9007199254740992.0"},
    {"9007199254740993", "900719925474099.3e1"},
};

static const char *const instants[][2] = {
    {"-infinity", "-Infinity"},
    {"0002-12-31 24:00 BC", "0001-01-01 BC"},
    {"0001-12-31 23:00:00-01 BC", "0001-01-01"},
    {"1883-01-01 00:00:00-04:56:02", "1883-01-01T04:56:02Z"},
    {"2016-12-31T23:59:60Z", "2017-01-01"},
    {"2026-03-01 15:30 +0530", "2026-03-01t10:00z"},
    {"2026-03-01 10:00:00.000000001", "2026-03-01 10:00:00.000000001000 UTC"},
    {"5874897-12-31", "5874897-12-31 00:00"},
    {"infinity", "+infinity"},
};

static int sign_of(long number)
{
    return (number > 0) - (number < 0);
}

START_TEST(decimals_compare_exactly)
{
    for (size_t pair = 0; pair < COUNT_OF(decimals) * COUNT_OF(decimals); pair++) {
        long i = (long)(pair / COUNT_OF(decimals));
        long k = (long)(pair % COUNT_OF(decimals));
        struct decimal a;
        struct decimal b;
        ck_assert(decimal_parse(slice_of(decimals[i][0]), &a));
        ck_assert(decimal_parse(slice_of(decimals[k][1]), &b));
        ck_assert_int_eq(sign_of(decimal_compare(&a, &b)), sign_of(i - k));
    }
}

START_TEST(instants_compare_across_zones)
{
    for (size_t pair = 0; pair < COUNT_OF(instants) * COUNT_OF(instants); pair++) {
        long i = (long)(pair / COUNT_OF(instants));
        long k = (long)(pair % COUNT_OF(instants));
        struct moment a;
        struct moment b;
        ck_assert(moment_parse(slice_of(instants[i][0]), &a));
        ck_assert(moment_parse(slice_of(instants[k][1]), &b));
        ck_assert_int_eq(sign_of(moment_compare(a, b)), sign_of(i - k));
    }
}

START_TEST(nothing_else_is_read)
{
    static const char *const texts[] = {"",
                                        ".",
                                        "-",
                                        "e1",
                                        "1e",
                                        "1 ",
                                        "--1",
                                        "1.2.3",
                                        "1_000",
                                        "0x1",
                                        "NaN",
                                        "$1",
                                        "1e9999999999999999",
                                        "03/01/2026",
                                        "01.03.2026",
                                        "03-01-2026",
                                        "26-03-01",
                                        "2026-3-1",
                                        "Sun Mar 01 10:00:00 2026",
                                        "2026-13-01",
                                        "2026-04-31",
                                        "1900-02-29",
                                        "2026-03-01T",
                                        "2026-03-01 25:00",
                                        "2026-03-01 10:60",
                                        "2026-03-01 10:00 CET",
                                        "2026-03-01 10:00+530",
                                        "2026-03-01 10:00:00.",
                                        "2026-03-01 10:00:00.0000000001",
                                        "2026-03-01 10:00Z+01"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct decimal decimal;
        struct moment moment;
        struct slice text = slice_of(texts[i]);
        ck_assert_msg(!decimal_parse(text, &decimal) && !moment_parse(text, &moment) &&
                          !moment_parse_time(text, &moment),
                      "read \"%s\"", texts[i]);
    }
}

START_TEST(the_calendar_agrees_with_libc)
{
    for (time_t instant = -12000000000; instant < 14000000000; instant += 3 * 86400 + 4001) {
        char text[32];
        struct tm parts;
        struct moment moment;
        int64_t seconds = 0;

        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", gmtime_r(&instant, &parts));
        struct civil_date date = moment_date((struct moment){instant}, &seconds);
        if (!moment_parse(slice_of(text), &moment) || moment.seconds != instant ||
            date.year != parts.tm_year + 1900 || date.month != parts.tm_mon + 1 ||
            date.day != parts.tm_mday || seconds / SECONDS_PER_HOUR != parts.tm_hour)
            ck_abort_msg("wrong at %s", text);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, decimals_compare_exactly);
    tcase_add_test(tests, instants_compare_across_zones);
    tcase_add_test(tests, nothing_else_is_read);
    tcase_add_test(tests, the_calendar_agrees_with_libc);
}
