/* What becomes of a request's replies: the match, the limits on rows, and what the client gets. */
#include "protocol/limits.h"
#include "protocol/result.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "proxy/session/prepared.h"
#include "proxy/session/statements.h"
#include "proxy/watch/watch.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

void results_pay(struct session *session, unsigned replies)
{
    if (session->owed & replies & OWED_PARSE)
        message_put_empty(session_output(session), BACKEND_PARSE_COMPLETE);
    if (session->owed & replies & OWED_BIND)
        message_put_empty(session_output(session), BACKEND_BIND_COMPLETE);
    session->owed &= (uint16_t)~replies;
}

static void mark_failed(struct exchange *exchange, struct slice sqlstate)
{
    (void)snprintf(exchange->sqlstate, sizeof exchange->sqlstate, "%s",
                   sqlstate.size ? sqlstate.data : SQLSTATE_INTERNAL);
    exchange->state = EXCHANGE_FAILED;
}

void results_fail(struct exchange *exchange, const struct error *error)
{
    if (exchange->state == EXCHANGE_FAILED)
        return;
    message_put_error(session_output(exchange->session), SEVERITY_ERROR, error);
    mark_failed(exchange, slice_of(error->sqlstate));
}

/* Covers what a driver decodes by: the names and the types, but not the formats. */
static uint64_t signature_of(struct slice description)
{
    struct cursor cursor = cursor_on(description);
    uint64_t signature = 1;

    for (unsigned count = cursor_u16(&cursor); count && !cursor.failed; count--) {
        struct column column = result_read_column(&cursor);
        signature = slice_hash(column.name, signature + column.type);
    }
    return signature | 1;
}

uint64_t results_signature(struct slice columns_message)
{
    return signature_of(slice_after(columns_message, MESSAGE_HEADER_BYTES));
}

static bool is_matched(const struct exchange *exchange, struct slice description)
{
    const struct match *match = exchange->session->caller.match;
    unsigned flags = exchange->statement->flags;

    if (!match || !statement_reads_data(exchange->statement))
        return false;
    if (!(flags & STATEMENT_EXEMPT) || exchange->request.shadowed)
        return true;
    /* A ping is a driver's, but constants under a matched name are somebody's answer. */
    return flags & STATEMENT_TABLELESS && description.data && match_concerns(match, description);
}

static bool rounds_floats(const struct exchange *exchange)
{
    const char *digits = settings_get(exchange->session->current, "extra_float_digits");
    return exchange->statement->change_count || (digits && strtol(digits, nullptr, 10) < 1);
}

/* A set_config() in the statement takes effect before its rows are sent. */
static bool may_recode(const struct exchange *exchange)
{
    const struct statement *statement = exchange->statement;

    for (size_t i = 0; i < statement->change_count; i++)
        if (strcmp(statement->changes[i].name, "client_encoding") == 0)
            return true;
    return settings_have_legacy_encoding(exchange->session->current);
}

static bool begin_match(struct exchange *exchange, struct message message, struct error *error)
{
    const struct session *session = exchange->session;
    struct slice description = message.type == BACKEND_NO_DATA ? (struct slice){} : message.body;

    if (!is_matched(exchange, description))
        return true;
    struct reading reading = {
        .now = clock_wall(),
        .rounded_floats = rounds_floats(exchange),
        .records = exchange->route == ROUTE_GROUND,
        .legacy_encoding = may_recode(exchange),
    };
    exchange->state = EXCHANGE_MATCHING;
    exchange->matched = true;
    return matcher_begin(&exchange->matcher, session->caller.match, &reading, description, error);
}

/* Another connection, or a second attempt, may find a table changed since it was described. */
static bool check_columns(struct portal *portal, struct message message, struct error *error)
{
    struct slice known = buffer_slice(&portal->columns);
    uint64_t expected = known.size ? results_signature(known) : portal->signature;

    /* What these return depends on a cursor or statement that may have been replaced. */
    if (portal->statement->kind == STATEMENT_FETCH || portal->statement->kind == STATEMENT_EXECUTE)
        expected = 0;
    if (expected && expected != signature_of(message.body)) {
        error_set(error, SQLSTATE_UNSUPPORTED, "cached plan must not change result type");
        error->routine = "RevalidateCachedQuery";
        return false;
    }
    buffer_reset(&portal->columns);
    message_put(&portal->columns, message);
    if (!portal->columns.failed)
        return true;
    buffer_reset(&portal->columns); /* a failed portal can still be described */
    return error_no_memory(error);
}

