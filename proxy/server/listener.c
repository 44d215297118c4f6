#include "proxy/server/listener.h"

#include "proxy/server/address.h"
#include "runtime/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BACKLOG = 65535, /* the kernel lowers it to net.core.somaxconn */
    ACCEPTS_PER_TURN = 32,
    REST_MS = 100,
    QUIET_MICROSECONDS = 10 * 1000 * 1000,
};

/* Accepted sockets inherit these, which saves system calls for each client. */
static const struct socket_option {
    int level;
    int name;
    int value;
} tcp_options[] = {
    {SOL_SOCKET, SO_REUSEADDR, 1},    {SOL_SOCKET, SO_KEEPALIVE, 1},
    {IPPROTO_TCP, TCP_NODELAY, 1},    {IPPROTO_TCP, TCP_KEEPIDLE, 60},
    {IPPROTO_TCP, TCP_KEEPINTVL, 10}, {IPPROTO_TCP, TCP_KEEPCNT, 6},
};

/* The socket stays readable while a client waits in the backlog, so watching it would spin. */
static void take_rest(struct listener *listener, int cause)
{
    int64_t now = clock_monotonic();

    if (now >= listener->owner->quiet_until) {
        log_line(LOG_LEVEL_ERROR, "could not accept a client: %s", strerrordesc_np(cause));
        listener->owner->quiet_until = now + QUIET_MICROSECONDS;
    }
    event_del(&listener->readable);
    timer_start(&listener->rest, REST_MS);
}

static void on_rested(evutil_socket_t, short, void *argument)
{
    struct listener *listener = argument;

    if (event_add(&listener->readable, nullptr) < 0)
        take_rest(listener, ENOMEM);
}

static bool accept_one(struct listener *listener)
{
    struct sockaddr_storage from = {};
    socklen_t size = sizeof from;
    struct peer peer = {
        .fd = accept4(listener->fd, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC),
    };

    if (peer.fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            take_rest(listener, errno);
        return false;
    }
    address_describe((struct sockaddr *)&from, &peer);
    listener->owner->arrived(listener->owner->context, &peer);
    return true;
}

static void accept_some(struct task *task)
{
    struct listener *listener = CONTAINER_OF(task, struct listener, accepting);

    for (int i = 0; i < ACCEPTS_PER_TURN && listener->fd >= 0; i++)
        if (!accept_one(listener))
            break;
}

/*
 * Clients that have left in this turn are counted out first. So one that reconnects at once finds
 * its worker free, and stays with the thread that is awake and has the Source's connection.
 */
static void on_readable(evutil_socket_t, short, void *argument)
{
    struct listener *listener = argument;

    loop_defer(listener->owner->loop, &listener->accepting);
}

/* Starts listening on a bound socket, which it takes also on failure. Sets errno. */
static bool add_listener(struct listeners *listeners, const struct listener *bound)
{
    struct event_base *base = loop_base(listeners->loop);
    struct listener **items = reallocarray(listeners->items, listeners->count + 1, sizeof *items);
    struct listener *listener = items ? malloc(sizeof *listener) : nullptr;

    if (items)
        listeners->items = items;
    if (!listener) {
        close(bound->fd);
        return false;
    }
    *listener = *bound;
    listener->owner = listeners;
    listener->accepting.run = accept_some;
    items[listeners->count++] = listener;
    evtimer_assign(&listener->rest, base, on_rested, listener);
    event_assign(&listener->readable, base, listener->fd, EV_READ | EV_PERSIST, on_readable,
                 listener);
    return listen(listener->fd, BACKLOG) == 0 && event_add(&listener->readable, nullptr) == 0;
}

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool set_option(int fd, struct socket_option option)
{
    return setsockopt(fd, option.level, option.name, &option.value, sizeof option.value) == 0;
}

static bool set_tcp_options(int fd, int family)
{
    for (size_t i = 0; i < COUNT_OF(tcp_options); i++)
        if (!set_option(fd, tcp_options[i]))
            return false;
    return family != AF_INET6 ||
           set_option(fd, (struct socket_option){IPPROTO_IPV6, IPV6_V6ONLY, 1});
}

/* Returns -1 and sets errno, or returns a socket and stores its port in `where`. */
static int bind_tcp(struct addrinfo *where)
{
    int fd = new_socket(where->ai_family);

    if (fd < 0 || (set_tcp_options(fd, where->ai_family) &&
                   bind(fd, where->ai_addr, where->ai_addrlen) == 0 &&
                   getsockname(fd, where->ai_addr, &where->ai_addrlen) == 0))
        return fd;
    close(fd);
    return -1;
}

