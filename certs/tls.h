/* The server's side of TLS. */
#pragma once

#include "protocol/error.h"

#include <openssl/types.h>

/*
 * From PEM files: a certificate with its chain, and its unencrypted key. With `ca`, which may be
 * NULL, clients are asked for a certificate, and one that they send must verify. The error names
 * the file at fault. Free the result with SSL_CTX_free().
 */
SSL_CTX *tls_server_new(const char *cert, const char *key, const char *ca, struct error *error);
