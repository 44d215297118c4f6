/* What a server keeps of a password for SCRAM-SHA-256 (RFC 5802, RFC 7677). */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

enum {
    SCRAM_KEY_BYTES = 32,
    SCRAM_SALT_BYTES = 16, /* of a secret made here, as in PostgreSQL */
    SCRAM_ITERATIONS = 4096,
    SCRAM_MOST_SALT_BYTES = 64,
};

struct scram_secret {
    int iterations;
    size_t salt_size;
    unsigned char salt[SCRAM_MOST_SALT_BYTES];
    unsigned char stored_key[SCRAM_KEY_BYTES];
    unsigned char server_key[SCRAM_KEY_BYTES];
};

/* Whether the text claims to be a verifier: it starts with "SCRAM-SHA-256$". */
bool scram_is_verifier(struct slice text);

/*
 * From a verifier, or else from a password, with a random salt; that takes milliseconds. An empty
 * password and a malformed verifier are errors, whose messages hold none of the text.
 */
struct scram_secret *scram_secret_new(struct slice text, struct error *error);
/* Likewise, but a password gets the salt that scram_secret_mock() gives this user. */
struct scram_secret *scram_secret_of_user(struct slice text, struct slice user,
                                          const unsigned char key[SCRAM_KEY_BYTES],
                                          struct error *error);
/* Wipes it first. Harmless on NULL. */
void scram_secret_free(struct scram_secret *secret);

/* Appends the verifier, in PostgreSQL's format. */
void scram_secret_print(const struct scram_secret *secret, struct buffer *out);

/* Whether the secret was made from this password. It takes milliseconds. */
bool scram_secret_accepts(const struct scram_secret *secret, struct slice password);

/*
 * A secret that no password fits, for a user who does not exist. It is the same for the same name
 * and key. All of `salt` is filled, so `salt_size` may be raised.
 */
[[nodiscard]] bool scram_secret_mock(struct scram_secret *mock, struct slice user,
                                     const unsigned char key[SCRAM_KEY_BYTES]);

/* HMAC-SHA-256. Fails only without memory. */
[[nodiscard]] bool scram_sign(const unsigned char key[SCRAM_KEY_BYTES], struct slice text,
                              unsigned char signature[SCRAM_KEY_BYTES]);
/* Fails with 28P01 unless this is the client's key. It takes the same time either way. */
bool scram_secret_fits(const struct scram_secret *secret,
                       const unsigned char client_key[SCRAM_KEY_BYTES], struct error *error);
