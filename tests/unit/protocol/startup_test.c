#include "protocol/login/greeting.h"
#include "protocol/login/startup.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

#define BYTES(literal) {literal, sizeof(literal) - 1}

static struct error error;

/* Decodes a copy with no slack after it. */
static enum decoded decode(struct slice bytes, struct greeting *greeting, size_t *left)
{
    char *copy = malloc(bytes.size ? bytes.size : 1);
    struct slice input = {memcpy(copy, bytes.data, bytes.size), bytes.size};
    enum decoded decoded = greeting_next(&input, greeting, &error);

    *left = input.size;
    free(copy);
    return decoded;
}

static const struct {
    struct slice bytes;
    enum greeting_kind kind;
} packets[] = {
    {BYTES("\0\0\0\x08\x04\xd2\x16\x2f"), GREETING_SSL_REQUEST},
    {BYTES("\0\0\0\x08\x04\xd2\x16\x30"), GREETING_GSS_REQUEST},
    {BYTES("\0\0\0\x10\x04\xd2\x16\x2e\0\0\0\1\0\0\0\2"), GREETING_CANCEL},
    {BYTES("\0\0\0\x12\0\3\0\0user\0ann\0\0"), GREETING_STARTUP},
    {BYTES("\0\0\0\x09\0\3\0\2\0"), GREETING_STARTUP},
};

START_TEST(a_packet_is_complete_only_with_its_last_byte)
{
    struct slice bytes = packets[_i].bytes;
    struct greeting greeting;
    size_t left = 0;

    for (size_t size = 0; size < bytes.size; size++) {
        ck_assert_int_eq(decode((struct slice){bytes.data, size}, &greeting, &left),
                         DECODED_NEED_MORE);
        ck_assert_uint_eq(left, size);
    }
    ck_assert_int_eq(decode(bytes, &greeting, &left), DECODED_COMPLETE);
    ck_assert_int_eq(greeting.kind, packets[_i].kind);
    ck_assert_uint_eq(left, 0);
    ck_assert_uint_eq(greeting.process, greeting.kind == GREETING_CANCEL ? 1 : 0);
    ck_assert_uint_eq(greeting.secret, greeting.kind == GREETING_CANCEL ? 2 : 0);
}

START_TEST(a_tls_record_is_left_in_the_input)
{
    struct greeting greeting;
    size_t left = 0;

    ck_assert_int_eq(decode(SLICE("\x16"), &greeting, &left), DECODED_COMPLETE);
    ck_assert_int_eq(greeting.kind, GREETING_TLS_HELLO);
    ck_assert_uint_eq(left, 1);
}

static const struct {
    struct slice bytes;
    const char *sqlstate;
} bad_packets[] = {
    {BYTES("\0\0\0\0"), "08P01"},
    {BYTES("\0\0\0\7"), "08P01"},
    {BYTES("\0\1\0\1"), "54000"},
    {BYTES("\xff\xff\xff\xff"), "54000"},
    {BYTES("\0\0\0\x08\0\3\0\0"), "08P01"},
    {BYTES("\0\0\0\x09\0\2\0\0\0"), "0A000"},
    {BYTES("\0\0\0\x09\0\4\0\0\0"), "0A000"},
    {BYTES("\0\0\0\x09\x04\xd2\x16\x2f\0"), "08P01"},
    {BYTES("\0\0\0\x0c\x04\xd2\x16\x2e\0\0\0\1"), "08P01"},
    {BYTES("\0\0\0\x11\0\3\0\0user\0ann\0"), "08P01"},
    {BYTES("\0\0\0\x0d\0\3\0\0user\0"), "08P01"},
    {BYTES("\0\0\0\x0d\0\3\0\0\0a\0b\0"), "08P01"},
};

START_TEST(a_malformed_packet_is_invalid)
{
    struct greeting greeting;
    size_t left = 0;

    ck_assert_int_eq(decode(bad_packets[_i].bytes, &greeting, &left), DECODED_INVALID);
    ck_assert_str_eq(error.sqlstate, bad_packets[_i].sqlstate);
}

static const struct {
    struct greeting greeting;
    struct slice reply;
} negotiations[] = {
    {{.parameters = BYTES("user\0_pq_.a\0\0")}, BYTES("")},
    {{.minor_version = 2, .parameters = BYTES("\0")}, BYTES("v\0\0\0\x0c\0\3\0\0\0\0\0\0")},
    {{.parameters = BYTES("_pq_.a\0\0user\0u\0_pq_.B\0x\0\0")},
     BYTES("v\0\0\0\x1a\0\3\0\0\0\0\0\2_pq_.a\0_pq_.B\0")},
};

