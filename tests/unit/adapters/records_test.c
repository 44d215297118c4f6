/* The JSON that goes to a Source and comes back from it. */
#include "adapters/web/fill.h"
#include "adapters/web/records.h"
#include "adapters/web/rpc.h"
#include "adapters/web/tool.h"
#include "protocol/message.h"
#include "tests/unit/runner.h"

#include <stdio.h>

#define JSON(...) #__VA_ARGS__

static struct error error;

static struct json_object *parse(const char *text)
{
    struct json_object *value = nullptr;

    ck_assert_msg(records_parse(slice_of(text), &value, &error), "%s", error.message);
    return value;
}

/* clang-format off */
static const char *const templates[][2] = {
    {JSON({"a":"{n}","b":["{t}","{s}",1.50]}), JSON({"a":19.90,"b":[true,"\"{n}",1.50]})},
    {JSON({"{n}":"{n} or {s}"}), JSON({"{n}":"19.90 or \"{n}"})},
    {JSON(["{ order { id } }",""]), JSON(["{ order { id } }",""])},
    {JSON("{n}"), "19.90"},
    {JSON(["{big}"]), "[123456789012345678901234567890]"},
    {JSON(["{n}","{missing}"]), nullptr},
    {JSON(["{null}"]), nullptr},
    {JSON(["a {object}"]), nullptr},
};
static const char values_text[] =
    JSON({"n":19.90,"big":123456789012345678901234567890,"t":true,"s":"\"{n}","null":null,"object":{}});

static const struct {
    const char *reply;
    struct record_choice choice;
    const char *types; /* of the messages; NULL for an error */
} replies[] = {
    {"{}", {}, "TDC"},
    {"\ufeff[{},{}]", {""}, "TDDC"},
    {"null", {}, "TC"},
    {JSON({"a":[{"b":[]}]}), {"a.0.b"}, "TC"},
    {"[{},{},{}]", {.row_limit = 2}, "TDDs"},
    {"[{},{}]", {.row_limit = 2}, "TDDs"},
    {"[{}]", {.row_limit = 2}, "TDC"},
    {JSON({"a":null}), {"a.b"}, nullptr},
    {JSON({"a":[]}), {"a.0"}, nullptr},
    {"false", {}, nullptr},
    {"[{},null]", {}, nullptr},
};

static const struct {
    const char *text;
    enum rpc_kind kind;
    bool has_result;
} messages[] = {
    {JSON({"jsonrpc":"2.0","id":7,"result":{}}), RPC_RESPONSE, true},
    {JSON({"jsonrpc":"2.0","id":7,"result":{"resultType":"complete"}}), RPC_RESPONSE, true},
    {JSON({"jsonrpc":"2.0","id":7,"result":{"resultType":"later"}}), RPC_RESPONSE},
    {JSON({"jsonrpc":"2.0","id":7,"result":{},"error":{}}), RPC_RESPONSE},
    {JSON({"jsonrpc":"2.0","id":7,"result":null}), RPC_RESPONSE},
    {JSON({"jsonrpc":"2.0","id":7,"method":"ping"}), RPC_REQUEST},
    {JSON({"jsonrpc":"2.0","method":"notifications/progress"}), RPC_OTHER},
    {JSON({"jsonrpc":"2.0","id":"7"}), RPC_OTHER},
    {JSON({"id":7}), RPC_OTHER},
    {"[]", RPC_OTHER},
};

/* The schema of the argument "a", and its header Mcp-Param-A: "" for none, NULL for an error. */
static const char *const schemas[][3] = {
    {JSON({"type":"string","x-mcp-header":"A"}), JSON("o1"), "o1"},
    {JSON({"type":"string","x-mcp-header":"A"}), JSON("a\nb"), "=?base64?YQpi?="},
    {JSON({"type":"string","x-mcp-header":"A"}), "null", ""},
    {JSON({"properties":{"b":{"type":"boolean","x-mcp-header":"A"}}}), JSON({"b":false}), "false"},
    {JSON({"default":{"x-mcp-header":"A"}}), "1", ""},
    {JSON({"type":"number","x-mcp-header":"A"}), "1", nullptr},
    {JSON({"type":"string","x-mcp-header":"A: 1"}), "1", nullptr},
    {JSON({"type":"string","x-mcp-header":"taken"}), "1", nullptr},
    {JSON({"anyOf":[{"type":"string","x-mcp-header":"A"}]}), "1", nullptr},
};
static const char tool_start[] =
    "{\"inputSchema\":{\"properties\":{\"z\":{\"type\":\"string\",\"x-mcp-header\":\"Taken\"},";
/* clang-format on */

START_TEST(a_whole_string_takes_its_values_type)
{
    struct json_object *values = parse(values_text);
    struct json_object *filled = nullptr;

    ck_assert(fill_json(templates[_i][0], values, &filled, &error) ==
              (templates[_i][1] != nullptr));
    ck_assert_pstr_eq(exact_json_text(filled).data, templates[_i][1]);
    json_object_put(filled);
    json_object_put(values);
}
END_TEST

START_TEST(records_become_messages)
{
    struct json_object *reply = parse(replies[_i].reply);
    struct buffer out = {};
    char types[8] = "";
    bool put = records_put(&out, reply, &replies[_i].choice, &error);
    struct slice rest = buffer_slice(&out);

    for (struct message message; message_next(&rest, rest.size, &message) == DECODED_COMPLETE;)
        types[strlen(types)] = (char)message.type;
    ck_assert_pstr_eq(put ? types : nullptr, replies[_i].types);
    buffer_clear(&out);
    json_object_put(reply);
}
END_TEST

START_TEST(only_a_complete_response_with_our_id_has_a_result)
{
    struct json_object *message = parse(messages[_i].text);

    ck_assert_int_eq(rpc_kind_of(message, 7), messages[_i].kind);
    ck_assert((rpc_result(message, "m", &error) != nullptr) == messages[_i].has_result);
    json_object_put(message);
}
END_TEST

START_TEST(marked_arguments_are_mirrored_in_headers)
{
    char text[256];
    struct pairs headers = {};

    snprintf(text, sizeof text, "%s\"a\":%s}}}", tool_start, schemas[_i][0]);
    struct json_object *tool = parse(text);
    snprintf(text, sizeof text, "{\"a\":%s}", schemas[_i][1]);
    struct json_object *arguments = parse(text);
    bool valid = tool_add_headers(tool, arguments, &headers, &error);
    const char *header = headers.count > 0 ? pairs_get(&headers, SLICE("Mcp-Param-A")) : "";

    ck_assert_pstr_eq(valid ? header : nullptr, schemas[_i][2]);
    pairs_clear(&headers);
    json_object_put(arguments);
    json_object_put(tool);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_whole_string_takes_its_values_type, 0, COUNT_OF(templates));
    tcase_add_loop_test(tests, records_become_messages, 0, COUNT_OF(replies));
    tcase_add_loop_test(tests, only_a_complete_response_with_our_id_has_a_result, 0,
                        COUNT_OF(messages));
    tcase_add_loop_test(tests, marked_arguments_are_mirrored_in_headers, 0, COUNT_OF(schemas));
}
