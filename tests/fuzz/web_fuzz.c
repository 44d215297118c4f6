/*
 * What HTTP and MCP Sources read and write. An input's first byte picks a row of `subjects`, whose
 * function says what the lines that follow mean.
 */
#include "tests/fuzz/fuzz.h"

#include "adapters/web/dialogue.h"
#include "adapters/web/fill.h"
#include "adapters/web/header.h"
#include "adapters/web/path.h"
#include "adapters/web/records.h"
#include "adapters/web/rpc.h"
#include "adapters/web/sse.h"
#include "policy/rules/template.h"
#include "protocol/values/scan.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#define TOOL "get"

enum {
    EVERY_SPLIT_BYTES = 200,
    SECOND_US = 1000000,
};

static struct slice take_line(struct slice *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    struct slice line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};

    *rest = slice_after(*rest, line.size + 1);
    return line;
}

/* NULL unless it is JSON. */
static struct json_object *parsed(struct slice text)
{
    struct json_object *value = nullptr;
    struct error unused;

    return exact_json_parse(text, &value, &unused) ? value : nullptr;
}

/* Everything that the reader tells of a stream which comes as `first` bytes, then in `step`s. */
static struct buffer transcribe(struct slice stream, size_t first, size_t step)
{
    struct buffer told = {};
    struct sse sse = {};

    for (size_t size = first; stream.size > 0; size = step) {
        struct slice piece = {stream.data, size < stream.size ? size : stream.size};
        stream = slice_after(stream, piece.size);
        while (sse_next(&sse, &piece) == DECODED_COMPLETE) {
            REQUIRE(buffer_size(&sse.data) > 0);
            message_put(&told, (struct message){'d', buffer_slice(&sse.data)});
            message_put(&told, (struct message){'i', buffer_slice(&sse.last_id)});
        }
        REQUIRE(piece.size == 0);
    }
    REQUIRE(sse.retry_ms >= 0);
    buffer_put_u32(&told, (uint32_t)sse.retry_ms);
    buffer_put(&told, buffer_slice(&sse.last_id));
    sse_clear(&sse);
    return told;
}

/* A stream of events, which reads the same however it is cut. */
static void try_events(struct slice stream)
{
    struct buffer whole = transcribe(stream, stream.size, 1);

    for (size_t split = 0; split < stream.size && split < EVERY_SPLIT_BYTES; split++) {
        struct buffer cut = transcribe(stream, split, split ? stream.size : 1);
        REQUIRE(slice_equal(buffer_slice(&cut), buffer_slice(&whole)));
        buffer_clear(&cut);
    }
    buffer_clear(&whole);
}

/* Any text, which as a header's value adds no line and can be had back. */
static void try_header(struct slice text)
{
    struct buffer out = {};

    header_put_wrapped(&out, text);
    struct slice value = buffer_slice(&out);
    for (size_t i = 0; i < value.size; i++)
        REQUIRE(value.data[i] >= ' ' && value.data[i] <= '~');
    REQUIRE(slice_trim(value).size == value.size);
    if (scan_word(&value, "=?base64?")) {
        unsigned char *back = malloc(value.size);
        int size = EVP_DecodeBlock(back, (const unsigned char *)value.data, (int)value.size - 2);
        REQUIRE(size == (int)(text.size + 2) / 3 * 3);
        REQUIRE(slice_equal((struct slice){(char *)back, text.size}, text));
        free(back);
    } else {
        REQUIRE(slice_equal(value, text));
    }
    buffer_clear(&out);
}

static void check_row(struct slice body)
{
    struct slice text = slice_after(body, sizeof(uint16_t) + sizeof(uint32_t));
    struct json_object *record = parsed(text);

    REQUIRE(json_object_is_type(record, json_type_object));
    REQUIRE(slice_equal(exact_json_text(record), text));
    json_object_put(record);
}

/* A selector, then a reply. Each row is an object that reads back as itself. */
static void try_records(struct slice input)
{
    char *selector = slice_copy(take_line(&input));
    const struct record_choice choice = {selector, .row_limit = input.size % 4};
    struct json_object *reply = nullptr;
    struct buffer out = {};
    struct error error;

    if (records_parse(input, &reply, &error) && records_put(&out, reply, &choice, &error)) {
        struct slice rest = buffer_slice(&out);
        struct message message;
        size_t rows = 0;
        while (message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE) {
            if (message.type == BACKEND_DATA_ROW)
                check_row(message.body);
            rows += message.type == BACKEND_DATA_ROW;
        }
        REQUIRE(rest.size == 0 && (!choice.row_limit || rows <= choice.row_limit));
    }
    json_object_put(reply);
    buffer_clear(&out);
    free(selector);
}