static void pay_columns(struct exchange *exchange)
{
    struct session *session = exchange->session;
    struct slice columns = buffer_slice(&exchange->portal->columns);

    if (session->owed & OWED_COLUMNS && !(session->in_query && slice_starts(columns, "n")))
        buffer_put(session_output(session), columns);
    session->owed &= (uint16_t)~OWED_COLUMNS;
}

static bool on_columns(struct exchange *exchange, struct message message, struct error *error)
{
    struct session *session = exchange->session;

    if (exchange->prepared)
        return prepared_describe(session, exchange->prepared, buffer_slice(&exchange->learned),
                                 message, error);
    results_pay(session, OWED_PARSE);
    if (!check_columns(exchange->portal, message, error))
        return false;
    if (exchange->request.goal != REQUEST_EXECUTE)
        return true;
    results_pay(session, OWED_BIND);
    /* In a Query, anything but a SELECT runs to its end before its columns are sent. */
    if (!session->in_query || exchange->statement->kind == STATEMENT_QUERY)
        pay_columns(exchange);
    statement_warn(session, exchange->statement);
    return begin_match(exchange, message, error);
}

static bool on_parameters(struct exchange *exchange, struct message message, struct error *error)
{
    buffer_reset(&exchange->learned);
    buffer_put(&exchange->learned, slice_after(message.body, sizeof(uint16_t)));
    return !exchange->learned.failed || error_no_memory(error);
}

static bool on_parsed(struct exchange *exchange, struct message, struct error *)
{
    if (exchange->portal)
        results_pay(exchange->session, OWED_PARSE);
    return true;
}

/* A cursor's rows count together, however many FETCHes bring them. */
static bool count_row(struct exchange *exchange, struct error *error)
{
    const struct statement *statement = exchange->statement;
    int most = exchange->session->caller.user->max_rows;
    bool is_catalog =
        (statement->flags & (STATEMENT_EXEMPT | STATEMENT_TABLELESS)) == STATEMENT_EXEMPT &&
        !exchange->request.shadowed;

    if (!most || is_catalog || statement->kind == STATEMENT_SHOW)
        return true;
    struct portal *cursor = statement->kind == STATEMENT_FETCH
                                ? portal_find(exchange->session, slice_of(statement->name))
                                : nullptr;
    if (++(cursor ? cursor : exchange->portal)->row_count <= (uint64_t)most)
        return true;
    error_set(error, SQLSTATE_PAST_LIMIT, "result has more rows than max_rows allows (%d)", most);
    return error_hint(error, "Ask for fewer, with a narrower WHERE, a LIMIT or an aggregate.");
}

static bool held_too_much(struct error *error)
{
    error_set(error, SQLSTATE_PAST_LIMIT, "result is larger than the %d bytes that can be held",
              LIMIT_HELD_BYTES);
    return error_hint(error, "Ask for fewer rows or columns.");
}

static bool hold_row(struct exchange *exchange, struct message message, struct error *error)
{
    struct buffer *rows = &exchange->portal->rows;

    if (buffer_size(rows) + MESSAGE_HEADER_BYTES + message.body.size <= LIMIT_HELD_BYTES) {
        message_put(rows, message);
        return true;
    }
    if (exchange->state == EXCHANGE_MATCHING)
        return held_too_much(error);
    /* The client has what it asked for, and may never ask for the rest. */
    exchange->state = EXCHANGE_FULL;
    return true;
}

static bool on_row(struct exchange *exchange, struct message message, struct error *error)
{
    if (!exchange->portal || !buffer_size(&exchange->portal->columns))
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "source sent a row with no description");
    if (exchange->session->owed)
        pay_columns(exchange);
    if (!count_row(exchange, error))
        return false;
    if (exchange->state == EXCHANGE_MATCHING)
        return matcher_row(&exchange->matcher, message.body, error) &&
               hold_row(exchange, message, error);
    if (exchange->sent == exchange->limit)
        return hold_row(exchange, message, error);
    exchange->sent++;
    message_put(session_output(exchange->session), message);
    return true;
}

/* What follows the last row that the client asked for belongs to its next Execute. */
static bool is_early(const struct exchange *exchange)
{
    return exchange->sent == exchange->limit;
}