static bool is_bound(const struct listeners *listeners, const char *host, uint16_t port)
{
    for (size_t i = 0; i < listeners->count; i++) {
        const struct server_address *address = &listeners->items[i]->address;
        if (address->port == port && strcmp(address->host, host) == 0)
            return true;
    }
    return false;
}

static bool open_tcp(void *context, struct addrinfo *where)
{
    struct listeners *listeners = context;
    struct listener listener = {};
    struct peer self = {};

    address_describe(where->ai_addr, &self);
    if (is_bound(listeners, self.address, ntohs(*address_port(where->ai_addr))))
        return true;
    listener.fd = bind_tcp(where);
    if (listener.fd < 0)
        return false;
    strcpy(listener.address.host, self.address);
    listener.address.port = ntohs(*address_port(where->ai_addr));
    return add_listener(listeners, &listener);
}

static bool open_host(struct listeners *listeners, struct address *address, bool has_tls,
                      struct error *error)
{
    if (address->port < 0)
        address->port = ADDRESS_DEFAULT_PORT;
    return address_bind(address, has_tls, open_tcp, listeners, error);
}

/* A server that was killed leaves its socket behind. */
static void remove_if_stale(const struct sockaddr_un *file)
{
    struct stat status;

    if (lstat(file->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = new_socket(AF_UNIX);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)file, sizeof *file) < 0 && errno == ECONNREFUSED)
        unlink(file->sun_path);
    close(probe);
}

/* Returns -1 and sets errno, or returns a socket. The directory decides who may reach it. */
static int bind_file(const struct sockaddr_un *file)
{
    remove_if_stale(file);
    int fd = new_socket(AF_UNIX);

    if (fd < 0 || (bind(fd, (const struct sockaddr *)file, sizeof *file) == 0 &&
                   chmod(file->sun_path, ACCESSPERMS) == 0))
        return fd;
    close(fd);
    return -1;
}

static bool open_directory(struct listeners *listeners, struct address *address,
                           struct error *error)
{
    if (address->port <= 0)
        address->port = listeners->count ? listeners->items[0]->address.port : ADDRESS_DEFAULT_PORT;
    struct listener listener = {.address.port = (uint16_t)address->port,
                                .file.sun_family = AF_UNIX};

    if (snprintf(listener.file.sun_path, sizeof listener.file.sun_path, "%s/.s.PGSQL.%d",
                 address->host, address->port) >= (int)sizeof listener.file.sun_path) {
        errno = ENAMETOOLONG;
        return address_cannot_listen(address, error);
    }
    memcpy(listener.address.host, address->host, strlen(address->host) + 1);
    listener.fd = bind_file(&listener.file);
    return (listener.fd >= 0 && add_listener(listeners, &listener)) ||
           address_cannot_listen(address, error);
}

static bool open_all(struct listeners *listeners, const struct config *config, bool directories,
                     struct error *error)
{
    for (size_t i = 0; i < config->listen.count; i++) {
        struct address address = {};
        if (!address_parse(config->listen.items[i], &address, error))
            return false;
        if (address_is_directory(&address) != directories)
            continue;
        if (directories ? !open_directory(listeners, &address, error)
                        : !open_host(listeners, &address, config->tls != nullptr, error))
            return false;
    }
    return true;
}

bool listeners_open(struct listeners *listeners, const struct config *config, struct loop *loop,
                    struct error *error)
{
    if (!config->listen.count)
        return error_set(error, SQLSTATE_CONFIGURATION, "there is no address to listen on");
    listeners->loop = loop;
    /* Directories come last, since their sockets are named after a port. */
    return open_all(listeners, config, false, error) && open_all(listeners, config, true, error);
}

void listeners_announce(const struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *listener = listeners->items[i];
        const struct server_address *address = &listener->address;
        if (listener->file.sun_family)
            log_line(LOG_LEVEL_INFO, "listening on %s", listener->file.sun_path);
        else if (strchr(address->host, ':'))
            log_line(LOG_LEVEL_INFO, "listening on [%s]:%u", address->host, address->port);
        else
            log_line(LOG_LEVEL_INFO, "listening on %s:%u", address->host, address->port);
    }
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++) {
        struct listener *listener = listeners->items[i];
        if (listener->fd < 0)
            continue;
        event_del(&listener->readable);
        event_del(&listener->rest);
        if (listener->file.sun_family)
            unlink(listener->file.sun_path);
        close(listener->fd);
        listener->fd = -1;
    }
}

void listeners_clear(struct listeners *listeners)
{
    listeners_close(listeners);
    for (size_t i = 0; i < listeners->count; i++)
        free(listeners->items[i]);
    free(listeners->items);
    *listeners = (struct listeners){};
}