/* The bytes that give a URL its structure, in order. */
static struct buffer skeleton_of(struct slice text, const char *marks)
{
    struct buffer skeleton = {};

    for (size_t i = 0; i < text.size; i++) {
        if (strchr(marks, text.data[i]))
            buffer_put_u8(&skeleton, (uint8_t)text.data[i]);
    }
    return skeleton;
}

static void require_same_skeleton(struct slice a, struct slice b, const char *marks)
{
    struct buffer of_a = skeleton_of(a, marks);
    struct buffer of_b = skeleton_of(b, marks);

    REQUIRE(slice_equal(buffer_slice(&of_a), buffer_slice(&of_b)));
    buffer_clear(&of_a);
    buffer_clear(&of_b);
}

/* The path of a target, once decoded by each of a long chain of servers. The caller frees it. */
static char *deepest_path(struct slice target)
{
    char *path = slice_copy(scan_until(&target, "?"));

    for (int server = 0; server < 9; server++) {
        int size = 0;
        char *decoded = curl_easy_unescape(nullptr, path, 0, &size);
        REQUIRE(strlen(decoded) == (size_t)size);
        memcpy(path, decoded, (size_t)size + 1);
        curl_free(decoded);
    }
    return path;
}

/* Compares a target with what its template gives when every value is harmless. */
static void check_target(struct slice target, struct slice template)
{
    struct buffer plain = {};

    buffer_put_u8(&plain, '/');
    template = slice_after(template, slice_starts(template, "/"));
    for (struct template_part part; template_next(&template, &part);)
        buffer_put(&plain, part.is_name ? SLICE("x") : part.text);
    for (size_t i = 0; i < target.size; i++)
        REQUIRE(target.data[i] > ' ' && target.data[i] <= '~');
    require_same_skeleton(target, buffer_slice(&plain), "/?&=;#@:\\");

    char *deepest = deepest_path(target);
    char *meant = deepest_path(buffer_slice(&plain));
    require_same_skeleton(slice_of(deepest), slice_of(meant), "/\\\r\n");
    for (char *rest = deepest, *segment; (segment = strsep(&rest, "/"));)
        REQUIRE(strcmp(segment, ".") != 0 && strcmp(segment, "..") != 0);
    free(deepest);
    free(meant);
    buffer_clear(&plain);
}

/* A path's template, then its values. None leaves its place. */
static void try_path(struct slice input)
{
    struct slice template = take_line(&input);
    struct json_object *values = parsed(input);
    struct buffer target = {};
    struct error error;

    REQUIRE(path_same_shape(template, template));
    if (path_fill(&target, template, values, &error))
        check_target(buffer_slice(&target), template);
    json_object_put(values);
    buffer_clear(&target);
}

static void require_same_structure(struct json_object *template, struct json_object *filled)
{
    if (json_object_is_type(template, json_type_string)) {
        REQUIRE(filled && !json_object_is_type(filled, json_type_object) &&
                !json_object_is_type(filled, json_type_array));
    } else if (json_object_is_type(template, json_type_array)) {
        REQUIRE(json_object_array_length(template) == json_object_array_length(filled));
        for (size_t i = 0; i < json_object_array_length(template); i++)
            require_same_structure(json_object_array_get_idx(template, i),
                                   json_object_array_get_idx(filled, i));
    } else if (json_object_is_type(template, json_type_object)) {
        REQUIRE(json_object_object_length(template) == json_object_object_length(filled));
        json_object_object_foreach (template, key, member)
            require_same_structure(member, json_object_object_get(filled, key));
    } else {
        REQUIRE(slice_equal(exact_json_text(template), exact_json_text(filled)));
    }
}

/* A body's template, then its values. What is sent has the template's keys and lengths. */
static void try_body(struct slice input)
{
    char *text = slice_copy(take_line(&input));
    struct json_object *values = parsed(input);
    struct json_object *filled = nullptr;
    struct buffer body = {};
    struct error error;

    if (fill_json(text, values, &filled, &error)) {
        rpc_put_json(&body, filled);
        struct json_object *template = parsed(slice_of(text));
        struct json_object *sent = parsed(buffer_slice(&body));
        require_same_structure(template, sent);
        json_object_put(template);
        json_object_put(sent);
    }
    json_object_put(filled);
    json_object_put(values);
    buffer_clear(&body);
    free(text);
}

