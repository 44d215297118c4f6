#include "tests/fuzz/session/conversation.h"

#include "protocol/bind.h"
#include "protocol/message.h"
#include "tests/fuzz/session/puppet.h"

#define TERMINATE SLICE("X\0\0\0\4")

static const char *const stock[] = {
    "",
    "SELECT 1",
    "SELECT * FROM t",
    "SELECT * FROM t WHERE a = $1",
    "SELECT now() FROM t",
    "SELECT * FROM pg_prepared_statements",
    "SELECT set_config('app.a', 'x', false) FROM t",
    "SELECT set_config('app.a', $1, true)",
    "SELECT current_setting('application_name')",
    "SELECT version()",
    "SELECT * FROM t; SELECT * FROM u",
    "SELECT * FROM t; COMMIT; DELETE FROM t",
    "SELECT * FROM ground.check('r', '{\"id\": 1}')",
    "SELECT verdict FROM ground.require('r', $1)",
    "SELECT * FROM ground.fetch('{}')",
    "SELEC",
    "DELETE FROM t",
    "EXPLAIN SELECT * FROM t",
    "EXPLAIN EXECUTE a",
    "COPY t TO STDOUT",
    "DECLARE a CURSOR FOR SELECT * FROM t",
    "DECLARE b CURSOR FOR SELECT * FROM t",
    "FETCH 2 FROM a",
    "CLOSE a",
    "CLOSE ALL",
    "PREPARE a AS SELECT * FROM t",
    "EXECUTE a",
    "DEALLOCATE a",
    "DEALLOCATE ALL",
    "DISCARD ALL",
    "BEGIN",
    "BEGIN ISOLATION LEVEL REPEATABLE READ",
    "COMMIT",
    "COMMIT AND CHAIN",
    "ROLLBACK",
    "SAVEPOINT a",
    "RELEASE a",
    "ROLLBACK TO a",
    "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE, DEFERRABLE",
    "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "SET application_name = 'x'",
    "SET LOCAL statement_timeout = '50s'",
    "SET TimeZone = 'CET'",
    "SET NAMES 'LATIN1'",
    "SET client_min_messages = error",
    "SET ground.match = ''",
    "SET ROLE postgres",
    "RESET TimeZone",
    "RESET ALL",
    "SHOW TimeZone",
    "SHOW transaction_isolation",
    "SHOW CLIENTS",
    "RELOAD",
    "UNLISTEN *",
};

static unsigned read_number(struct cursor *input)
{
    return (uint8_t)(cursor_u8(input) - '0');
}

static struct slice read_name(struct cursor *input)
{
    struct slice name = cursor_bytes(input, 1);
    return name.size && *name.data >= 'a' && *name.data <= 'c' ? name : SLICE("");
}

static struct slice read_sql(struct cursor *input)
{
    uint8_t pick = cursor_u8(input);
    const char *end = pick == '"' ? memchr(input->rest.data, '"', input->rest.size) : nullptr;

    if (!end)
        return slice_of(stock[pick % COUNT_OF(stock)]);
    struct slice text = cursor_bytes(input, (size_t)(end - input->rest.data));
    cursor_u8(input);
    return text;
}

static void put_parse(struct buffer *out, struct slice name, struct slice sql)
{
    size_t mark = message_begin(out, FRONTEND_PARSE);

    buffer_put_string(out, name);
    buffer_put_string(out, sql);
    buffer_put_u16(out, 0);
    message_end(out, mark);
}

static void put_bind(struct buffer *out, struct slice portal, struct slice statement, size_t count)
{
    const struct slice values[] = {SLICE("{\"id\": 1}"), {}};
    size_t mark = message_begin(out, FRONTEND_BIND);

    buffer_put_string(out, portal);
    buffer_put_string(out, statement);
    bind_put_text(out, values, count % (COUNT_OF(values) + 1));
    message_end(out, mark);
}

static void put_about(struct buffer *out, unsigned char type, uint8_t kind, struct slice name)
{
    size_t mark = message_begin(out, type);

    buffer_put_u8(out, kind);
    buffer_put_string(out, name);
    message_end(out, mark);
}

static void put_execute(struct buffer *out, struct slice portal, uint32_t limit)
{
    size_t mark = message_begin(out, FRONTEND_EXECUTE);

    buffer_put_string(out, portal);
    buffer_put_u32(out, limit);
    message_end(out, mark);
}

/* Returns false if it is one that ends a connection. */
static bool read_any_message(struct conversation *conversation, struct cursor *input)
{
    uint8_t type = cursor_u8(input);
    struct slice body = cursor_bytes(input, read_number(input));

    if (type && strchr("BCDEFHPQScdf", type)) {
        message_put(&conversation->messages, (struct message){type, body});
        return true;
    }
    conversation->farewell = type % 2 ? SLICE("p\0\0\0\4") : SLICE("Q\0\0\0\3");
    return false;
}

static void read_message(struct buffer *out, uint8_t step, struct cursor *input)
{
    struct slice name = strchr("PBDdCcE", step) ? read_name(input) : SLICE("");

    if (step == 'Q') {
        message_put_string(out, FRONTEND_QUERY, read_sql(input));
    } else if (step == 'P') {
        put_parse(out, name, read_sql(input));
    } else if (step == 'B') {
        struct slice statement = read_name(input);
        put_bind(out, name, statement, read_number(input));
    } else if (step == 'D' || step == 'd') {
        put_about(out, FRONTEND_DESCRIBE, step == 'D' ? 'P' : 'S', name);
    } else if (step == 'C' || step == 'c') {
        put_about(out, FRONTEND_CLOSE, step == 'C' ? 'P' : 'S', name);
    } else if (step == 'E') {
        put_execute(out, name, read_number(input) % 8);
    } else if (step == 'U') {
        put_parse(out, name, read_sql(input));
        put_bind(out, name, name, 0);
        put_about(out, FRONTEND_DESCRIBE, 'P', name);
        put_execute(out, name, 0);
    } else if (step == 'S' || step == 'H' || step == 'F') {
        message_put_empty(out, step);
    }
}

static void read_plot(struct buffer *plots, struct cursor *input)
{
    struct plot plot = {.rows = read_number(input) % 8};

    plot.fate = read_number(input) % FATE_COUNT;
    plot.step = read_number(input) % 10;
    buffer_put(plots, (struct slice){(const char *)&plot, sizeof plot});
}

/* Returns false after the last. */
static bool read_step(struct conversation *conversation, struct cursor *input)
{
    uint8_t step = cursor_u8(input);

    if (step == '!')
        return read_any_message(conversation, input);
    if (step == '@') {
        conversation->client = read_number(input);
    } else if (step == '/') {
        conversation->write_size = read_number(input) + 1;
    } else if (step == '^') {
        conversation->vanish_after = read_number(input);
    } else if (step == '%' || step == '$') {
        conversation->failing = 10 * read_number(input);
        conversation->failing += read_number(input);
        conversation->keeps_failing = step == '$';
    } else if (step == '~') {
        read_plot(&conversation->plots, input);
    } else if (step) {
        read_message(&conversation->messages, step, input);
    }
    return step != 'X' && input->rest.size && !input->failed;
}

void conversation_read(struct conversation *conversation, struct slice input)
{
    struct cursor cursor = cursor_on(input);

    *conversation = (struct conversation){.farewell = TERMINATE, .write_size = SIZE_MAX};
    while (read_step(conversation, &cursor))
        continue;
    message_put_empty(&conversation->messages, FRONTEND_SYNC);
}

void conversation_clear(struct conversation *conversation)
{
    buffer_clear(&conversation->messages);
    buffer_clear(&conversation->plots);
}
