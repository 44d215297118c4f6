/* The limits that evhttp lacks: on connections, and on a whole request's time and size. */
#pragma once

#include "protocol/ring.h"
#include "runtime/loop.h"

#include <event2/http.h>

struct visitors {
    struct loop *loop;
    struct ring awaited; /* those whose request has yet to arrive, oldest first */
    size_t count;
};

/* Watches a connection that evhttp is about to make of this bufferevent, which may be NULL. */
void visitors_add(struct visitors *visitors, struct bufferevent *channel);

/* Stops the clock of the request's connection. False if it is not among them. */
bool visitors_receive(struct visitors *visitors, struct evhttp_request *request);
