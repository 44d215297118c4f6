#include "protocol/login/sasl.h"

#include "protocol/cursor.h"
#include "protocol/login/base64.h"
#include "protocol/login/greeting.h"
#include "protocol/values/scan.h"

#include <ctype.h>
#include <openssl/crypto.h>

#define PLAIN_MECHANISM "SCRAM-SHA-256"
#define BOUND_MECHANISM "SCRAM-SHA-256-PLUS"
#define BOUND_HEADER "p=tls-server-end-point,,"

static bool malformed(const char *cause, struct error *error)
{
    return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "malformed SCRAM message: %s", cause);
}

/* Takes the next attribute, and returns its value; a NULL slice if it has another name. */
static struct slice take_attribute(struct slice *rest, const char *name)
{
    if (!slice_starts(*rest, name))
        return (struct slice){};

    struct slice attribute = scan_until(rest, ",");
    scan_char(rest, ',');
    return slice_after(attribute, strlen(name));
}

static bool is_nonce(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isgraph((unsigned char)text.data[i]))
            return false;
    return text.size > 0;
}

void sasl_offer(const struct sasl *sasl, struct buffer *out)
{
    authentication_put(out, AUTHENTICATION_SASL,
                       sasl->binding_size ? SLICE(BOUND_MECHANISM "\0" PLAIN_MECHANISM "\0\0")
                                          : SLICE(PLAIN_MECHANISM "\0\0"));
}

/* Takes the GS2 header off the client's first message, and works out what it commits to. */
static bool take_header(struct sasl *sasl, bool bound, struct slice *first, struct error *error)
{
    unsigned char channel[sizeof BOUND_HEADER + SASL_MOST_BINDING_BYTES];
    bool could_bind = slice_starts(*first, "y,,");
    const char *header = could_bind ? "y,," : "n,,";

    /* The client saw no offer of binding, so somebody removed ours. */
    if (could_bind && sasl->binding_size)
        return error_set(error, SQLSTATE_BAD_AUTHORIZATION,
                         "SCRAM channel binding negotiation error");
    if (bound)
        header = BOUND_HEADER;
    if (!slice_starts(*first, header))
        return malformed("unsupported channel binding or authorization identity", error);

    size_t size = strlen(header);
    *first = slice_after(*first, size);
    memcpy(mempcpy(channel, header, size), sasl->binding, sasl->binding_size);
    base64_put(&sasl->channel, channel, size + (bound ? sasl->binding_size : 0));
    return true;
}

/* Finds the client's first message in a SASLInitialResponse, less its header. */
static bool read_first(struct sasl *sasl, struct slice body, struct slice *first,
                       struct error *error)
{
    struct cursor cursor = cursor_on(body);
    struct slice mechanism = cursor_string(&cursor);
    bool bound = sasl->binding_size && slice_is(mechanism, BOUND_MECHANISM);

    *first = cursor_value(&cursor);
    if (!cursor_finished(&cursor))
        return malformed("invalid length", error);
    if (!bound && !slice_is(mechanism, PLAIN_MECHANISM))
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "client selected an invalid SASL authentication mechanism");
    return take_header(sasl, bound, first, error);
}

bool sasl_challenge(struct sasl *sasl, struct slice body, struct slice nonce, struct buffer *out,
                    struct error *error)
{
    struct buffer *transcript = &sasl->transcript;
    struct slice first = {};

    if (!read_first(sasl, body, &first, error))
        return false;
    /* Drivers put anything in "n": the user is the one in the startup packet. */
    struct slice rest = first;
    struct slice user = take_attribute(&rest, "n=");
    struct slice client_nonce = take_attribute(&rest, "r=");
    if (!user.data || !is_nonce(client_nonce))
        return malformed("expected a user name and a nonce", error);
    buffer_put(&sasl->nonce, client_nonce);
    buffer_put(&sasl->nonce, nonce);

    buffer_put(transcript, first);
    buffer_put(transcript, SLICE(",r="));
    buffer_put(transcript, buffer_slice(&sasl->nonce));
    buffer_put(transcript, SLICE(",s="));
    base64_put(transcript, sasl->secret.salt, sasl->secret.salt_size);
    buffer_printf(transcript, ",i=%d", sasl->secret.iterations);
    if (transcript->failed || sasl->channel.failed || sasl->nonce.failed)
        return error_no_memory(error);
    authentication_put(out, AUTHENTICATION_SASL_CONTINUE,
                       slice_after(buffer_slice(transcript), first.size + 1));
    return true;
}

/* Checks the client's last message, and adds all but its proof to the transcript. */
static bool read_final(struct sasl *sasl, struct slice body, unsigned char proof[SCRAM_KEY_BYTES],
                       struct error *error)
{
    struct slice rest = body;
    struct slice channel = take_attribute(&rest, "c=");
    struct slice nonce = take_attribute(&rest, "r=");

    if (!slice_equal(nonce, buffer_slice(&sasl->nonce)))
        return malformed("nonce does not match", error);
    if (!slice_equal(channel, buffer_slice(&sasl->channel)))
        return error_set(error, SQLSTATE_BAD_AUTHORIZATION, "SCRAM channel binding check failed");

    /* Extensions may come before the proof. */
    const char *last_comma = memrchr(body.data, ',', body.size);
    struct slice signed_part = {body.data, (size_t)(last_comma - body.data)};
    rest = slice_after(body, signed_part.size + 1);
    if (base64_read(take_attribute(&rest, "p="), proof, SCRAM_KEY_BYTES) != SCRAM_KEY_BYTES)
        return malformed("expected a proof", error);
    buffer_put_u8(&sasl->transcript, ',');
    buffer_put(&sasl->transcript, signed_part);
    return !sasl->transcript.failed || error_no_memory(error);
}

static bool check_proof(const struct sasl *sasl, const unsigned char *proof, struct error *error)
{
    unsigned char key[SCRAM_KEY_BYTES];

    if (!scram_sign(sasl->secret.stored_key, buffer_slice(&sasl->transcript), key))
        return error_no_memory(error);
    for (size_t i = 0; i < sizeof key; i++)
        key[i] ^= proof[i];
    bool fits = scram_secret_fits(&sasl->secret, key, error);
    OPENSSL_cleanse(key, sizeof key);
    return fits;
}

static bool put_signature(const struct sasl *sasl, struct buffer *out, struct error *error)
{
    unsigned char signature[SCRAM_KEY_BYTES];

    if (!scram_sign(sasl->secret.server_key, buffer_slice(&sasl->transcript), signature))
        return error_no_memory(error);
    size_t mark = message_begin(out, BACKEND_AUTHENTICATION);
    buffer_put_u32(out, AUTHENTICATION_SASL_FINAL);
    buffer_put(out, SLICE("v="));
    base64_put(out, signature, sizeof signature);
    message_end(out, mark);
    return true;
}

bool sasl_verify(struct sasl *sasl, struct slice body, struct buffer *out, struct error *error)
{
    unsigned char proof[SCRAM_KEY_BYTES] = {};

    return read_final(sasl, body, proof, error) && check_proof(sasl, proof, error) &&
           put_signature(sasl, out, error);
}

void sasl_clear(struct sasl *sasl)
{
    buffer_clear(&sasl->transcript);
    buffer_clear(&sasl->channel);
    buffer_clear(&sasl->nonce);
    OPENSSL_cleanse(sasl, sizeof *sasl);
}
