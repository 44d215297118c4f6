#include "tests/fuzz/session/rig.h"

#include "proxy/login/login.h"
#include "proxy/pool/pool.h"
#include "proxy/server/staff.h"
#include "proxy/session/session.h"
#include "proxy/watch/instruments.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/session/puppet.h"
#include "tests/fuzz/session/scarcity.h"

#include <sys/socket.h>
#include <unistd.h>

#define USER(name, keys) "[user " name "]\nauth = trust\nsources = mirror, plain\n" keys "\n"
#define RULE_QUERY "SELECT status FROM orders"

enum {
    SOCKET_BYTES = 16 << 10
};

static const char ini[] = "[proxy]\nlisten = 127.0.0.1:0\nworkers = 1\naudit_log = off\n" //
    USER("agent", "") USER("admin", "admin = true") USER("capped", "max_rows = 3")
        USER("host", "sql = false");

static const char yaml[] = "sources: {mirror: {adapter: mirror, pool_size: 2},\n"
                           "          plain: {adapter: plain, pool_size: 2}}\n"
                           "rules: {r: {args: {id: {ground: {source: mirror,\n"
                           "  query: '" RULE_QUERY " WHERE id = %(value)s',\n"
                           "  match: [{column: status, value: ok}]}}}}}\n";

static const struct client clients[] = {
    {"agent", "mirror", ""},     {"agent", "mirror", "-c ground.match=status=ok", .matched = true},
    {"agent", "plain", ""},      {"agent", "plain", "-c ground.match=status=ok", .matched = true},
    {"agent", "groundwire", ""}, {"admin", "mirror", "-c TimeZone=CET -c application_name=a"},
    {"capped", "mirror", ""},    {"host", "mirror", "", .confined = true},
};

static struct staff staff;
static struct worker *worker;
static struct config *configs[2]; /* with Sources of their own, so that a reload loses a lease */

static struct {
    const struct conversation *conversation;
    int fd;
    struct event readable;
    struct buffer out;
    struct buffer in;
    size_t taken; /* the last reply, which is still at the front of `in` */
    bool ended;
    unsigned turns;
    uint32_t process;
    uint32_t secret;
} line;

static void adopt(struct config *config)
{
    config_assign(&worker->config, config);
    sessions_reload(worker);
    pools_retire(worker);
}

static void reload()
{
    adopt(configs[worker->config == configs[0]]);
}

static void cancel()
{
    session_cancel(worker, line.process, line.secret);
}

static void set_up()
{
    struct faults faults = {};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        configs[i] = config_from_text(slice_of(ini), slice_of(yaml), &faults);
        fprintf(stderr, "%.*s", SLICE_ARGS(buffer_slice(&faults.text)));
        REQUIRE(configs[i] != nullptr);
    }
    REQUIRE(staff_prepare(&staff, configs[0], &error));
    listeners_close(&staff.listeners);
    worker = staff_worker(&staff, 0);
    staff.home = worker->loop;
    REQUIRE(instruments_start(&staff, configs[0], &error));
}

/* Unless `busy`, or the Sources have work, it waits for an event. So a hang is one. */
static void turn(bool busy)
{
    scarcity_apply(true);
    busy |= puppets_step();
    event_base_loop(loop_base(worker->loop), busy ? EVLOOP_NONBLOCK : EVLOOP_ONCE);
    scarcity_apply(false);
}

static void on_readable(evutil_socket_t fd, short, void *)
{
    bool applied = scarcity_apply(false);
    ssize_t size = recv(fd, buffer_reserve(&line.in, SOCKET_BYTES), SOCKET_BYTES, 0);

    if (size > 0)
        line.in.end += (size_t)size;
    else
        line.ended = true;
    /* One read in a turn, so that the proxy's output backs up. */
    event_base_loopbreak(loop_base(worker->loop));
    scarcity_apply(applied);
}

static bool send_some()
{
    struct slice out = buffer_slice(&line.out);
    size_t most = line.conversation->write_size;
    ssize_t sent =
        out.size ? send(line.fd, out.data, out.size < most ? out.size : most, MSG_NOSIGNAL) : 0;

    if (sent > 0)
        buffer_consume(&line.out, (size_t)sent);
    return sent > 0;
}

static void put_startup(struct buffer *out, const struct client *client)
{
    buffer_put_u32(out, 0);
    buffer_put_u32(out, 3 << 16);
    buffer_printf(out, "user%c%s%cdatabase%c%s%coptions%c%s%c%c", 0, client->user, 0, 0,
                  client->database, 0, 0, client->options, 0, 0);
    buffer_patch_u32(out, 0, (uint32_t)buffer_size(out));
}

const struct client *rig_connect(const struct conversation *conversation)
{
    const struct client *client = &clients[conversation->client % COUNT_OF(clients)];
    int ends[2];

    if (!worker)
        set_up();
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    memset(&line, 0, sizeof line);
    line.conversation = conversation;
    line.fd = ends[0];
    event_assign(&line.readable, loop_base(worker->loop), line.fd, EV_READ | EV_PERSIST,
                 on_readable, nullptr);
    event_add(&line.readable, nullptr);
    put_startup(&line.out, client);
    buffer_put(&line.out, buffer_slice(&conversation->messages));

    puppets_begin(&(struct puppetry){buffer_slice(&conversation->plots), client->matched,
                                     client->confined, RULE_QUERY, cancel, reload});
    scarcity_plan(conversation->failing, conversation->keeps_failing);
    staff.duties++;
    loop_defer(worker->loop, login_new(worker, &(struct peer){ends[1], .local = true}));
    return client;
}

void rig_send(struct slice bytes)
{
    buffer_put(&line.out, bytes);
}

bool rig_has_vanished()
{
    return line.conversation->vanish_after && line.turns >= line.conversation->vanish_after;
}

bool rig_receive(struct message *reply)
{
    buffer_consume(&line.in, line.taken);
    line.taken = 0;
    for (; !rig_has_vanished(); line.turns++) {
        struct slice input = buffer_slice(&line.in);
        enum decoded decoded = message_next(&input, SIZE_MAX, reply);
        REQUIRE(decoded != DECODED_INVALID);
        if (decoded == DECODED_COMPLETE) {
            line.taken = MESSAGE_HEADER_BYTES + reply->body.size;
            break;
        }
        if (line.ended)
            break;
        turn(send_some());
    }
    if (line.taken && reply->type == BACKEND_KEY_DATA) {
        struct cursor key = cursor_on(reply->body);
        line.process = cursor_u32(&key);
        line.secret = cursor_u32(&key);
    }
    return line.taken;
}

static bool pools_are_at_rest()
{
    for (size_t i = 0; i < worker->config->source_count; i++) {
        struct pool_facts facts = pool_facts_of(worker, worker->config->sources[i]);
        if (facts.busy || facts.waiting)
            return false;
    }
    return true;
}

void rig_hang_up()
{
    event_del(&line.readable);
    close(line.fd);
    buffer_clear(&line.in);
    buffer_clear(&line.out);
    /* One duty is the worker's own. */
    for (turn(true); staff.duties > 1 || !pools_are_at_rest(); turn(false))
        continue;
    scarcity_plan(0, false);
    REQUIRE(staff.clients == 0);

    /* The next client starts with nothing cached or spare, and what is left has leaked. */
    sessions_clear(worker);
    REQUIRE(sessions_init(worker));
}
