#include "protocol/login/preamble.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

#define BYTES(literal) {literal, sizeof(literal) - 1}
#define V2 "\r\n\r\n\0\r\nQUIT\n"
#define FROM_TO_V4 "\xc0\0\2\7\x7f\0\0\1\x30\x39\x19\x21"
#define TO_V6 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\x30\x39\x19\x21"
#define LONGEST_IP "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
#define LONGEST_TAIL " " LONGEST_IP " " LONGEST_IP " 65535 65535"

static struct error error;

/* Decodes a copy with no slack after it, and says how much was taken. */
static enum decoded decode(struct slice bytes, struct preamble *preamble, size_t *taken)
{
    char *copy = malloc(bytes.size ? bytes.size : 1);

    ck_assert_ptr_nonnull(copy);
    struct slice input = {memcpy(copy, bytes.data, bytes.size), bytes.size};
    enum decoded decoded = preamble_next(&input, preamble, &error);
    *taken = bytes.size - input.size;
    free(copy);
    return decoded;
}

static const struct {
    struct slice header;
    const char *client; /* "" for none */
} valid[] = {
    {BYTES("PROXY TCP4 192.0.2.7 127.0.0.1 0 65535\r\n"), "192.0.2.7"},
    {BYTES("PROXY TCP6 2001:DB8::7 ::1 12345 6433\r\n"), "2001:db8::7"},
    {BYTES("PROXY TCP6 ::ffff:192.0.2.7 ::1 12345 6433\r\n"), "192.0.2.7"},
    {BYTES("PROXY TCP6" LONGEST_TAIL "\r\n"), LONGEST_IP},
    {BYTES("PROXY UNKNOWN\r\n"), ""},
    {BYTES("PROXY UNKNOWN" LONGEST_TAIL "\r\n"), ""},
    {BYTES(V2 "\x21\x11\0\x0c" FROM_TO_V4), "192.0.2.7"},
    {BYTES(V2 "\x21\x11\0\x10" FROM_TO_V4 "\4\0\1x"), "192.0.2.7"},
    {BYTES(V2 "\x21\x21\0\x24\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\7" TO_V6), "2001:db8::7"},
    {BYTES(V2 "\x20\0\0\0"), ""},
    {BYTES(V2 "\x20\x11\0\x0c" FROM_TO_V4), ""},
    {BYTES(V2 "\x21\0\0\0"), ""},
};

START_TEST(a_header_names_the_client_and_leaves_what_follows)
{
    struct buffer input = {};
    struct preamble preamble;
    char client[IP_TEXT_BYTES] = "";
    size_t taken;

    buffer_put(&input, valid[_i].header);
    buffer_put(&input, SLICE("\r\nmore"));
    ck_assert_int_eq(decode(buffer_slice(&input), &preamble, &taken), DECODED_COMPLETE);
    ck_assert_uint_eq(taken, valid[_i].header.size);
    if (preamble.has_client)
        ip_print(&preamble.client, client);
    ck_assert_str_eq(client, valid[_i].client);
    buffer_clear(&input);
}

START_TEST(a_part_of_a_header_is_left_alone)
{
    struct preamble preamble;
    size_t taken;

    for (struct slice part = valid[_i].header; part.size-- > 0;) {
        ck_assert_int_eq(decode(part, &preamble, &taken), DECODED_NEED_MORE);
        ck_assert_uint_eq(taken, 0);
    }
}

static const struct slice invalid[] = {
    BYTES("\0"),
    BYTES("proxy "),
    BYTES("PROXY \r\n"),
    BYTES("PROXY UDP4 192.0.2.7 127.0.0.1 1 2\r\n"),
    BYTES("PROXY TCP4 ::1 ::1 1 2\r\n"),
    BYTES("PROXY TCP6 192.0.2.7 127.0.0.1 1 2\r\n"),
    BYTES("PROXY TCP4 localhost 127.0.0.1 1 2\r\n"),
    BYTES("PROXY TCP4 192.0.2.7\0x 127.0.0.1 1 2\r\n"),
    BYTES("PROXY TCP4  192.0.2.7 127.0.0.1 1 2\r\n"),
    BYTES("PROXY TCP4 192.0.2.7 127.0.0.1 1\r\n"),
    BYTES("PROXY TCP4 192.0.2.7 127.0.0.1 1 2 \r\n"),
    BYTES("PROXY TCP4 192.0.2.7 127.0.0.1 65536 2\r\n"),
    BYTES("PROXY TCP4 192.0.2.7 127.0.0.1 1 -2\r\n"),
    BYTES("PROXY UNKNOWN " LONGEST_TAIL "\r\n"),
    BYTES(V2 "\x11\x11\0\x0c" FROM_TO_V4),
    BYTES(V2 "\x22\x11\0\x0c" FROM_TO_V4),
    BYTES(V2 "\x21\x12\0\x0c" FROM_TO_V4),
    BYTES(V2 "\x21\x11\0\x0b" FROM_TO_V4),
    BYTES(V2 "\x21\x21\0\x0c" FROM_TO_V4),
};

START_TEST(anything_else_is_refused)
{
    struct preamble preamble;
    size_t taken;

    ck_assert_int_eq(decode(invalid[_i], &preamble, &taken), DECODED_INVALID);
    ck_assert_str_eq(error.sqlstate, SQLSTATE_PROTOCOL_VIOLATION);
}

static const struct {
    const char *text;
    const char *inside; /* NULL if it is malformed */
    const char *outside;
} networks[] = {
    {"10.0.0.1", "10.0.0.1", "10.0.0.0"},
    {"10.0.0.1/32", "::ffff:10.0.0.1", "::10.0.0.1"},
    {"10.0.16.0/20", "10.0.31.255", "10.0.32.0"},
    {"0.0.0.0/0", "255.255.255.255", "::1"},
    {"2001:db8::/33", "2001:db8:7fff::1", "2001:db8:8000::"},
    {"::1", "::1", "127.0.0.1"},
    {""},
    {"10.0.0"},
    {"localhost"},
    {"10.0.0.1/24"},
    {"0.0.0.0/"},
    {"10.0.0.0/33"},
    {"10.0.0.0/-8"},
    {"10.0.0.0/4294967304"},
    {"::/129"},
};

START_TEST(a_network_holds_its_own_addresses)
{
    struct network network;
    struct ip ip;
    bool parsed = network_parse(slice_of(networks[_i].text), &network);

    ck_assert_int_eq(parsed, networks[_i].inside != nullptr);
    if (!parsed)
        return;
    ck_assert(ip_parse(slice_of(networks[_i].inside), &ip) && network_contains(&network, &ip));
    ck_assert(ip_parse(slice_of(networks[_i].outside), &ip) && !network_contains(&network, &ip));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_header_names_the_client_and_leaves_what_follows, 0,
                        COUNT_OF(valid));
    tcase_add_loop_test(tests, a_part_of_a_header_is_left_alone, 0, COUNT_OF(valid));
    tcase_add_loop_test(tests, anything_else_is_refused, 0, COUNT_OF(invalid));
    tcase_add_loop_test(tests, a_network_holds_its_own_addresses, 0, COUNT_OF(networks));
}
