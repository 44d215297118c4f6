#include "policy/match/match.h"
#include "tests/unit/runner.h"

#include <inttypes.h>

static struct conditions conditions;
static struct error error;

static void clear_conditions()
{
    conditions_clear(&conditions);
}

static void assert_meaning(const struct conditions *list, const char *expected)
{
    static const char *const prefixes[] = {"", "ctx:", "arg:"};
    struct buffer out = {};

    for (size_t i = 0; i < list->count; i++) {
        const struct condition *item = &list->items[i];
        buffer_printf(&out, "%s%s %s", i ? "; " : "", item->column,
                      operation_name(item->operation));
        for (size_t k = 0; k < item->term_count; k++)
            if (item->terms[k].kind == TERM_NOW)
                buffer_printf(&out, " <now%+" PRId64 ">", item->terms[k].offset / 1000000);
            else
                buffer_printf(&out, " <%s%s>", prefixes[item->terms[k].kind], item->terms[k].text);
    }
    buffer_put_u8(&out, 0);
    ck_assert_str_eq(out.data, expected);
    buffer_clear(&out);
}

static const char *const spellings[][2] = {
    {"a=ctx.id,b>=arg.n,c>=now-30d", "a eq <ctx:id>; b gte <arg:n>; c gte <now-2592000>"},
    {"a!=1,a<>2,a==3,a<4,a<=5,a>6", "a ne <1>; a ne <2>; a eq <3>; a lt <4>; a lte <5>; a gt <6>"},
    {"a:contains:x,b:in:x|'|'|ctx.y,c:is_set,d:is_empty",
     "a contains <x>; b in <x> <|> <ctx:y>; c is_set; d is_empty"},
    {" amount <= -200.5 , s = in transit\r\n\r\nt :IS_SET: ",
     "amount lte <-200.5>; s eq <in transit>; t is_set"},
    {"a IN [x, 'y]'], b in (1,2), c Is Empty, d:GTE:1, e contains x y",
     "a in <x> <y]>; b in <1> <2>; c is_empty; d gte <1>; e contains <x y>"},
    {"a='ctx.x',b='it''s, ok',c='',d=\"USD\",e=O'Brien,f='now'",
     "a eq <ctx.x>; b eq <it's, ok>; c eq <>; d eq <USD>; e eq <O'Brien>; f eq <now>"},
    {"\"Order No\"=1,a.b.0=é", "Order No eq <1>; a.b.0 eq <é>"},
    {"a<now,b<NOW() + 2h,c=nowhere,d=now-playing,e>now-1w",
     "a lt <now+0>; b lt <now+7200>; c eq <nowhere>; d eq <now-playing>; e gt <now-604800>"},
    {"a>=2026-03-01T10:00:00+02:00", "a gte <2026-03-01T10:00:00+02:00>"},
    {"[{\"column\":\"a\",\"value\":19.90},{\"column\":\"b\",\"op\":\"GTE\",\"arg\":\"n\"}]",
     "a eq <19.90>; b gte <arg:n>"},
    {"\xef\xbb\xbf# mine\r\n- column: a\r\n  op: in\r\n  value: [x, 007]\r\n- b=1\r\n",
     "a in <x> <007>; b eq <1>"},
    {"[{column: a, op: '>', now: -90m}, {column: b, op: lt, now: 0}, {column: c, op: is_set}]",
     "a gt <now-5400>; b lt <now+0>; c is_set"},
    {"{column: a, value: 'ctx.x'}", "a eq <ctx.x>"},
    {"a='{x}',b=@bob,c=value,d=US$5,e=x (y)",
     "a eq <{x}>; b eq <@bob>; c eq <value>; d eq <US$5>; e eq <x (y)>"},
    {"[]", ""},
    {"base64url:YT0_Pz8", "a eq <?\?\?>"},
    {"base64url:YT0xMg==", "a eq <12>"},
    {"base64url:W2E9MV0", "a eq <1>"},
};

START_TEST(every_spelling_is_understood)
{
    ck_assert_msg(conditions_parse(&conditions, slice_of(spellings[_i][0]), &error), "%s",
                  error.message);
    assert_meaning(&conditions, spellings[_i][1]);
}