static bool on_other(struct exchange *exchange, struct message message, struct error *error)
{
    if (is_early(exchange))
        return hold_row(exchange, message, error);
    message_put(session_output(exchange->session), message);
    return true;
}

static bool on_copy(struct exchange *exchange, struct message message, struct error *error)
{
    if (exchange->statement->kind != STATEMENT_COPY_OUT)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "source sent COPY data unasked");
    return (message.type != BACKEND_COPY_DATA || count_row(exchange, error)) &&
           on_other(exchange, message, error);
}

static bool on_complete(struct exchange *exchange, struct message message, struct error *)
{
    exchange->suspended = message.type == BACKEND_PORTAL_SUSPENDED;
    if (exchange->portal && message.body.size < sizeof exchange->portal->tag && message.body.size) {
        memcpy(exchange->portal->tag, message.body.data, message.body.size);
        exchange->portal->tag[message.body.size] = '\0';
    }
    return true;
}

static bool on_setting(struct exchange *exchange, struct message message, struct error *)
{
    buffer_put(&exchange->learned, message.body);
    return true;
}

/* The characters of the client's text that come before this statement. */
static size_t offset_of(const struct exchange *exchange)
{
    bool by_bytes = settings_have_legacy_encoding(exchange->session->current);
    size_t count = 0;

    for (const char *c = exchange->judged->script->text.data; c < exchange->statement->text.data;
         c++)
        count += (*c & 0xc0) != 0x80 || by_bytes;
    return count;
}

static bool on_error(struct exchange *exchange, struct message message, struct error *error)
{
    if (is_early(exchange)) {
        exchange->suspended = false;
        return hold_row(exchange, message, error);
    }
    struct buffer *out = session_output(exchange->session);
    size_t mark = message_begin(out, BACKEND_ERROR);
    struct cursor cursor = cursor_on(message.body);
    for (uint8_t code; (code = cursor_u8(&cursor)) != 0;) {
        struct slice field = cursor_string(&cursor);
        buffer_put_u8(out, code);
        if (code == 'P')
            buffer_printf(out, "%lu%c", strtoul(field.data, nullptr, 10) + offset_of(exchange),
                          '\0');
        else
            buffer_put_string(out, field);
    }
    buffer_put_u8(out, 0);
    message_end(out, mark);
    mark_failed(exchange, message_error_field(message.body, 'C'));
    return true;
}

void results_take(struct exchange *exchange, struct message message)
{
    static bool (*const handlers[UINT8_MAX + 1])(struct exchange *, struct message,
                                                 struct error *) = {
        [BACKEND_PARSE_COMPLETE] = on_parsed,
        [BACKEND_PARAMETER_DESCRIPTION] = on_parameters,
        [BACKEND_ROW_DESCRIPTION] = on_columns,
        [BACKEND_NO_DATA] = on_columns,
        [BACKEND_DATA_ROW] = on_row,
        [BACKEND_COPY_OUT] = on_copy,
        [BACKEND_COPY_DATA] = on_copy,
        [BACKEND_COPY_DONE] = on_copy,
        [BACKEND_COMMAND_COMPLETE] = on_complete,
        [BACKEND_PORTAL_SUSPENDED] = on_complete,
        [BACKEND_PARAMETER_STATUS] = on_setting,
        [BACKEND_NOTICE] = on_other,
        [BACKEND_ERROR] = on_error,
    };
    struct error error;

    if (exchange->state < EXCHANGE_FULL && handlers[message.type] &&
        !handlers[message.type](exchange, message, &error))
        results_fail(exchange, &error);
}

/* Many rows are not copied again: once the output is empty, their memory becomes the output. */
static void send_rows(struct session *session, struct portal *portal, struct slice rows)
{
    struct buffer *out = session_output(session);
    bool hands_over = rows.size >= SESSION_BATCH_BYTES && rows.size == buffer_size(&portal->rows);

    if (hands_over)
        stream_flush(&session->stream);
    if (hands_over && buffer_size(out) == 0) {
        loop_reclaim(session->worker->loop, out);
        *out = portal->rows;
        portal->rows = (struct buffer){};
        rows = SLICE("");
    }
    buffer_put(out, rows);
    portal_consume(session, portal, rows.size);
}

void results_send_held(struct exchange *exchange)
{
    struct slice held = buffer_slice(&exchange->portal->rows);
    struct slice rest = held;
    struct message message = {};

    while (exchange->sent < exchange->limit &&
           message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE)
        exchange->sent += message.type == BACKEND_DATA_ROW;
    if (message.type == BACKEND_ERROR)
        mark_failed(exchange, message_error_field(message.body, 'C'));
    held.size -= rest.size;
    send_rows(exchange->session, exchange->portal, held);
}

