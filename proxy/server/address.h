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

[[nodiscard]] bool address_parse(const char *text, struct address *address, struct error *error);

static inline bool address_is_directory(const struct address *address)
{
    return address->host[0] == '/';
}

/* Binds one place, and leaves in it the port that it got. Sets errno on failure. */
typedef bool address_binder(void *context, struct addrinfo *place);

/*
 * Binds every place that the host stands for, and sets a port of 0 to the one that was picked.
 * Refuses a host off loopback without TLS. It blocks.
 */
[[nodiscard]] bool address_bind(struct address *address, bool has_tls, address_binder *bind_one,
                                void *context, struct error *error);
/* Words the failure, from errno. */
bool address_cannot_listen(const struct address *address, struct error *error);

/* Checks one without binding it. `has_tls`: there is a certificate. */
[[nodiscard]] bool address_check(const char *text, bool has_tls, struct error *error);
/* The port of an IPv4 or IPv6 address, in network order. */
in_port_t *address_port(struct sockaddr *address);

/* Fills in all but the peer's `fd`. */
void address_describe(const struct sockaddr *address, struct peer *peer);
