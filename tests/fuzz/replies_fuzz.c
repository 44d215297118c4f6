/*
 * The PostgreSQL link against a model of its server. The input is a script of moves: the pool asks,
 * abandons and pauses, timers run out, and the server answers, fails, or sends any bytes at all.
 */
#include "tests/fuzz/fuzz.h"

#include "adapters/postgres/link.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_ASKERS = 64,
    ROWS = 2,
};

static const struct function_use uses[] = {{"lower", 1, true}, {"nextval", 1, true}};

static const struct statement statements[] = {
    {STATEMENT_QUERY, .text = {"TABLE a", 7}},
    {STATEMENT_QUERY, .text = {"TABLE b", 7}},
    {STATEMENT_QUERY, .text = {"TABLE lower", 11}, .functions = uses, .function_count = 1},
    {STATEMENT_QUERY, .text = {"TABLE nextval", 13}, .functions = uses, .function_count = 2},
};

struct asker {
    struct request request;
    bool waiting;
    unsigned rows;
    char bind[11];   /* one parameter, which is the asker's own mark */
    char setting[6]; /* likewise, if it has a setting at all */
};

static struct world {
    struct postgres_link *link;
    struct asker askers[MOST_ASKERS];
    size_t asker_count;
    struct lease *lease;
    bool lied; /* so answers may be wrong, but must still be safe */

    int fd;
    struct buffer heard;
    struct buffer said;
    char status;
    bool skipping; /* until the next Sync */
    unsigned savepoints;
    struct pairs prepared;
    char portal[64];   /* the start of its text */
    char values[3][9]; /* and of its parameters */
    char setting;
} world;

/* The server */

static void say(unsigned char type, struct slice body)
{
    message_put(&world.said, (struct message){type, body});
}

static void say_row(const struct slice *values, size_t count)
{
    size_t mark = message_begin(&world.said, BACKEND_DATA_ROW);

    buffer_put_u16(&world.said, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        buffer_put_u32(&world.said, (uint32_t)values[i].size);
        buffer_put(&world.said, values[i]);
    }
    message_end(&world.said, mark);
}

static void say_error(const char *sqlstate)
{
    struct error error;

    error_set(&error, sqlstate, "failed");
    message_put_error(&world.said, SEVERITY_ERROR, &error);
    world.skipping = true;
    world.status = world.status == 'I' ? 'I' : 'E';
}

/* Only a link that was lied to asks for what cannot be done. */
static void say_impossible()
{
    REQUIRE(world.lied);
    say_error("26000");
}

static void on_parse(struct cursor *body)
{
    struct slice name = cursor_string(body);

    if (name.size && pairs_get(&world.prepared, name)) {
        say_impossible();
        return;
    }
    REQUIRE(pairs_set(&world.prepared, name, cursor_string(body)));
    say(BACKEND_PARSE_COMPLETE, SLICE(""));
}

static void on_bind(struct cursor *body)
{
    struct bind bind;
    struct error error;

    cursor_string(body);
    const char *text = pairs_get(&world.prepared, cursor_string(body));
    REQUIRE(bind_decode(body->rest, &bind, &error));
    if (!text) {
        say_impossible();
        return;
    }
    snprintf(world.portal, sizeof world.portal, "%s", text);
    struct cursor values = cursor_on(bind.values);
    for (size_t i = 0; i < bind.count; i++) {
        struct slice value = cursor_value(&values);
        snprintf(world.values[i], sizeof world.values[i], "%.*s", SLICE_ARGS(value));
    }
    say(BACKEND_BIND_COMPLETE, SLICE(""));
}

static bool runs(const char *prefix)
{
    return slice_starts(slice_of(world.portal), prefix);
}

/* Returns the tag. */
static const char *run_query()
{
    struct slice first = slice_of(world.values[0]);

    REQUIRE(world.status == 'T');
    if (runs("TABLE")) {
        REQUIRE(world.lied || !runs("TABLE nextval"));
        for (int i = 0; i < ROWS; i++)
            say_row((struct slice[]){first, slice_of(world.portal), {&world.setting, 1}}, 3);
    } else if (runs("SELECT pg_catalog.set_config")) {
        world.setting = world.values[1][0];
    } else if (runs("SELECT $1::name")) {
        const char *finding = slice_is(first, "nextval") ? "v" : "c";
        say_row((struct slice[]){first, SLICE("\0\0\0\1"), SLICE("\1"), slice_of(finding)}, 4);
    } else {
        say_row((struct slice[]){first, SLICE("value")}, 2);
    }
    return "SELECT 1";
}

