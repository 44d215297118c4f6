#include "proxy/http/visitors.h"

#include "proxy/http/http.h"

#include <event2/bufferevent.h>
#include <stdlib.h>

struct visitor {
    struct visitors *all;
    struct ring place;
    struct bufferevent *channel;
    struct evhttp_connection *connection;
    struct task enrolment;
    struct event deadline;
};

static void on_close(struct evhttp_connection *connection, void *argument)
{
    struct visitor *visitor = argument;

    (void)connection;
    visitor->all->count--;
    ring_remove(&visitor->place);
    event_del(&visitor->deadline);
    free(visitor);
}

static void on_deadline(evutil_socket_t fd, short what, void *argument)
{
    const struct visitor *visitor = argument;

    (void)fd, (void)what;
    evhttp_connection_free(visitor->connection);
}

/* Past the limit the longest wait ends, so silent connections cannot keep a health check out. */
static void admit(struct visitor *visitor)
{
    struct visitors *all = visitor->all;

    evhttp_connection_set_closecb(visitor->connection, on_close, visitor);
    evtimer_assign(&visitor->deadline, loop_base(all->loop), on_deadline, visitor);
    timer_start(&visitor->deadline, OFFICE_PATIENCE_SECONDS * INT64_C(1000));
    ring_init(&visitor->place);
    ring_append(&all->awaited, &visitor->place);
    if (++all->count > OFFICE_CONNECTIONS)
        evhttp_connection_free(CONTAINER_OF(all->awaited.next, struct visitor, place)->connection);
}

/* Before libevent 2.2, a new connection shows only as the argument of its channel's callbacks. */
static void enrol(struct task *task)
{
    struct visitor *visitor = CONTAINER_OF(task, struct visitor, enrolment);
    void *connection = NULL;

    bufferevent_getcb(visitor->channel, NULL, NULL, NULL, &connection);
    bufferevent_decref(visitor->channel);
    visitor->connection = connection;
    if (connection)
        admit(visitor);
    else
        free(visitor);
}

void visitors_add(struct visitors *visitors, struct bufferevent *channel)
{
    struct visitor *visitor = channel ? malloc(sizeof *visitor) : NULL;

    if (!visitor)
        return;
    *visitor = (struct visitor){.all = visitors, .channel = channel, .enrolment.run = enrol};
    bufferevent_incref(channel);
    loop_defer(visitors->loop, &visitor->enrolment);
}

bool visitors_receive(struct visitors *visitors, struct evhttp_request *request)
{
    RING_EACH (node, &visitors->awaited) {
        struct visitor *visitor = CONTAINER_OF(node, struct visitor, place);
        if (visitor->connection == evhttp_request_get_connection(request)) {
            ring_remove(node);
            event_del(&visitor->deadline);
            return true;
        }
    }
    return false;
}