START_TEST(anything_beyond_3_0_is_negotiated_away)
{
    struct buffer out = {};

    greeting_negotiate(&negotiations[_i].greeting, &out);
    ck_assert(slice_equal(buffer_slice(&out), negotiations[_i].reply));
    buffer_clear(&out);
}

static void print_pairs(struct buffer *out, const struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        buffer_printf(out, "|%s=%s", pairs->items[i].name, pairs->items[i].value);
}

/* `parameters` has '|' for each NUL. The outcome is what was read, or a SQLSTATE. */
static void check_startup(const char *parameters, const char *outcome)
{
    char *wire = strdup(parameters);
    struct slice bytes = {wire, strlen(wire) + 1};
    struct startup startup = {};
    struct buffer out = {};

    for (char *bar = wire; (bar = strchr(bar, '|')); bar++)
        *bar = '\0';
    if (startup_read(&startup, bytes, &error)) {
        buffer_printf(&out, "%s@%s", startup.user, startup.database);
        print_pairs(&out, &startup.settings);
        print_pairs(&out, &startup.ground);
    } else {
        buffer_printf(&out, "%s", error.sqlstate);
    }
    ck_assert_str_eq(buffer_slice(&out).data, outcome);
    buffer_clear(&out);
    startup_clear(&startup);
    free(wire);
}

static const char *const startups[][2] = {
    {"user|u|", "u@u"},
    {"user|u|database||", "u@u"},
    {"USER|U|database|d|DateStyle|ISO|_pq_.x|1|replication|Off|", "U@d|datestyle=ISO"},
    {"user|u|options| -c a=1\t-cB=2\n--c-d=x-Y=z -c e= |", "u@u|a=1|b=2|c_d=x-Y=z|e="},
    {"user|u|options|-c a=x\\ y\\\\n\\\t'q'|", "u@u|a=x y\\n\t'q'"},
    {"user|u|options|-c a=1 -c A=2|", "u@u|a=2"},
    {"user|u|a|bare|options|-c a=1|", "u@u|a=bare"},
    {"user|u|options|--GROUND.Match=a=b -c Ground.CTX.customerId=é|ground.rule.Pay-Out|r|",
     "u@u|ground.match=a=b|ground.ctx.customerId=é|ground.rule.Pay-Out=r"},
    {"database|d|", "28000"},
    {"user||", "28000"},
    {"user|u|User|root|", "22023"},
    {"user|u|options|-c a=1|options|-c b=1|", "22023"},
    {"user|u|options|-c ground.match=a -c ground.match=b|", "22023"},
    {"user|u|options|-c ground.ctx.id=a|GROUND.ctx.ID|b|", "22023"},
    {"user|u|options|-c user=root|", "22023"},
    {"user|u|options|--Replication=true|", "22023"},
    {"user|u|replication|database|", "0A000"},
    {"user|u|replication|1|", "0A000"},
    {"user|u|options|-c a=Jos\\u00e9|", "42601"},
    {"user|u|options|-c a=b\\|", "42601"},
    {"user|u|options|-c a=in transit|", "42601"},
    {"user|u|options|-c|", "42601"},
    {"user|u|options|-c a|", "42601"},
    {"user|u|options|--=1|", "42601"},
    {"user|u|options|-P|", "42601"},
    {"user|\xff|", "22021"},
    {"user|u|\xff|1|", "22021"},
    {"user|u|ground.ctx.a|\xe9|", "22021"},
};

START_TEST(parameters_are_read_or_refused)
{
    check_startup(startups[_i][0], startups[_i][1]);
}

START_TEST(parameters_are_limited_in_number)
{
    struct buffer text = {};

    buffer_printf(&text, "user|u|options|");
    for (int count = 2; count < STARTUP_MOST_PARAMETERS; count++)
        buffer_printf(&text, "-ca=1 ");
    buffer_printf(&text, "|");
    check_startup(buffer_slice(&text).data, "u@u|a=1");
    buffer_printf(&text, "b|2|");
    check_startup(buffer_slice(&text).data, "54000");
    buffer_clear(&text);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_packet_is_complete_only_with_its_last_byte, 0, COUNT_OF(packets));
    tcase_add_test(tests, a_tls_record_is_left_in_the_input);
    tcase_add_loop_test(tests, a_malformed_packet_is_invalid, 0, COUNT_OF(bad_packets));
    tcase_add_loop_test(tests, anything_beyond_3_0_is_negotiated_away, 0, COUNT_OF(negotiations));
    tcase_add_loop_test(tests, parameters_are_read_or_refused, 0, COUNT_OF(startups));
    tcase_add_test(tests, parameters_are_limited_in_number);
}
