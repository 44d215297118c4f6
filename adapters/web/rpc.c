#include "adapters/web/rpc.h"

#include "adapters/web/status.h"
#include "protocol/values/decimal.h"

/* Codes outside this range are the application's, and so might say something of its data. */
enum {
    LEAST_STANDARD_CODE = -32768,
    MOST_STANDARD_CODE = -32000,
};

struct json_object *rpc_member(struct json_object *object, const char *key, enum json_type type)
{
    struct json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, type) ? member : nullptr;
}

struct slice rpc_text(struct json_object *object, const char *key)
{
    return exact_json_text(rpc_member(object, key, json_type_string));
}

void rpc_put_json(struct buffer *out, struct json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

    out->failed |= !text;
    buffer_put(out, slice_of(text));
}

void rpc_put_request(struct buffer *out, int64_t id, const char *method, struct slice members)
{
    buffer_put(out, SLICE("{\"jsonrpc\":\"2.0\","));
    if (id != 0) {
        buffer_put(out, SLICE("\"id\":"));
        decimal_put_signed(out, id);
        buffer_put_u8(out, ',');
    }
    buffer_put(out, SLICE("\"method\":\""));
    buffer_put(out, slice_of(method));
    buffer_put(out, SLICE("\",\"params\":{"));
    buffer_put(out, members);
    buffer_put(out, SLICE("}}"));
}

void rpc_put_response(struct buffer *out, struct json_object *request)
{
    buffer_put(out, SLICE("{\"jsonrpc\":\"2.0\",\"id\":"));
    rpc_put_json(out, json_object_object_get(request, "id"));
    if (slice_is(rpc_text(request, "method"), "ping"))
        buffer_put(out, SLICE(",\"result\":{}}"));
    else
        buffer_put(out, SLICE(",\"error\":{\"code\":-32601,\"message\":\"Method not found\"}}"));
}

enum rpc_kind rpc_kind_of(struct json_object *message, int64_t our_id)
{
    if (!slice_is(rpc_text(message, "jsonrpc"), "2.0"))
        return RPC_OTHER;
    if (rpc_text(message, "method").data)
        return json_object_object_get(message, "id") ? RPC_REQUEST : RPC_OTHER;
    struct json_object *id = rpc_member(message, "id", json_type_int);
    return id && json_object_get_int64(id) == our_id ? RPC_RESPONSE : RPC_OTHER;
}

static bool check_response(struct json_object *response, const char *method, struct error *error)
{
    struct json_object *fault = json_object_object_get(response, "error");
    struct json_object *result = rpc_member(response, "result", json_type_object);
    struct json_object *type = json_object_object_get(result, "resultType");

    if (fault) {
        int code = json_object_get_int(rpc_member(fault, "code", json_type_int));
        error_set(error, SQLSTATE_SOURCE_FAILED, "server answered %s with an error", method);
        return code >= LEAST_STANDARD_CODE && code <= MOST_STANDARD_CODE &&
               error_detail(error, "The JSON-RPC code is %d.", code);
    }
    if (!result)
        return error_set(error, SQLSTATE_BAD_DATA, "reply to %s has no JSON-RPC result", method);
    return !type || slice_is(exact_json_text(type), "complete") ||
           error_set(error, SQLSTATE_SOURCE_FAILED, "result of %s is not complete", method);
}

struct json_object *rpc_result(struct json_object *response, const char *method,
                               struct error *error)
{
    if (!check_response(response, method, error))
        return nullptr;
    return json_object_object_get(response, "result");
}
