/* One real worker, turned by hand on this thread, and one client's end of a socket pair. */
#pragma once

#include "protocol/message.h"
#include "tests/fuzz/session/conversation.h"

struct client {
    const char *user;
    const char *database;
    const char *options;
    bool matched;
    bool confined; /* sql = false */
};

/* Starts a login, to be followed by the conversation's messages. Borrowed until rig_hang_up(). */
const struct client *rig_connect(const struct conversation *conversation);

void rig_send(struct slice bytes);
/* Waits for the next reply, which lasts until the next call. False if either end has gone. */
bool rig_receive(struct message *reply);
bool rig_has_vanished();

/* Closes the client's end, and requires that the worker lets go of all that it had. */
void rig_hang_up();
