#include "protocol/login/sasl.h"
#include "protocol/message.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

/* The example of RFC 7677, whose password is "pencil". */
#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="
#define STORED_KEY "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY="
#define SERVER_KEY "wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
#define VERIFIER "SCRAM-SHA-256$4096:" SALT "$" STORED_KEY ":" SERVER_KEY
#define SERVER_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define NONCE "rOprNGfwEbeRWgbNEkqO" SERVER_NONCE
#define FIRST "n,,n=user,r=rOprNGfwEbeRWgbNEkqO"
#define PROOF "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
#define FINAL "c=biws,r=" NONCE ",p=" PROOF

#define PLAIN "SCRAM-SHA-256"
#define PLUS "SCRAM-SHA-256-PLUS"

static struct error error;
static struct sasl exchange;
static struct buffer out;

static void start()
{
    struct scram_secret *secret = scram_secret_new(SLICE(VERIFIER), &error);

    exchange.secret = *secret;
    scram_secret_free(secret);
}

static void finish()
{
    sasl_clear(&exchange);
    buffer_clear(&out);
}

/* Passes a copy with no slack after it. */
static bool send_body(struct slice body, bool first)
{
    char *copy = malloc(body.size ? body.size : 1);
    struct slice tight = {memcpy(copy, body.data, body.size), body.size};

    buffer_reset(&out);
    bool good = first ? sasl_challenge(&exchange, tight, SLICE(SERVER_NONCE), &out, &error)
                      : sasl_verify(&exchange, tight, &out, &error);
    free(copy);
    return good;
}

static bool send_first(const char *mechanism, struct slice first)
{
    struct buffer body = {};

    buffer_put_string(&body, slice_of(mechanism));
    buffer_put_u32(&body, (uint32_t)first.size);
    buffer_put(&body, first);
    bool good = send_body(buffer_slice(&body), true);
    buffer_clear(&body);
    return good;
}

static bool replied(const char *text)
{
    return slice_is(slice_after(buffer_slice(&out), MESSAGE_HEADER_BYTES + sizeof(uint32_t)), text);
}

