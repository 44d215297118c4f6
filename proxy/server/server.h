/* The running proxy: its listeners and its workers. */
#pragma once

#include "proxy/config/config.h"

enum {
    SERVER_DRAIN_MS = 10000
};

struct server;

/* Where a listener is bound, as a client would name it. */
struct server_address {
    char host[108]; /* a numeric address with no brackets, or the directory of a Unix socket */
    uint16_t port;
};

/*
 * Binds and logs each address of `listen`, and starts the workers: clients are served from then on.
 * It takes a reference of its own to the configuration. It catches SIGTERM, SIGINT and SIGHUP and
 * ignores SIGPIPE, so a process has one server at a time.
 *
 * An address is HOST, HOST:PORT, [IPV6]:PORT, /DIRECTORY or /DIRECTORY:PORT. The host "*" is every
 * interface, and port 0 picks a free one. The default is 6433; for a directory, the first TCP port.
 * One that is malformed, or off loopback with no certificate, is SQLSTATE_CONFIGURATION.
 */
struct server *server_new(struct config *config, struct error *error);

/* The bound addresses, TCP first; NULL past the last. Borrowed from the server. */
const struct server_address *server_address(const struct server *server, size_t index);
/* Where `http_listen` is served, or NULL. Borrowed from the server. */
const char *server_http_url(const struct server *server);

/*
 * Blocks until SIGTERM or SIGINT, even one that came earlier, and then until the clients have
 * drained. Busy ones are ended after SERVER_DRAIN_MS, or by a second signal.
 * SIGALRM ends a process that is still there ten seconds after that. Meanwhile it serves reloads.
 */
void server_run(struct server *server);

/* Stops and drains first, if server_run() has not. Harmless on NULL. */
void server_free(struct server *server);