/* Returns the tag, or NULL if it cannot be run now. */
static const char *run_portal()
{
    if (runs("ROLLBACK")) {
        bool whole = !runs("ROLLBACK TO");
        if (!whole && !world.savepoints)
            return nullptr;
        world.status = whole ? 'I' : 'T';
        world.savepoints = whole ? 0 : world.savepoints;
        world.setting = 0;
        return "ROLLBACK";
    }
    if (runs("BEGIN") && world.status == 'I') {
        REQUIRE(strstr(world.portal, "READ ONLY") != nullptr);
        world.status = 'T';
        return "BEGIN";
    }
    if (runs("BEGIN") || world.status != 'T' || (runs("RELEASE") && !world.savepoints))
        return nullptr;
    if (runs("SAVEPOINT") || runs("RELEASE")) {
        world.savepoints = runs("SAVEPOINT") ? world.savepoints + 1 : world.savepoints - 1;
        return runs("SAVEPOINT") ? "SAVEPOINT" : "RELEASE";
    }
    if (runs("RESET")) {
        world.setting = 0;
        return "RESET";
    }
    if (runs("DEALLOCATE")) {
        pairs_clear(&world.prepared);
        return "DEALLOCATE ALL";
    }
    return run_query();
}

static void on_execute()
{
    const char *tag = run_portal();

    if (tag)
        message_put_string(&world.said, BACKEND_COMMAND_COMPLETE, slice_of(tag));
    else
        say_impossible();
}

static void answer(struct message message, const char *sqlstate)
{
    struct cursor body = cursor_on(message.body);

    if (message.type == FRONTEND_SYNC) {
        world.skipping = false;
        say(BACKEND_READY, (struct slice){&world.status, 1});
    } else if (world.skipping) {
        return;
    } else if (sqlstate) {
        say_error(sqlstate);
    } else if (message.type == FRONTEND_PARSE) {
        on_parse(&body);
    } else if (message.type == FRONTEND_BIND) {
        on_bind(&body);
    } else if (message.type == FRONTEND_EXECUTE) {
        on_execute();
    } else if (message.type == FRONTEND_CLOSE) {
        say(BACKEND_CLOSE_COMPLETE, SLICE(""));
    } else {
        REQUIRE(message.type == FRONTEND_DESCRIBE);
        if (cursor_u8(&body) == 'S')
            say(BACKEND_PARAMETER_DESCRIPTION, SLICE("\0\0"));
        say(BACKEND_ROW_DESCRIPTION, SLICE("\0\0"));
    }
}

/* Answers up to `count` messages, or fails them with `sqlstate`. */
static void serve(size_t count, const char *sqlstate)
{
    char bytes[4096];
    struct message message;

    for (ssize_t size; (size = recv(world.fd, bytes, sizeof bytes, 0)) > 0;)
        buffer_put(&world.heard, (struct slice){bytes, (size_t)size});
    for (; count && buffer_size(&world.heard); count--) {
        struct slice rest = buffer_slice(&world.heard);
        REQUIRE(message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE);
        answer(message, sqlstate);
        buffer_consume(&world.heard, buffer_size(&world.heard) - rest.size);
    }
}

/* The pool and its askers */

static struct asker *waiting_asker(struct request *request)
{
    struct asker *asker = CONTAINER_OF(request, struct asker, request);

    REQUIRE(asker->waiting);
    return asker;
}

static void on_reply(struct request *request, struct message message)
{
    struct asker *asker = waiting_asker(request);
    struct cursor row = cursor_on(message.body);

    asker->rows += message.type == BACKEND_DATA_ROW;
    if (world.lied || message.type != BACKEND_DATA_ROW)
        return;
    cursor_u16(&row);
    REQUIRE(slice_equal(cursor_value(&row), (struct slice){&asker->bind[8], 1}));
    REQUIRE(slice_equal(cursor_value(&row), request->statement->text));
    REQUIRE(slice_equal(cursor_value(&row), (struct slice){&asker->setting[4], 1}));
}

