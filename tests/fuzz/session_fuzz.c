/*
 * A client logs in to a real worker and holds a conversation, while its Source fails, memory runs
 * out or the configuration changes. Each message must get the replies that the protocol gives it,
 * rows must come whole, once and in order, and none may come from a result that fails the match.
 */
#include "protocol/result.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/session/puppet.h"
#include "tests/fuzz/session/rig.h"
#include "tests/fuzz/session/scarcity.h"

enum {
    MOST_RESULTS = 4096,
    GONE = 0, /* in place of a reply's type */
};

struct hearing {
    const struct client *client;
    struct message reply; /* the next, which has not been accounted for */
    char fatal[6];        /* the SQLSTATE that ended the connection, or "" */
    bool skipping;        /* after an error, until Sync */
    uint8_t next_row[MOST_RESULTS];
};

static void read_fields(struct cursor *body)
{
    REQUIRE(message_error_field(body->rest, 'C').size == 5);
    REQUIRE(message_error_field(body->rest, 'M').size > 0);
    while (cursor_u8(body))
        cursor_string(body);
}

static void require_well_formed(struct message reply)
{
    struct cursor body = cursor_on(reply.body);

    if (reply.type == BACKEND_ERROR || reply.type == BACKEND_NOTICE)
        read_fields(&body);
    for (unsigned count = strchr("TDdtH", reply.type) ? cursor_u16(&body) : 0; count; count--) {
        if (reply.type == BACKEND_ROW_DESCRIPTION)
            result_read_column(&body);
        else if (reply.type == BACKEND_PARAMETER_DESCRIPTION)
            cursor_u32(&body);
        else
            cursor_value(&body);
    }
    if (reply.type == BACKEND_COPY_OUT)
        cursor_u8(&body);
    if (reply.type == BACKEND_READY)
        REQUIRE(memchr("ITE", cursor_u8(&body), 3));
    if (reply.type == BACKEND_PARAMETER_STATUS)
        cursor_string(&body);
    if (reply.type == BACKEND_PARAMETER_STATUS || reply.type == BACKEND_COMMAND_COMPLETE)
        REQUIRE(cursor_string(&body).size || reply.type == BACKEND_PARAMETER_STATUS);
    REQUIRE(cursor_finished(&body) || reply.type == BACKEND_AUTHENTICATION ||
            reply.type == BACKEND_KEY_DATA);
}

/* Moves on to the next reply, past those that may come at any time. */
static void advance(struct hearing *hearing)
{
    struct message *reply = &hearing->reply;

    while (rig_receive(reply)) {
        REQUIRE(!*hearing->fatal);
        require_well_formed(*reply);
        if (reply->type == BACKEND_ERROR &&
            slice_is(message_error_field(reply->body, 'S'), "FATAL"))
            memcpy(hearing->fatal, message_error_field(reply->body, 'C').data, 5);
        else if (reply->type != BACKEND_NOTICE && reply->type != BACKEND_PARAMETER_STATUS)
            return;
    }
    reply->type = GONE;
}

static bool accept_one_of(struct hearing *hearing, const char *types)
{
    if (hearing->reply.type == GONE || !strchr(types, hearing->reply.type))
        return false;
    advance(hearing);
    return true;
}

static void expect(struct hearing *hearing, const char *types)
{
    if (hearing->reply.type == GONE || accept_one_of(hearing, types))
        return;
    fprintf(stderr, "expected one of \"%s\", but got '%c'\n", types, hearing->reply.type);
    abort();
}

/* Returns false if an error came instead. */
static bool expect_unless_error(struct hearing *hearing, const char *types)
{
    hearing->skipping = accept_one_of(hearing, "E");
    if (!hearing->skipping)
        expect(hearing, types);
    return !hearing->skipping;
}

