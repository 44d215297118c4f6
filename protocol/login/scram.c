#include "protocol/login/scram.h"

#include "protocol/login/base64.h"
#include "protocol/values/scan.h"

#include <idn-free.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <stringprep.h>

#define VERIFIER_PREFIX "SCRAM-SHA-256$"

enum {
    INT32_DIGITS = 10
};

static bool sign(const EVP_MD *digest, const unsigned char key[SCRAM_KEY_BYTES], struct slice text,
                 unsigned char *signature)
{
    return HMAC(digest, key, SCRAM_KEY_BYTES, (const unsigned char *)text.data, text.size,
                signature, nullptr) != nullptr;
}

bool scram_sign(const unsigned char key[SCRAM_KEY_BYTES], struct slice text,
                unsigned char signature[SCRAM_KEY_BYTES])
{
    return sign(EVP_sha256(), key, text, signature);
}

static char *wiped(char *text)
{
    if (text)
        OPENSSL_cleanse(text, strlen(text));
    return text;
}

/* NULL where PostgreSQL and its clients use the password as it is. */
static char *saslprep(struct slice password)
{
    char *raw =
        slice_is_ascii(password) || !slice_is_utf8(password) ? nullptr : slice_copy(password);
    char *prepared = nullptr;

    if (raw && stringprep_profile(raw, &prepared, "SASLprep", STRINGPREP_NO_UNASSIGNED) != 0)
        prepared = nullptr;
    free(wiped(raw));
    return prepared;
}

/* Derives the client's key and the server's, with the secret's salt and cost. */
static bool derive(const struct scram_secret *secret, struct slice password,
                   unsigned char *client_key, unsigned char *server_key)
{
    unsigned char salted[SCRAM_KEY_BYTES];
    char *prepared = saslprep(password);

    if (prepared && *prepared)
        password = slice_of(prepared);
    bool good =
        PKCS5_PBKDF2_HMAC(password.data, (int)password.size, secret->salt, (int)secret->salt_size,
                          secret->iterations, EVP_sha256(), sizeof salted, salted) &&
        scram_sign(salted, SLICE("Client Key"), client_key) &&
        scram_sign(salted, SLICE("Server Key"), server_key);
    OPENSSL_cleanse(salted, sizeof salted);
    idn_free(wiped(prepared));
    return good;
}

static bool from_password(struct scram_secret *secret, struct slice password, struct error *error)
{
    unsigned char client_key[SCRAM_KEY_BYTES];

    if (!password.size)
        return error_set(error, SQLSTATE_BAD_PARAMETER, "password is empty");
    bool good = derive(secret, password, client_key, secret->server_key) &&
                SHA256(client_key, sizeof client_key, secret->stored_key);
    OPENSSL_cleanse(client_key, sizeof client_key);
    return good || error_set(error, SQLSTATE_INTERNAL, "could not derive a SCRAM secret");
}

/* Up to a separator, which is skipped. */
static struct slice take_field(struct slice *rest, const char *separator)
{
    struct slice field = scan_until(rest, separator);

    *rest = slice_after(*rest, 1);
    return field;
}

/* 0 unless the text is a positive int. */
static int read_iterations(struct slice text)
{
    int64_t count = 0;

    return scan_number(&text, 1, INT32_DIGITS, &count) && !text.size && count <= INT32_MAX
               ? (int)count
               : 0;
}

static bool read_key(struct slice text, unsigned char key[SCRAM_KEY_BYTES])
{
    return base64_read(text, key, SCRAM_KEY_BYTES) == SCRAM_KEY_BYTES;
}

static bool from_verifier(struct scram_secret *secret, struct slice text, struct error *error)
{
    struct slice rest = slice_after(text, strlen(VERIFIER_PREFIX));

    secret->iterations = read_iterations(take_field(&rest, ":"));
    secret->salt_size = base64_read(take_field(&rest, "$"), secret->salt, sizeof secret->salt);
    if (secret->iterations && secret->salt_size &&
        read_key(take_field(&rest, ":"), secret->stored_key) && read_key(rest, secret->server_key))
        return true;
    error_set(error, SQLSTATE_BAD_PARAMETER, "malformed SCRAM-SHA-256 verifier");
    return error_hint(error, "Copy the whole line that \"groundwire passwd\" prints.");
}

bool scram_is_verifier(struct slice text)
{
    return slice_starts(text, VERIFIER_PREFIX);
}

struct scram_secret *scram_secret_of_user(struct slice text, struct slice user,
                                          const unsigned char key[SCRAM_KEY_BYTES],
                                          struct error *error)
{
    struct scram_secret *secret = malloc(sizeof *secret);

    if (!secret || !scram_secret_mock(secret, user, key))
        error_no_memory(error);
    else if ((scram_is_verifier(text) ? from_verifier : from_password)(secret, text, error))
        return secret;
    scram_secret_free(secret);
    return nullptr;
}

struct scram_secret *scram_secret_new(struct slice text, struct error *error)
{
    unsigned char key[SCRAM_KEY_BYTES];

    if (RAND_bytes(key, sizeof key) == 1)
        return scram_secret_of_user(text, SLICE(""), key, error);
    error_set(error, SQLSTATE_INTERNAL, "could not generate a salt");
    return nullptr;
}

void scram_secret_free(struct scram_secret *secret)
{
    if (secret)
        OPENSSL_cleanse(secret, sizeof *secret);
    free(secret);
}

void scram_secret_print(const struct scram_secret *secret, struct buffer *out)
{
    buffer_printf(out, VERIFIER_PREFIX "%d:", secret->iterations);
    base64_put(out, secret->salt, secret->salt_size);
    buffer_put_u8(out, '$');
    base64_put(out, secret->stored_key, SCRAM_KEY_BYTES);
    buffer_put_u8(out, ':');
    base64_put(out, secret->server_key, SCRAM_KEY_BYTES);
}

bool scram_secret_fits(const struct scram_secret *secret,
                       const unsigned char client_key[SCRAM_KEY_BYTES], struct error *error)
{
    unsigned char stored_key[SCRAM_KEY_BYTES];

    if (!SHA256(client_key, SCRAM_KEY_BYTES, stored_key))
        return error_no_memory(error);
    return CRYPTO_memcmp(stored_key, secret->stored_key, SCRAM_KEY_BYTES) == 0 ||
           error_set(error, SQLSTATE_BAD_PASSWORD, "password authentication failed");
}

bool scram_secret_accepts(const struct scram_secret *secret, struct slice password)
{
    unsigned char keys[2][SCRAM_KEY_BYTES];
    struct error unused;
    bool accepted = password.size && derive(secret, password, keys[0], keys[1]) &&
                    scram_secret_fits(secret, keys[0], &unused);

    OPENSSL_cleanse(keys, sizeof keys);
    return accepted;
}

bool scram_secret_mock(struct scram_secret *mock, struct slice user,
                       const unsigned char key[SCRAM_KEY_BYTES])
{
    static_assert(sizeof mock->salt == SHA512_DIGEST_LENGTH, "one digest fills the salt");

    /* No known key hashes to a stored key of zeros. */
    *mock = (struct scram_secret){.iterations = SCRAM_ITERATIONS, .salt_size = SCRAM_SALT_BYTES};
    return sign(EVP_sha512(), key, user, mock->salt);
}
