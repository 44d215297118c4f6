#include "policy/document/text.h"
#include "proxy/config/fields.h"
#include "proxy/config/ini.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

static struct sample {
    char *text;
    char *secret;
    char *path;
    char *file;
    bool flag;
    int count;
    int wait;
    int colour;
    struct strings list;
    struct pairs map;
    char *json;
} sample;

#define AT(member) offsetof(struct sample, member)

static const char *const colours[] = {"red", "green", nullptr};
static const struct field fields[] = {
    {"text", FIELD_TEXT, AT(text)},
    {"secret", FIELD_SECRET, AT(secret)},
    {"path", FIELD_PATH, AT(path)},
    {"file", FIELD_FILE, AT(file)},
    {"flag", FIELD_BOOLEAN, AT(flag), "true"},
    {"count", FIELD_INTEGER, AT(count), "7", .least = 1, .most = 65535},
    {"wait", FIELD_SECONDS, AT(wait), "5", .least = 1, .most = 300000},
    {"colour", FIELD_CHOICE, AT(colour), "green", .choices = colours},
    {"list", FIELD_LIST, AT(list)},
    {"map", FIELD_SECRET_MAP, AT(map)},
    {"json", FIELD_JSON, AT(json)},
    {},
};
static const struct form form = {{fields}};
static struct faults faults;

static void start()
{
    sample = (struct sample){};
    faults.file = "/etc/gw/file";
    setenv("SAMPLE", "a\"b ${env:SAMPLE}", 1);
    unsetenv("UNSET");
}

static void finish()
{
    form_clear(&form, &sample);
    faults_clear(&faults);
}

/* Text that starts with a heading is INI. Returns the faults. */
static const char *load(const char *text)
{
    if (*text_skip_mark(slice_of(text)).data == '[') {
        struct node root = {};
        ini_read(&root, slice_of(text), &faults);
        form_load(&form, &sample, &root.children[0], &faults);
        ini_clear(&root);
    } else {
        struct error error;
        unsigned line = 0;
        struct node *root = document_parse(slice_of(text), &line, &error);
        ck_assert_msg(root, "%s", error.message);
        form_load(&form, &sample, root, &faults);
        document_free(root);
    }
    buffer_put_u8(&faults.text, '\0');
    return buffer_slice(&faults.text).data;
}

START_TEST(applies_defaults)
{
    ck_assert_str_eq(load("count:\ntext: ''"), "");
    ck_assert(sample.flag && !sample.text && !sample.secret && !sample.list.count);
    ck_assert_int_eq(sample.count, 7);
    ck_assert_int_eq(sample.wait, 5000);
    ck_assert_int_eq(sample.colour, 1);
}
END_TEST

static const char *const spellings[] = {
    "path: d/x\nflag: false\ncount: 65535\nwait: 0.25\ncolour: red\nlist: [a, b]\nmap: {K: v}",
    "PATH: d/x\nFlag: 'NO'\ncount: '65535'\nwait: .2500\ncolour: RED\nlist: a ,b,\nmap: {K: v}",
    "[s]\npath=d/x\nflag=off\ncount=65535\nwait=0.25\ncolour=red\nlist=a,b\nmap.K=v",
    ("\xef\xbb\xbf[ s ] ; c\r\n\r\n\tPath\t=\td/x # c\r\n  flag: False\r\n# c\r\ncount = "
     "\"65535\"\r\n"
     "wait = 0.25\t; c\rcolour = 'Red' ; c\r\nlist = a, b \r\nMAP.K = v\r\n"),
};

START_TEST(reads_every_spelling_alike)
{
    ck_assert_str_eq(load(spellings[_i]), "");
    ck_assert_str_eq(sample.path, "/etc/gw/d/x");
    ck_assert(!sample.flag);
    ck_assert_int_eq(sample.count, 65535);
    ck_assert_int_eq(sample.wait, 250);
    ck_assert_int_eq(sample.colour, 0);
    ck_assert_uint_eq(sample.list.count, 2);
    ck_assert_str_eq(sample.list.items[0], "a");
    ck_assert_str_eq(sample.list.items[1], "b");
    ck_assert_str_eq(pairs_get(&sample.map, SLICE("K")), "v");
}
END_TEST

static const struct {
    const char *text;
    const char *secret;
} secrets[] = {
    {"[s]\nsecret = a;b#c d=e:f", "a;b#c d=e:f"},
    {"[s]\nsecret = \" a ;b #c \" ; comment", " a ;b #c "},
    {"[s]\nsecret = 'it''s'", "it's"},
    {"[s]\nsecret = \"a\";b", "\"a\";b"},
    {"[s]\nsecret = '\"a'", "\"a"},
    {"[s]\nsecret = ${env:SAMPLE} ; comment", "a\"b ${env:SAMPLE}"},
    {"secret: a#b ; c$d", "a#b ; c$d"},
    {"secret: 'a #b' # comment", "a #b"},
    {"secret: &a b c\ntext: *a", "b c"},
    {"secret: &a 'b c'", "b c"},
    {"[s]\nsecret = '“a”\u00a0'", "“a”\u00a0"},
    {"secret: 0070", "0070"},
    {"secret: <${env:SAMPLE} # comment", "<a\"b ${env:SAMPLE}"},
};

