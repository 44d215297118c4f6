#include "policy/rules/query.h"
#include "tests/unit/runner.h"

static const struct {
    enum dialect dialect;
    const char *query;
    const char *rewritten; /* NULL if it is refused */
    const char *names;
} queries[] = {
    {DIALECT_POSTGRES, "%(a)s, %(ctx.b)s::int, %(a)s", "$1, $2::int, $1", "a ctx.b "},
    {DIALECT_POSTGRES, "x AND%(a)s1", "x AND $1 1", "a "},
    {DIALECT_POSTGRES, "a %% 2, a % 2, LIKE 'x%%', LIKE 'x%s'",
     "a % 2, a % 2, LIKE 'x%', LIKE 'x%s'"},
    {DIALECT_POSTGRES, "'%%(a)s' %%(a)", "'%(a)s' %(a)"},
    {DIALECT_POSTGRES, "-- it's %(a)s\n%(b)s", "-- it's %(a)s\n$1", "b "},
    {DIALECT_POSTGRES, "/* /* */ %(a)s */ %(b)s", "/* /* */ %(a)s */ $1", "b "},
    {DIALECT_POSTGRES, "E'\\'' %(a)s '\\' %(b)s", "E'\\'' $1 '\\' $2", "a b "},
    {DIALECT_POSTGRES, "date'\\' %(a)s", "date'\\' $1", "a "},
    {DIALECT_POSTGRES, "$x$ ' $$ $1 $x$ a$1 %(a)s", "$x$ ' $$ $1 $x$ a$1 $1", "a "},
    {DIALECT_POSTGRES, "a[1:n] ? 'k', b[%(i)s]", "a[1:n] ? 'k', b[$1]", "i "},
    {DIALECT_SQLITE, ":a, ':b', [:c], `:d`, x::text, :a", "$1, ':b', [:c], `:d`, x::text, $1",
     "a "},
    {DIALECT_SQLITE, "printf('%%', :a)", "printf('%%', $1)", "a "},
    {DIALECT_SQLITE, "printf('%%', %(a)s)", "printf('%', $1)", "a "},
    {DIALECT_SQLITE, "/* /* */ :a", "/* /* */ $1", "a "},
    {DIALECT_MYSQL, "# it's\n1--%(a)s -- %(b)s", "# it's\n1--$1 -- %(b)s", "a "},
    {DIALECT_POSTGRES, "-- it's\r%(a--b)s -- end", "-- it's\r$1 -- end", "a--b "},
    {DIALECT_POSTGRES, "E'a'\n'\\'' %(a)s", "E'a'\n'\\'' $1", "a "},
    {DIALECT_SQLITE, "E'\\'' || :a", "E'\\'' || $1", "a "},
    {DIALECT_POSTGRES, "'' %%%(a)s", "'' %$1", "a "},
    {DIALECT_POSTGRES, "'unfinished", "'unfinished"},
    {DIALECT_POSTGRES, "E'\\", "E'\\"},
    {DIALECT_POSTGRES, "/* *", "/* *"},

    {DIALECT_POSTGRES, "id = '%(value)s'"},
    {DIALECT_POSTGRES, "id LIKE '%%%(value)s%%'"},
    {DIALECT_POSTGRES, "id = $$%(value)s$$"},
    {DIALECT_POSTGRES, "id = '{value}'"},
    {DIALECT_SQLITE, "id = ':value'"},
    {DIALECT_POSTGRES, "id = $1 AND b = %(b)s"},
    {DIALECT_POSTGRES, "id = %s"},
    {DIALECT_POSTGRES, "id = %(value)"},
    {DIALECT_POSTGRES, "id = %(value)d"},
    {DIALECT_SQLITE, "id = ?"},
    {DIALECT_POSTGRES, "id = '${value}'"},
    {DIALECT_POSTGRES, "id = '{{ value }}'"},
    {DIALECT_POSTGRES, "id = '{ctx.c}'"},
    {DIALECT_MYSQL, "id = @value"},
    {DIALECT_MYSQL, "id = :value"},
};

START_TEST(bindings_become_parameters)
{
    struct buffer out = {};
    struct strings names = {};
    struct error error;
    bool ok = query_rewrite(slice_of(queries[_i].query), queries[_i].dialect, &out, &names, &error);

    ck_assert_int_eq(ok, queries[_i].rewritten != nullptr);
    if (ok) {
        buffer_put_u8(&out, 0);
        ck_assert_str_eq(out.data, queries[_i].rewritten);
        buffer_reset(&out);
        for (size_t i = 0; i < names.count; i++)
            buffer_printf(&out, "%s ", names.items[i]);
        ck_assert(slice_is(buffer_slice(&out), queries[_i].names));
    }
    buffer_clear(&out);
    strings_clear(&names);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bindings_become_parameters, 0, COUNT_OF(queries));
}