/* Returns whether its result has more rows. */
static bool check_row(struct hearing *hearing)
{
    struct cursor row = cursor_on(hearing->reply.body);
    struct stamp stamp;

    cursor_u16(&row);
    cursor_value(&row);
    struct slice value = cursor_value(&row);
    if (value.size != sizeof stamp || memcmp(value.data, STAMP_MAGIC, sizeof stamp.magic) != 0)
        return false; /* the proxy made it */
    memcpy(&stamp, value.data, sizeof stamp);
    REQUIRE(!hearing->client->confined);
    REQUIRE(!hearing->client->matched || stamp.flags != STAMP_MISMATCH);
    REQUIRE(stamp.result >= MOST_RESULTS || stamp.row == hearing->next_row[stamp.result]++);
    return stamp.row + 1 < stamp.rows;
}

static bool expect_result(struct hearing *hearing, uint32_t limit)
{
    bool copies = accept_one_of(hearing, "H");
    bool unfinished = false;
    uint32_t count = 0;

    for (; hearing->reply.type == (copies ? BACKEND_COPY_DATA : BACKEND_DATA_ROW); count++) {
        unfinished = check_row(hearing);
        advance(hearing);
    }
    REQUIRE(copies || !limit || count <= limit);
    if (!copies && limit && count == limit)
        return expect_unless_error(hearing, "s");
    if (unfinished)
        return expect_unless_error(hearing, "");
    return (!copies || expect_unless_error(hearing, "c")) && expect_unless_error(hearing, "CI");
}

static void expect_ready(struct hearing *hearing)
{
    expect(hearing, "Z");
    hearing->skipping = false;
}

static void expect_results(struct hearing *hearing)
{
    do
        accept_one_of(hearing, "T");
    while (expect_result(hearing, 0) && hearing->reply.type != BACKEND_READY &&
           hearing->reply.type != GONE);
}

static void expect_answer(struct hearing *hearing, struct message message)
{
    struct cursor body = cursor_on(message.body);

    switch (hearing->skipping && message.type != FRONTEND_SYNC ? FRONTEND_FLUSH : message.type) {
    case FRONTEND_QUERY:
        expect_results(hearing);
        expect_ready(hearing);
        break;
    case FRONTEND_FUNCTION_CALL:
        expect(hearing, "E");
        expect_ready(hearing);
        break;
    case FRONTEND_SYNC:
        expect_ready(hearing);
        break;
    case FRONTEND_PARSE:
        expect_unless_error(hearing, "1");
        break;
    case FRONTEND_BIND:
        expect_unless_error(hearing, "2");
        break;
    case FRONTEND_CLOSE:
        expect_unless_error(hearing, "3");
        break;
    case FRONTEND_DESCRIBE:
        if (cursor_u8(&body) != 'S' || expect_unless_error(hearing, "t"))
            expect_unless_error(hearing, "Tn");
        break;
    case FRONTEND_EXECUTE:
        cursor_string(&body);
        uint32_t limit = cursor_u32(&body);
        expect_result(hearing, limit <= INT32_MAX ? limit : 0);
        break;
    default: /* it has no answer */
        break;
    }
}

static void hear(struct hearing *hearing, const struct conversation *conversation)
{
    struct slice sent = buffer_slice(&conversation->messages);
    struct message message;

    advance(hearing);
    expect(hearing, "R");
    bool logged_in = hearing->reply.type != GONE;
    expect(hearing, "K");
    expect_ready(hearing);
    bool answered = false;
    while (hearing->reply.type != GONE &&
           message_next(&sent, SIZE_MAX, &message) == DECODED_COMPLETE) {
        answered = !sent.size;
        if (answered)
            rig_send(conversation->farewell);
        expect_answer(hearing, message);
    }
    REQUIRE(hearing->reply.type == GONE);

    /* Only the Source's failure at the login, or a lack of memory, may end it sooner. */
    if (rig_has_vanished() || scarcity_has_struck() || (!logged_in && conversation->plots.end))
        return;
    REQUIRE(answered);
    REQUIRE(slice_is(slice_of(hearing->fatal),
                     slice_starts(conversation->farewell, "X") ? "" : SQLSTATE_PROTOCOL_VIOLATION));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct conversation conversation;

    conversation_read(&conversation, fuzz_slice(data, size));
    hear(&(struct hearing){.client = rig_connect(&conversation)}, &conversation);
    rig_hang_up();
    conversation_clear(&conversation);
    return 0;
}
