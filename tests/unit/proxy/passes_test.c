#include "proxy/console/passes.h"
#include "tests/unit/runner.h"

static struct passes passes;
static struct config *config;

static void start()
{
    struct faults faults = {};
    passes = (struct passes){};
    config = config_from_text(SLICE("[user a]\npassword = p\nadmin = true"), SLICE(""), &faults);
    ck_assert_ptr_nonnull(config);
}

static void finish()
{
    passes_clear(&passes);
    config_release(config);
}

static bool holds(const struct pass *pass, int64_t now)
{
    return passes_find(&passes, (struct slice){pass->token, PASS_TOKEN_BYTES}, config, now) !=
           nullptr;
}

START_TEST(a_pass_lasts_twelve_hours)
{
    struct pass pass = *passes_issue(&passes, config->users, 1);
    ck_assert(holds(&pass, 12 * 3600));
    ck_assert(!holds(&pass, (12 * 3600) + 1));
}
END_TEST

START_TEST(the_65th_pass_ends_the_oldest)
{
    struct pass first = *passes_issue(&passes, config->users, 1);
    struct pass second = *passes_issue(&passes, config->users, 2);
    for (int count = 3; count <= 64; count++)
        passes_issue(&passes, config->users, count);
    ck_assert(holds(&first, 65));
    passes_issue(&passes, config->users, 65);
    ck_assert(!holds(&first, 65) && holds(&second, 65));
}
END_TEST

START_TEST(guesses_wait_ever_longer)
{
    static const int64_t waits[] = {0, 0, 0, 0, 0, 2, 4, 8, 16, 32, 60, 60};
    struct tally *tally = passes_tally(&passes, "127.0.0.1", "a");
    int64_t now = 1;
    for (size_t i = 0; i < COUNT_OF(waits); now += waits[i++]) {
        ck_assert_int_eq(tally_attempt(tally, now), waits[i]);
        ck_assert(!waits[i] || tally_attempt(tally, now + waits[i]) == 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, a_pass_lasts_twelve_hours);
    tcase_add_test(tests, the_65th_pass_ends_the_oldest);
    tcase_add_test(tests, guesses_wait_ever_longer);
}
