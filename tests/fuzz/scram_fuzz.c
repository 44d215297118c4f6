/*
 * SCRAM. The input is a byte that says whether there is a certificate to bind to, and then the
 * client's two messages with a newline between them. What follows that byte is also read as a
 * verifier, as a password and as base64.
 */
#include "protocol/login/base64.h"
#include "protocol/login/sasl.h"
#include "protocol/message.h"
#include "tests/fuzz/fuzz.h"

/* The example of RFC 7677. No other exchange can be expected to have a right proof. */
#define VERIFIER                                                                                \
    "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:" \
    "wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
#define SERVER_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define FIRST "SCRAM-SHA-256\0\0\0\0\x20n,,n=user,r=rOprNGfwEbeRWgbNEkqO"
#define FINAL \
    "c=biws,r=rOprNGfwEbeRWgbNEkqO" SERVER_NONCE ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="

/* A step answers with one message, or fails with none. */
static bool answered(bool good, struct buffer *out, const struct error *error)
{
    struct slice rest = buffer_slice(out);
    struct message message;

    REQUIRE(good ? message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE
                 : *error->sqlstate != '\0');
    REQUIRE(rest.size == 0);
    buffer_clear(out);
    return good;
}

static bool logs_in(size_t binding_size, struct slice first, struct slice final)
{
    struct error error = {};
    struct buffer out = {};
    struct scram_secret *secret = scram_secret_new(SLICE(VERIFIER), &error);
    struct sasl sasl = {.secret = *secret, .binding_size = binding_size};
    char *copy = malloc(first.size ? first.size : 1);

    first.data = memcpy(copy, first.data, first.size);
    bool good = sasl_challenge(&sasl, first, SLICE(SERVER_NONCE), &out, &error);
    free(copy);
    good = answered(good, &out, &error) &&
           answered(sasl_verify(&sasl, final, &out, &error), &out, &error);
    sasl_clear(&sasl);
    scram_secret_free(secret);
    return good;
}

static void check_exchange(size_t binding_size, struct slice text)
{
    const char *newline = memchr(text.data, '\n', text.size);
    struct slice first = {text.data, newline ? (size_t)(newline - text.data) : text.size};
    struct slice final = slice_after(text, first.size + 1);

    REQUIRE(logs_in(binding_size, first, final) ==
            (slice_equal(first, SLICE(FIRST)) && slice_is(final, FINAL)));
}

static void check_verifier(struct slice text)
{
    struct error error;
    struct buffer printed = {};
    struct scram_secret *secret =
        scram_is_verifier(text) ? scram_secret_new(text, &error) : nullptr;

    if (!secret)
        return;
    scram_secret_print(secret, &printed);
    /* Only zeros in front of the count of iterations may be lost. */
    struct slice tail = slice_after(buffer_slice(&printed), strlen("SCRAM-SHA-256$"));
    REQUIRE(secret->iterations > 0 && slice_equal(tail, slice_after(text, text.size - tail.size)));
    buffer_clear(&printed);
    scram_secret_free(secret);
}

/* One iteration, so that the time goes to SASLprep. */
static void check_password(struct slice password)
{
    const unsigned char key[SCRAM_KEY_BYTES] = {1};
    struct scram_secret mock;

    REQUIRE(scram_secret_mock(&mock, password, key));
    mock.iterations = 1;
    REQUIRE(!scram_secret_accepts(&mock, password));
}

static void check_base64(struct slice text)
{
    unsigned char bytes[BASE64_MOST_BYTES];
    struct buffer out = {};
    size_t count = base64_read(text, bytes, sizeof bytes);

    base64_put(&out, bytes, count);
    REQUIRE(count == 0 || slice_equal(buffer_slice(&out), text));
    buffer_reset(&out);
    if (text.size <= sizeof bytes) {
        base64_put(&out, (const unsigned char *)text.data, text.size);
        count = base64_read(buffer_slice(&out), bytes, text.size);
        REQUIRE(slice_equal((struct slice){(const char *)bytes, count}, text));
    }
    buffer_clear(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = slice_after(fuzz_slice(data, size), 1);

    check_exchange(size ? data[0] % (SASL_MOST_BINDING_BYTES + 1U) : 0, text);
    check_verifier(text);
    check_password(text);
    check_base64(text);
    return 0;
}