START_TEST(the_rfc_example_logs_in)
{
    ck_assert(send_first(PLAIN, SLICE(FIRST)));
    ck_assert(replied("r=" NONCE ",s=" SALT ",i=4096"));
    ck_assert(send_body(SLICE(FINAL), false));
    ck_assert(replied("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
}

START_TEST(no_truncated_message_logs_in)
{
    for (size_t size = 0; size < strlen(FINAL); size++) {
        ck_assert(send_first(PLAIN, SLICE(FIRST)));
        ck_assert(!send_body((struct slice){FINAL, size}, false));
        finish();
        start();
    }
    for (size_t size = 0; size < strlen(FIRST); size++) {
        ck_assert(!send_first(PLAIN, (struct slice){FIRST, size}) ||
                  !send_body(SLICE(FINAL), false));
        finish();
        start();
    }
}

static const struct {
    size_t binding_size;
    const char *mechanism;
    const char *first;
    const char *final; /* NULL if the first is refused */
    const char *sqlstate;
} failures[] = {
    {0, "PLAIN", FIRST, nullptr, "08P01"},
    {0, PLUS, "p=tls-server-end-point,,n=,r=a", nullptr, "08P01"},
    {3, PLAIN, "p=tls-server-end-point,,n=,r=a", nullptr, "08P01"},
    {3, PLUS, "p=tls-unique,,n=,r=a", nullptr, "08P01"},
    {3, PLUS, FIRST, nullptr, "08P01"},
    {3, PLAIN, "y,,n=,r=a", nullptr, "28000"},
    {0, PLAIN, "n,a=root,n=,r=a", nullptr, "08P01"},
    {0, PLAIN, "n,,m=x,n=,r=a", nullptr, "08P01"},
    {0, PLAIN, "n,,n=,r=a\n", nullptr, "08P01"},
    {0, PLAIN, "y,,n=user,r=rOprNGfwEbeRWgbNEkqO", FINAL, "28000"},
    {3, PLUS, "p=tls-server-end-point,,n=,r=rOprNGfwEbeRWgbNEkqO",
     "c=cD10bHMtc2VydmVyLWVuZC1wb2ludCwsAAAB,r=" NONCE ",p=" PROOF, "28000"},
    {3, PLUS, "p=tls-server-end-point,,n=,r=rOprNGfwEbeRWgbNEkqO",
     "c=cD10bHMtc2VydmVyLWVuZC1wb2ludCwsAAAA,r=" NONCE ",p=" PROOF, "28P01"},
    {0, PLAIN, FIRST, "c=biws,r=" NONCE "x,p=" PROOF, "08P01"},
    {0, PLAIN, FIRST, FINAL ",x=1", "08P01"},
    {0, PLAIN, FIRST, "c=biws,r=" NONCE ",p=" SALT, "08P01"},
    {0, PLAIN, FIRST, "c=biws,r=" NONCE ",p=" STORED_KEY, "28P01"},
    {0, PLAIN, FIRST, "c=biws,r=" NONCE ",x=1,p=" PROOF, "28P01"},
};

START_TEST(a_faulty_exchange_fails)
{
    const char *final = failures[_i].final;

    exchange.binding_size = failures[_i].binding_size;
    ck_assert_int_eq(send_first(failures[_i].mechanism, slice_of(failures[_i].first)),
                     final != nullptr);
    ck_assert(!final || !send_body(slice_of(final), false));
    ck_assert_str_eq(error.sqlstate, failures[_i].sqlstate);
    ck_assert_uint_eq(buffer_size(&out), 0);
}

START_TEST(a_verifier_prints_as_it_was_read_and_knows_its_password)
{
    scram_secret_print(&exchange.secret, &out);
    ck_assert(slice_is(buffer_slice(&out), VERIFIER));
    ck_assert(scram_secret_accepts(&exchange.secret, SLICE("pencil")));
    ck_assert(!scram_secret_accepts(&exchange.secret, SLICE("Pencil")));
    ck_assert(!scram_secret_accepts(&exchange.secret, SLICE(VERIFIER)));
}

static const char *const bad_secrets[] = {
    "",
    "SCRAM-SHA-256$",
    "SCRAM-SHA-256$0:" SALT "$" STORED_KEY ":" SERVER_KEY,
    "SCRAM-SHA-256$-1:" SALT "$" STORED_KEY ":" SERVER_KEY,
    "SCRAM-SHA-256$4294967297:" SALT "$" STORED_KEY ":" SERVER_KEY,
    "SCRAM-SHA-256$4096:$" STORED_KEY ":" SERVER_KEY,
    "SCRAM-SHA-256$4096:====$" STORED_KEY ":" SERVER_KEY,
    "SCRAM-SHA-256$4096:" SALT "$" SALT ":" SERVER_KEY,
    "SCRAM-SHA-256$4096:" SALT "$" STORED_KEY,
    VERIFIER " ",
};

START_TEST(a_malformed_secret_is_refused)
{
    ck_assert_ptr_null(scram_secret_new(slice_of(bad_secrets[_i]), &error));
    ck_assert_str_eq(error.sqlstate, SQLSTATE_BAD_PARAMETER);
}

static const struct {
    const char *stored;
    const char *typed;
    bool same;
} passwords[] = {
    {"I\u00adX", "IX", true},
    {"\u2168", "IX", true},
    {"e\u0301", "\u00e9", true},
    {"a\u00a0b", "a b", true},
    /* What cannot be prepared is used as it is. */
    {"\xff\xfe", "\xff\xfe", true},
    {"\u2168\a", "IX\a", false},
    {"\u00ad", "\u00ad\u00ad", false},
};

START_TEST(passwords_are_prepared)
{
    struct scram_secret *secret = scram_secret_new(slice_of(passwords[_i].stored), &error);

    ck_assert_int_eq(scram_secret_accepts(secret, slice_of(passwords[_i].typed)),
                     passwords[_i].same);
    scram_secret_free(secret);
}

START_TEST(a_mock_is_stable_and_accepts_nothing)
{
    const unsigned char key[SCRAM_KEY_BYTES] = {1};
    struct scram_secret mocks[3];

    ck_assert(scram_secret_mock(&mocks[0], SLICE("ann"), key));
    ck_assert(scram_secret_mock(&mocks[1], SLICE("ann"), key));
    ck_assert(scram_secret_mock(&mocks[2], SLICE("bob"), key));
    ck_assert_mem_eq(mocks[0].salt, mocks[1].salt, SCRAM_MOST_SALT_BYTES);
    ck_assert_mem_ne(mocks[0].salt, mocks[2].salt, SCRAM_SALT_BYTES);
    ck_assert(!scram_secret_accepts(&mocks[0], SLICE("ann")));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, the_rfc_example_logs_in);
    tcase_add_test(tests, no_truncated_message_logs_in);
    tcase_add_loop_test(tests, a_faulty_exchange_fails, 0, COUNT_OF(failures));
    tcase_add_test(tests, a_verifier_prints_as_it_was_read_and_knows_its_password);
    tcase_add_loop_test(tests, a_malformed_secret_is_refused, 0, COUNT_OF(bad_secrets));
    tcase_add_loop_test(tests, passwords_are_prepared, 0, COUNT_OF(passwords));
    tcase_add_test(tests, a_mock_is_stable_and_accepts_nothing);
}
