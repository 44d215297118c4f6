/* The server's side of TLS. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

#include <openssl/types.h>

enum {
    TLS_MOST_BINDING_BYTES = 64,
    TLS_SECRET_BYTES = 32,
};

/*
 * From PEM files: a certificate with its chain, and its unencrypted key. With `ca`, which may be
 * NULL, clients are asked for a certificate, and one that they send must verify. The error names
 * the file at fault. Free the result with SSL_CTX_free().
 */
SSL_CTX *tls_server_new(const char *cert, const char *key, const char *ca, struct error *error);

/* A secret that only the private key's holders can work out, and that says nothing of the key. */
[[nodiscard]] bool tls_derive_secret(const SSL_CTX *context, const char *purpose,
                                     unsigned char secret[TLS_SECRET_BYTES]);

/*
 * A connection on a socket, ready for tls_handshake(); NULL without memory. `received` is what has
 * been read from the socket already, and is copied. Free the result with SSL_free().
 */
SSL *tls_accept(SSL_CTX *context, int fd, struct slice received);

enum tls_progress {
    TLS_ESTABLISHED,
    TLS_WANTS_READ,
    TLS_WANTS_WRITE,
    TLS_FAILED,
};

/* Takes the handshake as far as the socket allows. The error is filled if it fails. */
enum tls_progress tls_handshake(SSL *tls, struct error *error);

/* Whether ALPN has agreed on "postgresql". */
bool tls_speaks_postgresql(const SSL *tls);

/* The tls-server-end-point hash (RFC 5929), and its size; 0 if the certificate defines none. */
size_t tls_binding(const SSL *tls, unsigned char hash[TLS_MOST_BINDING_BYTES]);

/* Whether the client showed a verified certificate, whose only common name is this one. */
bool tls_client_is(const SSL *tls, struct slice name);

/* Why OpenSSL last failed on this thread, as static text. It forgets the failure. */
const char *tls_failure();