static void on_finished(struct link *, struct request *request)
{
    struct asker *asker = waiting_asker(request);
    unsigned rows = request->goal == REQUEST_EXECUTE ? ROWS : 0;

    REQUIRE(world.lied || request->sqlstate[0] || asker->rows == rows);
    asker->waiting = false;
}

static void on_returned(struct link *, struct request *request, const struct error *)
{
    struct asker *asker = waiting_asker(request);

    REQUIRE(asker->rows == 0);
    asker->waiting = false;
}

static void on_changed(struct link *link)
{
    for (size_t i = 0; link->state != LINK_BUSY && i < world.asker_count; i++)
        REQUIRE(!world.askers[i].waiting);
    if (link->state == LINK_READY && !world.lied)
        REQUIRE(world.status == (world.lease ? 'T' : 'I') && !world.savepoints && !world.setting);
}

static void submit(uint8_t choice)
{
    static const enum request_goal goals[] = {REQUEST_EXECUTE, REQUEST_EXECUTE, REQUEST_BIND,
                                              REQUEST_DESCRIBE};
    struct asker *asker = &world.askers[world.asker_count++];
    struct request *request = &asker->request;
    char mark = (char)('0' + world.asker_count);
    struct error error;

    *asker = (struct asker){.waiting = true, .bind = {0, 0, 0, 1, 0, 0, 0, 1, mark}};
    REQUIRE(bind_decode((struct slice){asker->bind, sizeof asker->bind}, &request->bind, &error));
    request->statement = &statements[choice & 3];
    request->goal = goals[choice >> 2 & 3];
    request->repeated = choice & 16;
    request->lease = world.lease;
    request->reply = on_reply;
    request->started = clock_monotonic();
    if (choice & 32) {
        memcpy(asker->setting, (char[]){'a', '.', 'b', 0, mark, 0}, sizeof asker->setting);
        request->session.settings = (struct slice){asker->setting, sizeof asker->setting};
    }
    if (choice & 64)
        request->session.read_back = SLICE("a.b\0");
    if (choice & 128 && world.lease) {
        request->session.portal = SLICE("kept");
        request->session.closed_portals = SLICE("old\0");
    }
    postgres_submit(&world.link->link, request);
}

/* The moves */

static bool make_busy()
{
    bool ready = world.link->link.state == LINK_READY;

    if (ready)
        world.link->link.state = LINK_BUSY;
    return ready;
}

static void ask(struct cursor *script)
{
    size_t count = world.lease ? 1 : 1U + cursor_u8(script) % 4U;

    if (world.asker_count + count > MOST_ASKERS || !make_busy())
        return;
    while (count--)
        submit(cursor_u8(script));
    postgres_flush(&world.link->link);
}

static void toggle_lease(struct cursor *script)
{
    static max_align_t token; /* the link only asks whether there is one */

    if (!world.lease && world.link->link.state == LINK_READY && world.asker_count < MOST_ASKERS) {
        world.lease = (struct lease *)&token;
        ask(script);
    } else if (world.lease && make_busy()) {
        world.lease = nullptr;
        postgres_release(&world.link->link);
    }
}

static void deliver(size_t most)
{
    struct stream *stream = &world.link->stream;
    struct slice bytes = buffer_slice(&world.said);

    bytes.size = bytes.size < most ? bytes.size : most;
    if (stream->paused || !bytes.size)
        return;
    buffer_put(&stream->in, bytes);
    buffer_consume(&world.said, bytes.size);
    stream->handler(stream, STREAM_RECEIVED);
}

static void serve_some(struct cursor *script)
{
    serve(cursor_u8(script), nullptr);
}

static void deliver_some(struct cursor *script)
{
    uint8_t size = cursor_u8(script);
    deliver(size ? size : SIZE_MAX);
}

