/* The server's side of one SCRAM-SHA-256 login, with tls-server-end-point binding under TLS. */
#pragma once

#include "protocol/login/scram.h"

enum {
    EXCHANGE_MOST_BINDING_BYTES = 64
};

struct exchange {
    /* Set these on a zeroed exchange. */
    struct scram_secret secret;
    unsigned char binding[EXCHANGE_MOST_BINDING_BYTES]; /* the hash of the server's certificate */
    size_t binding_size;                                /* 0 if there is nothing to bind to */

    struct buffer transcript; /* what both sides sign */
    struct buffer channel;    /* the "c" and "r" attributes that the client must come back with */
    struct buffer nonce;
};

/* Writes AuthenticationSASL. */
void exchange_offer(const struct exchange *exchange, struct buffer *out);

/* Answers the body of a SASLInitialResponse. `nonce` is fresh, printable and has no comma. */
MUST_CHECK bool exchange_challenge(struct exchange *exchange, struct slice body, struct slice nonce,
                                   struct buffer *out, struct error *error);

/* Answers the body of a SASLResponse. A wrong proof, and nothing else, is SQLSTATE_BAD_PASSWORD. */
MUST_CHECK bool exchange_verify(struct exchange *exchange, struct slice body, struct buffer *out,
                                struct error *error);

void exchange_wipe(struct exchange *exchange);
