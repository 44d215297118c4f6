/* The sockets that clients connect to. */
#pragma once

#include "proxy/login/login.h"
#include "proxy/server/server.h"

#include <sys/un.h>

/* Set `arrived` and `context` on a zeroed struct. */
struct listeners {
    /* Takes the peer's socket, which is non-blocking. */
    void (*arrived)(void *context, const struct peer *peer);
    void *context;

    struct loop *loop;
    struct listener **items;
    size_t count;
    int64_t quiet_until; /* of complaints in the log; by clock_monotonic() */
};

struct listener {
    struct listeners *owner;
    struct server_address address;
    int fd;                  /* -1 once it is closed */
    struct sockaddr_un file; /* a Unix socket that is ours to remove; or zeroed */
    struct event readable;
    struct task accepting;
    struct event rest; /* a timer, while there is no descriptor for another client */
};

/* Binds the addresses of `listen`, to accept on a loop that is not running yet. */
[[nodiscard]] bool listeners_open(struct listeners *listeners, const struct config *config,
                                  struct loop *loop, struct error *error);
void listeners_announce(const struct listeners *listeners);

/* Closes the sockets, on the loop's thread. The addresses stay. */
void listeners_close(struct listeners *listeners);
/* Closes and frees them, while the loop exists but does not run. */
void listeners_clear(struct listeners *listeners);
