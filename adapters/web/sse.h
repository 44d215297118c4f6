/* A reader of server-sent events, which takes its input in pieces of any size. */
#pragma once

#include "protocol/message.h"

/* A zeroed reader is valid. */
struct sse {
    struct buffer data;    /* of the event that sse_next() has just completed */
    struct buffer last_id; /* of the last complete event that had one */
    int retry_ms;          /* the wait that the server asked for before a resumption; or 0 */

    struct buffer line;
    struct buffer id;
    bool begun;      /* a line has been read */
    bool after_cr;   /* so a LF ends no line */
    bool foreign;    /* this event is not a "message" */
    bool dispatched; /* `data` is the last event's */
};

/*
 * Consumes `input` up to the end of the next message that has data, or all of it. Invalid means
 * that memory ran out.
 */
[[nodiscard]] enum decoded sse_next(struct sse *sse, struct slice *input);

/* Drops an unfinished event, before the stream is resumed. Keeps `last_id` and `retry_ms`. */
void sse_interrupt(struct sse *sse);

void sse_clear(struct sse *sse);
