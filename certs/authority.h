/* A local certificate authority, for deployments that have none. */
#pragma once

#include "protocol/error.h"
#include "protocol/pairs.h"

#define AUTHORITY_CA_CERT "ca.crt"
#define AUTHORITY_CA_KEY "ca.key"
#define AUTHORITY_SERVER_CERT "server.crt"
#define AUTHORITY_SERVER_KEY "server.key"

/*
 * Writes those four PEM files into an existing directory: a new CA, and a server certificate from
 * it for `names`, which are host names or IP addresses. Keys are P-256, and only their owner can
 * read them. It never overwrites: if any of the files exists, or anything fails, it leaves none.
 */
[[nodiscard]] bool authority_create(const char *directory, const struct strings *names,
                                    struct error *error);

/*
 * Replaces the server's certificate with a new one from the directory's CA, for the server's key,
 * or for a new key if that file is gone. Empty `names` are filled from the old certificate.
 */
[[nodiscard]] bool authority_renew(const char *directory, struct strings *names,
                                   struct error *error);