START_TEST(keeps_secrets_whole)
{
    ck_assert_str_eq(load(secrets[_i].text), "");
    ck_assert_str_eq(sample.secret, secrets[_i].secret);
}
END_TEST

START_TEST(escapes_variables_in_json)
{
    ck_assert_str_eq(load("json: {id: '{id}', key: '${env:SAMPLE}', most: 1.50}"), "");
    ck_assert_str_eq(sample.json,
                     "{\"id\":\"{id}\",\"key\":\"a\\\"b ${env:SAMPLE}\",\"most\":1.50}");
}
END_TEST

static const struct {
    const char *text;
    const char *fault;
} refusals[] = {
    {"[s]\nsecret = hunter2 ;b", ":2: cannot tell the value of \"secret\" from a comment"},
    {"[s]\nsecret = #hunter2", ":2: cannot tell"},
    {"[s]\nmap.k = hunter2 #b", ":2: cannot tell"},
    {"secret: hunter2 #b", ":1: cannot tell"},
    {"secret: #hunter2", ":1: \"secret\" has no value"},
    {"secret: &hunter2", ":1: \"secret\" has no value"},
    {"secret: &hunter2 b", ":1: cannot tell the value of \"secret\" from an anchor"},
    {"[s]\nsecret = ‘hunter2’", ":2: curly quotes"},
    {"[s]\nsecret =\u00a0hunter2", ":2: the text holds a no-break space"},
    {"[s]\nsecret\u00a0hunter2=b", ":2: the text holds a no-break space"},
    {"[s]\u00a0", ":1: the text holds a no-break space"},
    {"secret: [hunter2]", ":1: \"secret\" must be a single value"},
    {"[s]\nsecret = \"hunter2", ":2: cannot tell the value of \"secret\" from a quote"},
    {"secret: Bearer ${hunter2}", ":1: \"secret\" looks like a variable"},
    {"secret: '${hunter2}'", ":1: a reference to a variable is written ${env:NAME}"},
    {"secret: hunter2${env:A B}", ":1: malformed reference"},
    {"secret: hunter2${env:UNSET}", ":1: environment variable \"UNSET\" is not set"},
    {"[s]\nsecret hunter2", ":2: expected \"key = value\""},
    {"[s]\nsecret hunter2=b", ":2: expected \"key = value\""},
    {"[s]\nsecret = Jos\xe9", ":2: invalid byte sequence"},
    {"[s] secret = hunter2", ":1: expected a heading"},
    {"[s]\ncount = 1\nCount = 1", ":3: \"Count\" is given twice, first on line 2"},
    {"[s]\nmap.k = 1\nmap.k = 1", ":3: \"k\" is given twice, first on line 2"},
    {"secert: hunter2", ":1: unknown key \"secert\"; did you mean \"secret\"?"},
    {"colour: gren", ":1: unknown colour \"gren\"; did you mean \"green\"?"},
    {"flag: maybe", ":1: \"flag\" must be true or false"},
    {"count: 0", ":1: \"count\" must be a whole number from 1 to 65535"},
    {"count: 65536", "whole number"},
    {"count: 18446744073709551617", "whole number"},
    {"count: 1.000", "whole number"},
    {"count: 1,000", "whole number"},
    {"count: -1", "whole number"},
    {"wait: 300.001", ":1: \"wait\" must be a number of seconds from 0.001 to 300"},
    {"wait: 1.0001", "number of seconds"},
    {"wait: 5ms", "number of seconds"},
    {"list: {a: b}", ":1: \"list\" must be a list"},
    {"list: [[a]]", ":1: \"list\" must be a single value"},
    {"map: hunter2", ":1: \"map\" must be a map"},
    {"file: none", ":1: could not read file \"/etc/gw/none\": No such file"},
    {"file: /", "Is a directory"},
};

START_TEST(reports_one_fault_and_no_secret)
{
    const char *report = load(refusals[_i].text);
    ck_assert_msg(faults.count == 1 && strstr(report, refusals[_i].fault), "%s", report);
    ck_assert_ptr_null(strstr(report, "hunter2"));
}
END_TEST

START_TEST(takes_a_long_line_whole_or_not_at_all)
{
    int size = INI_LINE_BYTES - (int)strlen("secret=");
    struct buffer text = {};
    buffer_printf(&text, "[s]\nsecret=%0*d\ncount=2%c", size + _i, 0, '\0');
    const char *report = load(text.data);
    ck_assert_str_eq(report, _i ? "/etc/gw/file:2: the line is longer than 65536 bytes\n" : "");
    ck_assert_uint_eq(slice_of(sample.secret).size, _i ? 0 : (size_t)size);
    ck_assert_int_eq(sample.count, 2);
    buffer_clear(&text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, applies_defaults);
    tcase_add_loop_test(tests, reads_every_spelling_alike, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, keeps_secrets_whole, 0, COUNT_OF(secrets));
    tcase_add_test(tests, escapes_variables_in_json);
    tcase_add_loop_test(tests, reports_one_fault_and_no_secret, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, takes_a_long_line_whole_or_not_at_all, 0, 2);
}