/* Writes how the Execute ended. A portal that is resumed counts only this Execute's rows. */
static void put_ending(struct exchange *exchange, const char *tag)
{
    struct buffer *out = session_output(exchange->session);
    struct slice words = slice_of(tag);

    if (exchange->sent == exchange->limit) {
        message_put_empty(out, BACKEND_PORTAL_SUSPENDED);
    } else if (exchange->statement->kind == STATEMENT_EMPTY) {
        message_put_empty(out, BACKEND_EMPTY_QUERY);
    } else if (exchange->resumes && words.size && isdigit((unsigned char)tag[words.size - 1])) {
        size_t mark = message_begin(out, BACKEND_COMMAND_COMPLETE);
        buffer_printf(out, "%.*s %" PRIu64 "%c", (int)strcspn(tag, " "), tag, exchange->sent, '\0');
        message_end(out, mark);
    } else {
        message_put_string(out, BACKEND_COMMAND_COMPLETE, words);
    }
}

static void update_portal(struct exchange *exchange)
{
    struct portal *portal = exchange->portal;

    if (exchange->resumes && !exchange->sent_at)
        return; /* it was served from what the portal holds */
    if (exchange->state == EXCHANGE_FULL)
        portal->state = PORTAL_TRUNCATED;
    else if (exchange->suspended
                 ? portal->upstream
                 : portal->statement->kind == STATEMENT_DECLARE && exchange->resumes)
        portal->state = PORTAL_OPEN;
    else
        portal->state = PORTAL_FINISHED;
}

static bool finish_execute(struct exchange *exchange, struct error *error)
{
    struct portal *portal = exchange->portal;
    char tag[sizeof portal->tag];

    if (exchange->state == EXCHANGE_MATCHING && !matcher_end(&exchange->matcher, error))
        return false;
    pay_columns(exchange);
    update_portal(exchange);
    if (!portal_charge(exchange->session, portal, error))
        return false;
    results_send_held(exchange);
    if (exchange->state == EXCHANGE_FAILED)
        return true;
    if (portal->state == PORTAL_TRUNCATED && exchange->sent < exchange->limit)
        return held_too_much(error);

    /* A COMMIT or CLOSE may drop the very portal that it runs in. */
    memcpy(tag, portal->tag, sizeof tag);
    if (!exchange->resumes && !statement_conclude(exchange, error))
        return false;
    put_ending(exchange, tag);
    return true;
}

static bool finish(struct exchange *exchange, struct error *error)
{
    if (exchange->request.lease)
        buffer_reset(&exchange->session->transaction.closed_portals);
    if (exchange->request.goal == REQUEST_EXECUTE)
        return finish_execute(exchange, error);

    /* No sooner, or a late error would seem to answer the client's next message. */
    results_pay(exchange->session, OWED_PARSE | OWED_BIND);
    if (exchange->portal)
        pay_columns(exchange);
    return true;
}

static void report(const struct exchange *exchange)
{
    const struct session *session = exchange->session;
    struct statement_outcome outcome = {
        .text = exchange->statement->text,
        .dialect = session_dialect(session),
        .sqlstate = exchange->sqlstate,
        .matched = exchange->matched,
        .is_rule = exchange->route == ROUTE_GROUND && !statement_reads_data(exchange->statement),
        .took_us = exchange->sent_at ? clock_monotonic() - exchange->sent_at : 0,
    };

    watch_statement(session->worker, &session->caller, &outcome);
}

void results_finish(struct exchange *exchange)
{
    struct session *session = exchange->session;
    struct error error;

    exchange_stop(exchange);
    if (exchange->state != EXCHANGE_FAILED && !finish(exchange, &error))
        results_fail(exchange, &error);

    bool failed = exchange->state == EXCHANGE_FAILED;
    if (failed || exchange->request.goal == REQUEST_EXECUTE)
        report(exchange);
    if (failed && exchange->portal) {
        exchange->portal->state = PORTAL_FAILED;
        portal_consume(session, exchange->portal, buffer_size(&exchange->portal->rows));
    }
    exchange_drop(exchange);
    session_enter(session, SESSION_READING);
    if (failed)
        session_failed(session);
    else
        transaction_trim(session);
}
