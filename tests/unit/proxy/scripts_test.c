#include "proxy/session/scripts.h"
#include "tests/unit/runner.h"

#include <stdio.h>

static const struct guard_options postgres = {DIALECT_POSTGRES, 15};
static struct scripts scripts;

static void set_up()
{
    scripts_init(&scripts);
}

static void tear_down()
{
    scripts_clear(&scripts);
    ck_assert_uint_eq(scripts.bytes, 0);
}

static const struct statement *judge(const char *text)
{
    return scripts_judge(&scripts, slice_of(text), &postgres)->script->statements;
}

static const char *numbered(int number)
{
    static char text[32];

    (void)snprintf(text, sizeof text, "SELECT abs(%d)", number);
    return text;
}

static bool is_kept(const char *text)
{
    return scripts_find(&scripts, slice_of(text), &postgres);
}

START_TEST(past_the_count_the_least_recently_used_goes)
{
    for (int i = 0; i < SCRIPTS_MOST; i++)
        judge(numbered(i));
    ck_assert_uint_eq(scripts.count, SCRIPTS_MOST);
    ck_assert(is_kept(numbered(1)));

    judge(numbered(SCRIPTS_MOST));
    ck_assert_uint_eq(scripts.count, SCRIPTS_MOST);
    /* The first is the model of all the others, so it was used last. */
    ck_assert(is_kept(numbered(0)) && is_kept(numbered(1)) && !is_kept(numbered(2)));
}
END_TEST

static void add_weighing(const char *text, size_t bytes)
{
    struct script *script = guard_judge(slice_of(text), &postgres);

    script->bytes = bytes;
    ck_assert(scripts_add(&scripts, script, &postgres));
}

START_TEST(past_the_bytes_the_least_recently_used_goes)
{
    add_weighing("BEGIN", 1);
    add_weighing("COMMIT", SCRIPTS_MOST_BYTES - 1);
    ck_assert(is_kept("BEGIN") && is_kept("COMMIT"));
    add_weighing("ABORT", 1);
    ck_assert(!is_kept("BEGIN") && is_kept("COMMIT") && is_kept("ABORT"));
}
END_TEST

START_TEST(a_verdict_outlives_its_model)
{
    judge("SELECT abs(1);");
    struct judged *kept =
        judged_retain(scripts_judge(&scripts, SLICE("SELECT abs(22);"), &postgres));

    scripts_clear(&scripts);
    ck_assert(slice_is(kept->script->statements->text, "SELECT abs(22)"));
    ck_assert_str_eq(kept->script->statements->functions->name, "abs");
    ck_assert_str_eq(kept->script->statements->presumed, "abs");
    judged_release(kept);
}
END_TEST

START_TEST(literals_that_matter_are_read_each_time)
{
    judge("SELECT set_config('jit', 'on', true)");
    ck_assert_str_eq(judge("SELECT set_config('role', 'on', true)")->changes->name, "role");
    judge("SET jit = 'on'");
    ck_assert_str_eq(judge("SET jit = 'off'")->changes->value, "off");
    judge("SELECT * FROM ground.check('a', '{}')");
    ck_assert_str_eq(judge("SELECT * FROM ground.check('b', '{}')")->call.arguments->literal, "b");
    judge("SELECT 'then'::date");
    ck_assert(judge("SELECT 'today'::date")->flags & STATEMENT_FREEZES);
    judge("SELECT U&\"pg!005Fsleep\" UESCAPE '#' (1)");
    ck_assert_str_eq(judge("SELECT U&\"pg!005Fsleep\" UESCAPE '!' (1)")->functions->name,
                     "pg_sleep");
    judge("SELECT 'a'");
    ck_assert_int_eq(judge("SELECT '\xe9'")->kind, STATEMENT_REFUSED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, past_the_count_the_least_recently_used_goes);
    tcase_add_test(tests, past_the_bytes_the_least_recently_used_goes);
    tcase_add_test(tests, a_verdict_outlives_its_model);
    tcase_add_test(tests, literals_that_matter_are_read_each_time);
}