static const char *const mistakes[][2] = {
    {" ", "empty"},
    {"a=1,", "empty"},
    {"=1", "no column"},
    {"a", "operator"},
    {"a:in:x,y", "operator"},
    {"a not in x", "operator"},
    {"a=>1", "operator"},
    {"a:contains x", "colon"},
    {"a=", "no value"},
    {"a:in:x|", "no value"},
    {"a!=null", "null"},
    {"a='x", "unclosed quote"},
    {"a='x'y", "stray"},
    {"a:is_set:false", "stray"},
    {"a in [x, y", "unclosed list"},
    {"a!=x or y", "quoted"},
    {"a!=x|y", "quoted"},
    {"a!=[x]", "quoted"},
    {"a!=1 b=2", "quoted"},
    {"a!=x # why", "quoted"},
    {"a!={ctx.c}", "binding"},
    {"a!=%(ctx.c)s", "binding"},
    {"a!=(c1)", "binding"},
    {"a!=${c}", "binding"},
    {"a!=$c", "binding"},
    {"a!=:c", "binding"},
    {"a!={{c}}", "binding"},
    {"a!=x-{c}", "binding"},
    {"a!=ctx['c']", "binding"},
    {"{column: a, op: ne, value: ctx.c}", "binding"},
    {"a<=$200", "never be met"},
    {"a>'1,000'", "never be met"},
    {"a>=03/01/2026", "never be met"},
    {"a<1e1000000000000000", "never be met"},
    {"[{column: a, op: lt, value: ''}]", "never be met"},
    {"a=ctx.", "reference"},
    {"a<=ctx.limit * 2", "reference"},
    {"a>now-30", "offset"},
    {"a>now-1M", "offset"},
    {"a>now-1.5h", "offset"},
    {"a>now-999999999999w", "offset"},
    {"a=\xff", "UTF-8"},
    {"[b=1, {value: 1}]", "no \"column\""},
    {"[{column: a}]", "nothing to compare"},
    {"[{column: a, value: null}]", "no value"},
    {"[{column: a, value: [1]}]", "single value"},
    {"[{column: a, value: 1, ctx: x}]", "more than one"},
    {"[{column: a, valeu: 1}]", "key \"valeu\""},
    {"[{column: a, op: like, value: 1}]", "operator \"like\""},
    {"[{column: a, op: is_set, value: false}]", "does not take"},
    {"[{column: a, op: in, value: 'x,y'}]", "list"},
    {"[{column: a, op: in, value: []}]", "list"},
    {"[[a=1]]", "map"},
    {"# nothing", "map"},
    {"base64url:YT0x!", "base64url"},
    {"base64url:YQ==PTE=", "base64url"},
    {"base64url:YT0AMQ", "UTF-8"},
};

START_TEST(a_mistake_is_named_and_adds_nothing)
{
    ck_assert(conditions_parse(&conditions, SLICE("kept=1"), &error));
    ck_assert(!conditions_parse(&conditions, slice_of(mistakes[_i][0]), &error));
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s", error.message);
    assert_meaning(&conditions, "kept eq <1>");
}

START_TEST(the_culprit_is_the_line_at_fault)
{
    unsigned line = 0;
    const struct node *culprit = nullptr;
    struct node *root =
        document_parse(SLICE("- a=1\n- column: b\n  op: gt\n  now: soon\n"), &line, &error);

    ck_assert(!conditions_load(&conditions, root, &culprit, &error));
    ck_assert_uint_eq(culprit->line, 4);
    document_free(root);
}

START_TEST(a_missing_reference_is_an_error)
{
    struct pairs values = {};

    ck_assert(pairs_set(&values, SLICE("x"), SLICE("1")));
    ck_assert(conditions_parse(&conditions, SLICE("a=ctx.x,b:in:1|arg.x"), &error));
    ck_assert_ptr_null(match_new(&conditions, EXPECT_ROW, &values, nullptr, &error));
    ck_assert_str_eq(error.message,
                     "condition on \"b\" needs the argument \"x\", which is missing");
    pairs_clear(&values);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, clear_conditions);
    tcase_add_loop_test(tests, every_spelling_is_understood, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_mistake_is_named_and_adds_nothing, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, the_culprit_is_the_line_at_fault);
    tcase_add_test(tests, a_missing_reference_is_an_error);
}
