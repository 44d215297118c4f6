#include "proxy/login/method.h"
#include "proxy/server/address.h"
#include "tests/unit/runner.h"

#include <openssl/ssl.h>

static struct error error;

static const struct {
    const char *text;
    const char *host; /* NULL if it is malformed */
    int port;
} addresses[] = {
    {"127.0.0.1:6433", "127.0.0.1", 6433},
    {"localhost", "localhost", -1},
    {"*:0", "*", 0},
    {"[::1]:65535", "::1", 65535},
    {"[::1]", "::1", -1},
    {"::1", "::1", -1},
    {"/run/groundwire", "/run/groundwire", -1},
    {"/run/a:b", "/run/a:b", -1},
    {"/run/a:b:5432", "/run/a:b", 5432},
    {""},
    {"6433"},
    {":6433"},
    {"[]:1"},
    {"localhost:"},
    {"localhost:-1"},
    {"localhost:65536"},
    {"localhost:postgres"},
    {"localhost:99999999999999999999"},
};

START_TEST(addresses_are_parsed)
{
    struct address address = {};

    ck_assert_int_eq(address_parse(addresses[_i].text, &address, &error),
                     addresses[_i].host != nullptr);
    ck_assert_str_eq(address.host, addresses[_i].host ? addresses[_i].host : "");
    ck_assert_int_eq(address.port, addresses[_i].port);
}

static const struct {
    const char *text;
    bool local;
} exposures[] = {
    {"127.0.0.1", true}, {"127.9.9.9:1", true}, {"[::1]:1", true}, {"/run", true},
    {"*", false},        {"0.0.0.0", false},    {"::", false},     {"192.0.2.1", false},
};

START_TEST(only_local_addresses_go_without_tls)
{
    ck_assert(address_check(exposures[_i].text, true, &error));
    ck_assert_int_eq(address_check(exposures[_i].text, false, &error), exposures[_i].local);
}

static const struct {
    enum auth_method method;
    bool permitted[4]; /* remote plaintext, remote TLS, local plaintext, local TLS */
} routes[] = {
    {AUTH_SCRAM, {false, true, true, true}},
    {AUTH_PASSWORD, {false, true, false, true}},
    {AUTH_TRUST, {false, false, true, true}},
    {AUTH_CERT, {false, false, false, false}}, /* no certificate was shown */
};

START_TEST(each_method_keeps_to_its_routes)
{
    const struct user user = {.name = (char[]){"ann"}, .auth = (int)routes[_i].method};
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *tls = SSL_new(context);

    for (int i = 0; i < 4; i++) {
        const struct route route = {.local = i >= 2, .tls = i % 2 ? tls : nullptr};
        ck_assert_int_eq(method_permitted(&user, route, &error), routes[_i].permitted[i]);
        ck_assert_int_eq(method_permitted(nullptr, route, &error), routes[0].permitted[i]);
    }
    SSL_free(tls);
    SSL_CTX_free(context);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, addresses_are_parsed, 0, COUNT_OF(addresses));
    tcase_add_loop_test(tests, only_local_addresses_go_without_tls, 0, COUNT_OF(exposures));
    tcase_add_loop_test(tests, each_method_keeps_to_its_routes, 0, COUNT_OF(routes));
}