static void fail_next(struct cursor *script)
{
    static const char *const codes[] = {SQLSTATE_CANCELED, "22012", "42703", "0A000"};
    serve(1, codes[cursor_u8(script) % COUNT_OF(codes)]);
}

static void say_anything(struct cursor *script)
{
    uint8_t type = cursor_u8(script);
    struct slice bytes = cursor_bytes(script, cursor_u8(script));

    world.lied = true;
    if (type)
        say(type, bytes);
    else
        buffer_put(&world.said, bytes);
}

static void resume(struct asker *asker)
{
    asker->request.paused = false;
    if (asker->waiting)
        postgres_resume(&world.link->link);
}

static void meddle(struct cursor *script)
{
    uint8_t choice = cursor_u8(script);
    size_t back = 1U + (choice & 3U);

    if (back > world.asker_count || !world.askers[world.asker_count - back].waiting)
        return;
    struct asker *asker = &world.askers[world.asker_count - back];
    if (choice & 4) {
        asker->waiting = false;
        postgres_abandon(&world.link->link, &asker->request);
    } else if (asker->request.paused) {
        resume(asker);
    } else {
        asker->request.paused = true;
    }
}

static void finish_cancel()
{
    while (world.link->phase == PHASE_CANCELING)
        event_base_loop(loop_base(world.link->link.loop), EVLOOP_ONCE);
}

static void fire(struct event *timer)
{
    if (!evtimer_pending(timer, nullptr) || world.link->link.state == LINK_BROKEN)
        return;
    event_del(timer);
    event_get_callback(timer)(-1, EV_TIMEOUT, event_get_callback_arg(timer));
}

static void pass_time(struct cursor *script)
{
    uint8_t choice = cursor_u8(script);

    world.link->sent_at -= 1000000;
    if (choice & 1)
        fire(&world.link->timer);
    if (choice & 2)
        fire(&world.link->sweeper);
    if (choice & 4)
        finish_cancel();
    if (choice & 8)
        world.link->plans_expire = 0;
}

/* Given a server that behaves from here on, every request ends. */
static void settle()
{
    for (int round = 0; round < 4 * PIPELINE_DEPTH && world.link->link.state == LINK_BUSY;
         round++) {
        for (size_t i = 0; i < world.asker_count; i++)
            resume(&world.askers[i]);
        finish_cancel();
        serve(SIZE_MAX, nullptr);
        deliver(SIZE_MAX);
        fire(&world.link->timer);
    }
    finish_cancel();
    REQUIRE(world.lied || world.link->link.state != LINK_BUSY);
    world.link->stream.handler(&world.link->stream, STREAM_CLOSED);
    REQUIRE(world.link->link.state == LINK_BROKEN);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const moves[])(struct cursor *) = {
        ask, toggle_lease, serve_some, deliver_some, fail_next, say_anything, meddle, pass_time,
    };
    static const struct link_host host = {on_changed, on_finished, on_returned};
    static char name[] = "source";
    static struct loop *loop;
    static struct crew *crew;
    struct postgres_source source = {{.name = name}};
    int fds[2];

    loop = loop ? loop : loop_new();
    crew = crew ? crew : crew_new(1, 0);
    REQUIRE(loop && crew && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    world = (struct world){.link = calloc(1, sizeof *world.link), .fd = fds[0], .status = 'I'};
    REQUIRE(world.link != nullptr);
    world.link->link =
        (struct link){.source = &source.source, .host = &host, .loop = loop, .crew = crew};
    world.link->stream.fd = fds[1];
    world.link->status = 'I';
    REQUIRE(postgres_attach(&world.link->link));

    struct cursor script = cursor_on(fuzz_slice(data, size));
    while (script.rest.size && !script.failed && world.link->link.state != LINK_BROKEN)
        moves[cursor_u8(&script) % COUNT_OF(moves)](&script);
    settle();

    postgres_detach(&world.link->link);
    world.link->runaway = false; /* there is no backend to terminate */
    postgres_close(&world.link->link);
    pairs_clear(&world.prepared);
    buffer_clear(&world.heard);
    buffer_clear(&world.said);
    close(fds[0]);
    close(fds[1]);
    return 0;
}
