#include "proxy/server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_digits(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}

/* The colon before the port, or NULL. Those of a bare IPv6 address or of a path are not it. */
static const char *find_port(const char *text)
{
    const char *colon = strrchr(text, ':');

    if (!colon || colon == text)
        return colon;
    if (text[0] == '/')
        return is_digits(colon + 1) ? colon : nullptr;
    return colon[-1] == ']' || colon == strchr(text, ':') ? colon : nullptr;
}

static bool malformed(const char *text, struct error *error)
{
    error_set(error, SQLSTATE_CONFIGURATION, "invalid listen address \"%s\"", text);
    return error_hint(error, "Write HOST:PORT, [IPV6]:PORT, *:PORT, or the absolute path of a "
                             "directory. A port is at most 65535.");
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = find_port(text);
    struct slice host = {text, colon ? (size_t)(colon - text) : strlen(text)};
    long port = colon ? strtol(colon + 1, nullptr, 10) : -1;

    if (slice_starts(host, "[") && host.data[host.size - 1] == ']')
        host = (struct slice){host.data + 1, host.size - 2};
    /* A lone port would resolve, as the 32 bits of an IPv4 address. */
    if (!host.size || host.size >= sizeof address->host || is_digits(text) ||
        (colon && !is_digits(colon + 1)) || port > UINT16_MAX)
        return malformed(text, error);
    snprintf(address->host, sizeof address->host, "%.*s", SLICE_ARGS(host));
    address->port = (int)port;
    return true;
}

static struct ip host_of(const struct sockaddr *address)
{
    const void *v4 = &((const struct sockaddr_in *)address)->sin_addr;

    if (address->sa_family == AF_INET)
        return ip_of((struct slice){v4, IP_V4_BYTES});
    const void *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return ip_of((struct slice){v6, IP_V6_BYTES});
}

in_port_t *address_port(struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return &((struct sockaddr_in *)address)->sin_port;
    return &((struct sockaddr_in6 *)address)->sin6_port;
}

static bool is_loopback(const struct sockaddr *address)
{
    struct ip host = host_of(address);

    return ip_is_loopback(&host);
}

void address_describe(const struct sockaddr *address, struct peer *peer)
{
    peer->has_ip = address->sa_family != AF_UNIX;
    peer->local = !peer->has_ip || is_loopback(address);
    if (!peer->has_ip) {
        strcpy(peer->address, "[local]");
        return;
    }
    peer->ip = host_of(address);
    ip_print(&peer->ip, peer->address);
}

static bool check_exposure(const struct address *address, const struct addrinfo *found,
                           struct error *error)
{
    while (found && is_loopback(found->ai_addr))
        found = found->ai_next;
    if (!found)
        return true;
    error_set(error, SQLSTATE_CONFIGURATION,
              "cannot listen on \"%s\" without TLS: it is not a loopback address", address->host);
    return error_hint(error, "Set tls_cert and tls_key; \"groundwire cert\" makes both.");
}

/* Free the result with freeaddrinfo(). */
static struct addrinfo *resolve(const struct address *address, bool has_tls, struct error *error)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    const char *host = strcmp(address->host, "*") == 0 ? nullptr : address->host;
    struct addrinfo *found = nullptr;
    int failure = getaddrinfo(host, "0", &hints, &found);

    if (failure) {
        error_set(error, SQLSTATE_CONFIGURATION, "could not resolve listen address \"%s\": %s",
                  address->host, gai_strerror(failure));
        return nullptr;
    }
    if (has_tls || check_exposure(address, found, error))
        return found;
    freeaddrinfo(found);
    return nullptr;
}

bool address_cannot_listen(const struct address *address, struct error *error)
{
    int cause = errno;

    error_set(error, SQLSTATE_CANNOT_CONNECT, "could not listen on \"%s\", port %d: %s",
              address->host, address->port, strerrordesc_np(cause));
    if (cause == EADDRINUSE)
        error_hint(error, "Choose another port: in the configuration, or else with --listen.");
    return false;
}

bool address_bind(struct address *address, bool has_tls, address_binder *bind_one, void *context,
                  struct error *error)
{
    struct addrinfo *found = resolve(address, has_tls, error);
    bool bound = false;

    if (!found)
        return false;
    for (struct addrinfo *place = found; place; place = place->ai_next) {
        *address_port(place->ai_addr) = htons((uint16_t)address->port);
        if (bind_one(context, place)) {
            address->port = ntohs(*address_port(place->ai_addr));
            bound = true;
        } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
            /* Those two only mean that the name has an IPv6 address, and this machine has none. */
            bound = false;
            break;
        }
    }
    if (!bound)
        address_cannot_listen(address, error);
    freeaddrinfo(found);
    return bound;
}

bool address_check(const char *text, bool has_tls, struct error *error)
{
    struct address parsed = {};

    if (!address_parse(text, &parsed, error))
        return false;
    if (address_is_directory(&parsed))
        return true;

    struct addrinfo *found = resolve(&parsed, has_tls, error);
    if (!found)
        return false;
    freeaddrinfo(found);
    return true;
}