static void check_call(const struct dialogue *dialogue, struct json_object *message)
{
    struct json_object *parameters = json_object_object_get(message, "params");
    struct json_object *annotations = json_object_object_get(dialogue->tool, "annotations");

    REQUIRE(slice_is(rpc_text(parameters, "name"), TOOL));
    REQUIRE(
        json_object_equal(json_object_object_get(parameters, "arguments"), dialogue->arguments));
    REQUIRE(json_object_get_boolean(rpc_member(annotations, "readOnlyHint", json_type_boolean)));
}

static bool write_next(struct dialogue *dialogue)
{
    struct pairs headers = {};
    struct buffer body = {};
    struct error error;
    bool written = dialogue_write(dialogue, &headers, &body, &error);

    for (size_t i = 0; i < headers.count; i++) {
        REQUIRE(header_name_is_valid(slice_of(headers.items[i].name)));
        REQUIRE(!strpbrk(headers.items[i].value, "\r\n"));
    }
    struct json_object *message = parsed(buffer_slice(&body));
    REQUIRE(message || dialogue->state == DIALOGUE_LEAVING);
    REQUIRE((rpc_kind_of(message, 0) == RPC_REQUEST) == dialogue_awaits_response(dialogue));
    if (slice_is(rpc_text(message, "method"), "tools/call"))
        check_call(dialogue, message);
    json_object_put(message);
    pairs_clear(&headers);
    buffer_clear(&body);
    return written;
}

static void answer_question(struct json_object *question)
{
    struct buffer out = {};

    rpc_put_response(&out, question);
    struct json_object *response = parsed(buffer_slice(&out));
    REQUIRE(json_object_equal(json_object_object_get(response, "id"),
                              json_object_object_get(question, "id")));
    json_object_put(response);
    buffer_clear(&out);
}

/* A line is a status, a session's id, a space and a body. */
static bool read_next(struct dialogue *dialogue, struct slice line, int64_t now)
{
    int64_t status = 0;
    struct error error;

    (void)!scan_number(&line, 1, 3, &status);
    struct slice session = scan_until(&line, " ");
    struct json_object *message = parsed(line);
    enum rpc_kind kind = rpc_kind_of(message, dialogue->id);
    struct dialogue_reply reply = {(int)status, kind == RPC_RESPONSE ? message : nullptr, session,
                                   now};

    if (kind == RPC_REQUEST)
        answer_question(message);
    bool read = dialogue_read(dialogue, &reply, &error);
    json_object_put(message);
    return read;
}

/* Returns whether the dialogue ran to its end. */
static bool converse(struct dialogue *dialogue, struct slice *replies, int64_t now)
{
    while (dialogue->state != DIALOGUE_DONE) {
        bool written = write_next(dialogue);
        struct slice line = take_line(replies);
        if (!written || line.size == 0 || !read_next(dialogue, line, now))
            return false;
    }
    return true;
}

/* A tool's arguments, then a server's replies to lookup after lookup. A blank one never comes. */
static void try_dialogue(struct slice input)
{
    struct json_object *arguments = parsed(take_line(&input));
    struct dialogue dialogue = {.tool_name = TOOL};
    struct slice farewells = SLICE("202\n200");
    bool done = true;

    for (int64_t now = 0; input.size > 0; now += SECOND_US * 2 / 3) {
        dialogue_begin(&dialogue, json_object_get(arguments), now);
        done = converse(&dialogue, &input, now);
        REQUIRE(done || !dialogue.output);
    }
    if (dialogue_part(&dialogue, !done))
        REQUIRE(converse(&dialogue, &farewells, 0));
    dialogue_clear(&dialogue);
    json_object_put(arguments);
}

static const struct {
    uint8_t letter;
    void (*try)(struct slice input);
} subjects[] = {
    {'e', try_events}, {'h', try_header}, {'r', try_records},
    {'p', try_path},   {'b', try_body},   {'d', try_dialogue},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; size > 0 && i < COUNT_OF(subjects); i++) {
        if (data[0] == subjects[i].letter)
            subjects[i].try((struct slice){(const char *)data + 1, size - 1});
    }
    return 0;
}
