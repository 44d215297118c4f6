/* Addresses: as `listen` writes them, and as sockets report them. */
#pragma once

#include "proxy/login/login.h"

#include <netdb.h>

enum {
    ADDRESS_DEFAULT_PORT = 6433
};

struct address {
    char host[256]; /* a name, a numeric address, "*", or a directory */
    int port;       /* -1 if none was given */
};

MUST_CHECK bool address_parse(const char *text, struct address *address, struct error *error);

static inline bool address_is_directory(const struct address *address)
{
    return address->host[0] == '/';
}

/* Refuses a host off loopback without TLS. It blocks. Free the result with freeaddrinfo(). */
struct addrinfo *address_resolve(const struct address *address, bool has_tls, struct error *error);

/* Checks one without binding it. `has_tls`: there is a certificate. */
MUST_CHECK bool address_check(const char *text, bool has_tls, struct error *error);
/* The port of an IPv4 or IPv6 address, in network order. */
in_port_t *address_port(struct sockaddr *address);

/* Fills in all but the peer's `fd`. */
void address_describe(const struct sockaddr *address, struct peer *peer);
