#include "proxy/server/server.h"

#include "proxy/http/office.h"
#include "proxy/server/reload.h"
#include "proxy/server/staff.h"
#include "proxy/watch/instruments.h"
#include "runtime/log.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    FINISH_SECONDS = 5,
    LAST_SECONDS = (SERVER_DRAIN_MS / 1000) + FINISH_SECONDS + 5,
};

enum server_state {
    SERVER_STARTING,
    SERVER_SERVING,
    SERVER_DRAINING, /* statements may finish */
    SERVER_FORCING,  /* they have been told to stop */
    SERVER_STOPPED,
};

static void on_terminate(evutil_socket_t number, short what, void *argument);
static void on_hangup(evutil_socket_t number, short what, void *argument);

static const struct signal_handler {
    int number;
    event_callback_fn handle;
} signal_handlers[] = {
    {SIGTERM, on_terminate},
    {SIGINT, on_terminate},
    {SIGHUP, on_hangup},
};

struct server {
    enum server_state state;
    struct loop *loop; /* server_run()'s. It serves no client, so what runs on it may block. */
    struct staff staff;
    struct office *office;
    struct event *signals[COUNT_OF(signal_handlers)];
    struct event *patience;
    struct reload reload;
    unsigned hangups; /* that no finished reload has answered */
};

static void on_hangup(evutil_socket_t, short, void *argument)
{
    struct server *server = argument;

    instruments_reopen(&server->staff);
    if (server->hangups++ == 0)
        reload_request(&server->staff, &server->reload);
}

/* A signal that came meanwhile may be about files that had been read already. */
static void on_reloaded(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, reload.done);

    buffer_clear(&server->reload.faults);
    server->hangups = server->hangups > 1 && server->state == SERVER_SERVING;
    if (server->hangups)
        reload_request(&server->staff, &server->reload);
}

static void start_draining(struct server *server)
{
    if (server->state != SERVER_SERVING)
        return;
    /* The bound must hold even if a thread is stuck, say on a log that nobody reads. */
    alarm(LAST_SECONDS);
    log_line(LOG_LEVEL_INFO, "shutting down");
    server->state = SERVER_DRAINING;
    staff_order(&server->staff, ORDER_DRAIN);
    timer_start(server->patience, SERVER_DRAIN_MS);
}

/* Also when patience runs out. */
static void on_terminate(evutil_socket_t, short, void *argument)
{
    struct server *server = argument;

    if (server->state != SERVER_DRAINING) {
        start_draining(server);
        return;
    }
    log_line(LOG_LEVEL_WARNING, "ending the clients that are still busy");
    server->state = SERVER_FORCING;
    staff_order(&server->staff, ORDER_FORCE);
}

static void on_emptied(struct task *task)
{
    loop_stop(CONTAINER_OF(task, struct server, staff.emptied)->loop);
}

static void finish(struct server *server)
{
    server->state = SERVER_STOPPED;
    staff_order(&server->staff, ORDER_FINISH);
    if (staff_join(&server->staff, FINISH_SECONDS))
        return;
    /* A thread is blocked in a Source's driver, and nothing that it uses can be freed. */
    log_line(LOG_LEVEL_ERROR, "exiting without waiting longer for a source that does not answer");
    log_flush();
    _exit(EXIT_FAILURE);
}

static void raise_file_limit(const struct config *config)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_cur <= (rlim_t)config->max_clients)
        log_line(LOG_LEVEL_WARNING, "max_clients is %d, but only %ju files may be open",
                 config->max_clients, (uintmax_t)limit.rlim_cur);
}

static bool watch_signals(struct server *server)
{
    struct event_base *base = loop_base(server->loop);

    for (size_t i = 0; i < COUNT_OF(signal_handlers); i++) {
        server->signals[i] =
            evsignal_new(base, signal_handlers[i].number, signal_handlers[i].handle, server);
        if (!server->signals[i] || event_add(server->signals[i], nullptr) < 0)
            return false;
    }
    server->patience = evtimer_new(base, on_terminate, server);
    return server->patience && signal(SIGPIPE, SIG_IGN) != SIG_ERR;
}

static bool start(struct server *server, struct config *config, struct error *error)
{
    raise_file_limit(config);
    server->staff.emptied.run = on_emptied;
    server->staff.home = server->loop = loop_new();
    server->reload = (struct reload){server->loop, {.run = on_reloaded}};
    if (!server->loop || !watch_signals(server))
        return error_no_memory(error);
    if (!instruments_start(&server->staff, config, error) ||
        !staff_prepare(&server->staff, config, error) ||
        !office_open(&server->office, &server->staff, config, error) ||
        !staff_start(&server->staff, error))
        return false;
    listeners_announce(&server->staff.listeners);
    server->state = SERVER_SERVING;
    return true;
}

struct server *server_new(struct config *config, struct error *error)
{
    struct server *server = calloc(1, sizeof *server);

    if (server ? start(server, config, error) : error_no_memory(error))
        return server;
    server_free(server);
    return nullptr;
}

const struct server_address *server_address(const struct server *server, size_t index)
{
    const struct listeners *listeners = &server->staff.listeners;
    return index < listeners->count ? &listeners->items[index]->address : nullptr;
}

const char *server_http_url(const struct server *server)
{
    return office_url(server->office);
}

void server_run(struct server *server)
{
    if (server->state == SERVER_SERVING || server->state == SERVER_DRAINING)
        loop_run(server->loop);
    if (server->state != SERVER_STOPPED)
        finish(server);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    start_draining(server);
    server_run(server);
    office_close(server->office);
    instruments_stop(&server->staff);
    staff_clear(&server->staff);
    for (size_t i = 0; i < COUNT_OF(server->signals) && server->signals[i]; i++)
        event_free(server->signals[i]);
    if (server->patience)
        event_free(server->patience);
    loop_free(server->loop);
    free(server);
    log_flush();
    alarm(0);
}
