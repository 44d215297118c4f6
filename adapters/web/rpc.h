/* JSON-RPC, as MCP uses it. No error quotes what the server sent. */
#pragma once

#include "policy/match/json.h"
#include "protocol/buffer.h"

enum rpc_kind {
    RPC_RESPONSE, /* to our request */
    RPC_REQUEST,  /* the server's own */
    RPC_OTHER,
};

/* An id of 0 makes a notification. `members` is the JSON between the braces of "params". */
void rpc_put_request(struct buffer *out, int64_t id, const char *method, struct slice members);

/* Answers a server's request: a ping with an empty result, and any other with an error. */
void rpc_put_response(struct buffer *out, struct json_object *request);

/* Appends any value as JSON. */
void rpc_put_json(struct buffer *out, struct json_object *value);

enum rpc_kind rpc_kind_of(struct json_object *message, int64_t our_id);

/* The result object, borrowed from a response; or NULL. The response may be NULL, for none. */
struct json_object *rpc_result(struct json_object *response, const char *method,
                               struct error *error);

/* An object's member, borrowed, if it is there and has this type; or else NULL. */
struct json_object *rpc_member(struct json_object *object, const char *key, enum json_type type);

/* A member that is a string, borrowed; or else a NULL slice. */
struct slice rpc_text(struct json_object *object, const char *key);
