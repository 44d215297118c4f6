/*
 * The client's side of MCP, without I/O: what to send next, and what each reply means. It speaks
 * the modern era (no sessions) and the legacy one (initialize first), and finds out which by
 * asking.
 */
#pragma once

#include "policy/match/json.h"
#include "protocol/buffer.h"
#include "protocol/pairs.h"

/* Each but the last names the message to send, or whose reply is awaited. */
enum dialogue_state {
    DIALOGUE_DISCOVERING,
    DIALOGUE_INITIALIZING,
    DIALOGUE_ANNOUNCING,
    DIALOGUE_LISTING,
    DIALOGUE_CALLING,
    DIALOGUE_CANCELLING,
    DIALOGUE_LEAVING,
    DIALOGUE_DONE,
};

/* Set `tool_name` on a zeroed one. */
struct dialogue {
    const char *tool_name; /* borrowed */
    enum dialogue_state state;
    int64_t id; /* of the last request */

    /* What is kept between lookups. */
    const char *version; /* static; NULL until one is agreed */
    char *session;
    struct json_object *tool; /* its entry in the list, which says that it is read-only */
    int64_t trusted_until;    /* after which the list is read again */

    /* One lookup's. */
    struct json_object *arguments; /* NULL to stop short of calling the tool */
    struct json_object *cursor;
    int pages;
    bool restarted;
    struct json_object *output; /* the tool's, once done */
};

/* What came back for one message. Everything is borrowed. */
struct dialogue_reply {
    int status;
    struct json_object *response; /* NULL if there was none with our id */
    struct slice session;         /* the Mcp-Session-Id header */
    int64_t now;                  /* in microseconds, on a steady clock */
};

/* Starts a lookup. Takes `arguments`. */
void dialogue_begin(struct dialogue *dialogue, struct json_object *arguments, int64_t now);

/* Starts the farewell, and returns whether the server needs one. */
bool dialogue_part(struct dialogue *dialogue, bool in_mid_request);

/* Writes the message of this state. It is a DELETE if the body stays empty, or else a POST. */
[[nodiscard]] bool dialogue_write(struct dialogue *dialogue, struct pairs *headers,
                                  struct buffer *body, struct error *error);

/* Sets the headers that every exchange carries. Fails only without memory. */
[[nodiscard]] bool dialogue_add_headers(const struct dialogue *dialogue, struct pairs *headers);

/* Moves to the next state. */
[[nodiscard]] bool dialogue_read(struct dialogue *dialogue, const struct dialogue_reply *reply,
                                 struct error *error);

/* Whether the message of this state is a request, which has a JSON-RPC response. */
bool dialogue_awaits_response(const struct dialogue *dialogue);
bool dialogue_is_modern(const struct dialogue *dialogue);

/* Lets go of one lookup's memory. */
void dialogue_end(struct dialogue *dialogue);
void dialogue_clear(struct dialogue *dialogue);
