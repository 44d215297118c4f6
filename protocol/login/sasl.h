/* The server's side of one SCRAM-SHA-256 login, with tls-server-end-point binding under TLS. */
#pragma once

#include "protocol/login/scram.h"

enum {
    SASL_MOST_BINDING_BYTES = 64
};

struct sasl {
    /* Set these on a zeroed struct. */
    struct scram_secret secret;
    unsigned char binding[SASL_MOST_BINDING_BYTES]; /* the hash of the server's certificate */
    size_t binding_size;                            /* 0 if there is nothing to bind to */

    struct buffer transcript; /* what both sides sign */
    struct buffer channel;    /* the "c" and "r" attributes that the client must come back with */
    struct buffer nonce;
};

/* Writes AuthenticationSASL. */
void sasl_offer(const struct sasl *sasl, struct buffer *out);

/* Answers the body of a SASLInitialResponse. `nonce` is fresh, printable and has no comma. */
[[nodiscard]] bool sasl_challenge(struct sasl *sasl, struct slice body, struct slice nonce,
                                  struct buffer *out, struct error *error);

/* Answers the body of a SASLResponse. A wrong proof, and nothing else, is SQLSTATE_BAD_PASSWORD. */
[[nodiscard]] bool sasl_verify(struct sasl *sasl, struct slice body, struct buffer *out,
                               struct error *error);

void sasl_clear(struct sasl *sasl);
