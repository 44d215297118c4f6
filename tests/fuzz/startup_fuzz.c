/*
 * All that a stranger can send. The decoders read the input directly. Then the real login machine
 * gets it through a pair of sockets, on this thread. No user is trusted and the passwords are
 * unknown, so nobody may get in; what only a user can reach is called with the packet itself.
 */
#include "protocol/cursor.h"
#include "protocol/login/greeting.h"
#include "protocol/login/options.h"
#include "protocol/login/preamble.h"
#include "proxy/login/caller.h"
#include "proxy/server/staff.h"
#include "proxy/watch/instruments.h"
#include "runtime/log.h"
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEY "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define INI                                                               \
    "[proxy]\nlisten = 127.0.0.1:0\nworkers = 1\naudit_log = /dev/null\n" \
    "trusted_proxies = 127.0.0.2\n"                                       \
    "[user agent]\npassword = SCRAM-SHA-256$1:c2FsdA==$" KEY ":" KEY "\nctx.pinned = 1\n"

enum {
    PREFIXES = 64,
    MOST_SENT = 96 << 10, /* a socket takes this much without waiting */
};

static struct staff staff;

/* Takes the place of the real one, since every input is a failed login. */
void log_line(enum log_level level, const char *, ...)
{
    REQUIRE(level != LOG_LEVEL_ERROR);
}

static void set_up()
{
    struct faults faults = {};
    struct error error;
    struct config *config = config_from_text(SLICE(INI), SLICE("sources: {}"), &faults);

    staff.home = loop_new();
    REQUIRE(config && staff.home && instruments_start(&staff, config, &error) &&
            staff_prepare(&staff, config, &error));
    listeners_close(&staff.listeners);
    config_release(config);
}

static void check_error(const struct error *error)
{
    REQUIRE(strlen(error->sqlstate) == 5 && *error->message);
    REQUIRE(slice_is_utf8(slice_of(error->message)) && slice_is_utf8(slice_of(error->detail)));
}

/* Any value survives `options`, if it is escaped as the hint says. */
static void check_escaping(struct slice value)
{
    struct buffer text = {};
    struct slice name;
    struct slice read;
    struct error error;

    buffer_put(&text, SLICE("-c n="));
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] == '\\' || isspace((unsigned char)value.data[i]))
            buffer_put_u8(&text, '\\');
        buffer_put_u8(&text, (uint8_t)value.data[i]);
    }
    struct options options = {.rest = buffer_slice(&text)};
    REQUIRE(options_next(&options, &name, &read, &error) && !options_remain(&options));
    REQUIRE(slice_is(name, "n") && slice_equal(read, value));
    buffer_clear(&options.word);
    buffer_clear(&text);
}

static void check_caller(const struct startup *startup)
{
    struct caller caller = {.config = staff_config(&staff), .user = staff.config->users};
    struct error error = {};

    if (caller_build(&caller, startup, &error)) {
        REQUIRE(strcmp(pairs_get(&caller.context, SLICE("pinned")), "1") == 0);
        REQUIRE(caller.match || !startup_names(&startup->ground, SLICE("ground.match")));
    } else {
        check_error(&error);
    }
    caller_clear(&caller);
}

static void check_parameters(struct slice parameters)
{
    struct startup startup = {};
    struct error error = {};

    if (startup_read(&startup, parameters, &error)) {
        REQUIRE(*startup.user && *startup.database);
        for (size_t i = 0; i < startup.settings.count; i++) {
            REQUIRE(!slice_starts_folded(slice_of(startup.settings.items[i].name), "ground."));
            check_escaping(slice_of(startup.settings.items[i].value));
        }
        check_caller(&startup);
    } else {
        check_error(&error);
    }
    startup_clear(&startup);
}

static void check_greeting(struct slice bytes)
{
    struct slice rest = bytes;
    struct greeting greeting;
    struct error error;
    enum decoded whole = greeting_next(&rest, &greeting, &error);

    if (whole == DECODED_COMPLETE && greeting.kind == GREETING_STARTUP)
        check_parameters(greeting.parameters);
    for (size_t size = 0; size < bytes.size && size < PREFIXES; size++) {
        enum decoded part = greeting_next(&(struct slice){bytes.data, size}, &greeting, &error);
        REQUIRE(part == DECODED_NEED_MORE ||
                (part == whole && (whole == DECODED_INVALID || size >= bytes.size - rest.size)));
    }
}

static void take_turn(struct worker *worker)
{
    event_base_loop(loop_base(worker->loop), EVLOOP_NONBLOCK);
}

/* Sends the bytes in two parts, hangs up, and gathers the answer until the login has gone. */
static void converse(const char *from, struct slice bytes, size_t split, struct buffer *answer)
{
    struct worker *worker = staff_worker(&staff, 0);
    struct peer peer = {.local = true, .has_ip = true};
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(ip_parse(slice_of(from), &peer.ip));
    peer.fd = ends[1];
    staff.listeners.arrived(staff.listeners.context, &peer);
    send(ends[0], bytes.data, split, MSG_NOSIGNAL);
    take_turn(worker);
    send(ends[0], bytes.data + split, bytes.size - split, MSG_NOSIGNAL);
    shutdown(ends[0], SHUT_WR);
    while (worker->login_count)
        take_turn(worker);
    take_turn(worker);
    REQUIRE(staff.clients == 0);

    char chunk[4096];
    for (ssize_t size; (size = recv(ends[0], chunk, sizeof chunk, 0)) > 0;)
        buffer_put(answer, (struct slice){chunk, (size_t)size});
    close(ends[0]);
}

/* The answer is whole messages, none of which lets the client in, and an error is the last. */
static void check_machine(const char *from, struct slice bytes)
{
    struct buffer answer = {};
    struct message message;

    bytes.size = bytes.size < MOST_SENT ? bytes.size : MOST_SENT;
    size_t split = bytes.size ? (unsigned char)bytes.data[bytes.size - 1] % bytes.size : 0;
    converse(from, bytes, split, &answer);

    struct slice rest = buffer_slice(&answer);
    while (slice_starts(rest, "N")) /* encryption is declined */
        rest = slice_after(rest, 1);
    while (rest.size) {
        REQUIRE(message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE);
        struct cursor body = cursor_on(message.body);
        if (message.type == BACKEND_AUTHENTICATION)
            REQUIRE(cursor_u32(&body) != AUTHENTICATION_OK);
        else
            REQUIRE(message.type == BACKEND_NEGOTIATE_VERSION ||
                    (message.type == BACKEND_ERROR && rest.size == 0));
    }
    buffer_clear(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = fuzz_slice(data, size);

    if (!staff.home)
        set_up();
    check_greeting(bytes);
    /* Random changes seldom leave a packet's length right. */
    check_parameters(slice_after(bytes, 2 * sizeof(uint32_t)));
    check_machine("127.0.0.1", bytes);
    if (preamble_begins(bytes))
        check_machine("127.0.0.2", bytes);
    return 0;
}
