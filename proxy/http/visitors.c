#include "proxy/http/visitors.h"

#include "proxy/http/office.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>

struct visitor {
    struct visitors *all;
    struct ring place;
    struct bufferevent *channel;
    struct evhttp_connection *connection;
    struct task enrolment;
    struct event deadline;
    size_t received;
};

/* evhttp bounds the headers and the body, but not the lines between a body's chunks. */
static void on_input(struct evbuffer *, const struct evbuffer_cb_info *change, void *argument)
{
    struct visitor *visitor = argument;

    visitor->received += change->n_added;
    if (visitor->received > OFFICE_REQUEST_BYTES)
        event_active(&visitor->deadline, EV_TIMEOUT, 0);
}

static void stop_watching(struct visitor *visitor)
{
    ring_remove(&visitor->place);
    event_del(&visitor->deadline);
    evbuffer_remove_cb(bufferevent_get_input(visitor->channel), on_input, visitor);
}

static void on_close(struct evhttp_connection *, void *argument)
{
    struct visitor *visitor = argument;

    visitor->all->count--;
    stop_watching(visitor);
    free(visitor);
}

static void on_deadline(evutil_socket_t, short, void *argument)
{
    const struct visitor *visitor = argument;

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
    if (!evbuffer_add_cb(bufferevent_get_input(visitor->channel), on_input, visitor))
        event_active(&visitor->deadline, EV_TIMEOUT, 0);
    if (++all->count > OFFICE_CONNECTIONS)
        evhttp_connection_free(CONTAINER_OF(all->awaited.next, struct visitor, place)->connection);
}

/* Before libevent 2.2, a new connection shows only as the argument of its channel's callbacks. */
static void enrol(struct task *task)
{
    struct visitor *visitor = CONTAINER_OF(task, struct visitor, enrolment);
    void *connection = nullptr;

    bufferevent_getcb(visitor->channel, nullptr, nullptr, nullptr, &connection);
    bufferevent_decref(visitor->channel);
    visitor->connection = connection;
    if (connection)
        admit(visitor);
    else
        free(visitor);
}

void visitors_add(struct visitors *visitors, struct bufferevent *channel)
{
    struct visitor *visitor = channel ? malloc(sizeof *visitor) : nullptr;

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
            stop_watching(visitor);
            return true;
        }
    }
    return false;
}
