/* What a link reads. A reply that does not fit the step that awaits it closes the connection. */
#include "adapters/postgres/link.h"

#include "protocol/limits.h"

/* The message types that end each step, and those that may come before. */
static const struct {
    const char *last;
    const char *before;
} shapes[] = {
    [AWAIT_PARSE] = {"1", ""},      [AWAIT_BIND] = {"2", ""},     [AWAIT_CLOSE] = {"3", ""},
    [AWAIT_PARAMETERS] = {"t", ""}, [AWAIT_COLUMNS] = {"Tn", ""}, [AWAIT_RESULT] = {"CsI", "DdHc"},
    [AWAIT_READY] = {"Z", ""},
};

static bool is_among(const char *types, unsigned char type)
{
    while (*types && (unsigned char)*types != type)
        types++;
    return *types != '\0';
}

static struct step first_step(const struct postgres_link *link)
{
    struct step step;

    memcpy(&step, buffer_slice(&link->steps).data, sizeof step);
    return step;
}

static void drop_step(struct postgres_link *link)
{
    buffer_consume(&link->steps, sizeof(struct step));
}

/* The errand that replies belong to, if anybody still wants them. */
static struct errand *front_errand(struct postgres_link *link)
{
    bool wanted = link->front < link->errand_count && link->errands[link->front].request;
    return wanted ? &link->errands[link->front] : nullptr;
}

static void relay(struct errand *errand, struct message message)
{
    if (message.type == BACKEND_BIND_COMPLETE)
        errand->state = ERRAND_SENT;
    else if (is_among(shapes[AWAIT_RESULT].before, message.type))
        errand->state = ERRAND_FLOWING;
    request_reply(errand->request, message);
}

static void relay_setting(struct postgres_link *link, struct errand *errand, struct slice row)
{
    struct cursor cursor = cursor_on(row);
    struct buffer *body = &link->scratch;

    cursor_u16(&cursor);
    struct slice name = cursor_value(&cursor);
    struct slice value = cursor_value(&cursor);
    if (!value.data)
        return;
    buffer_reset(body);
    buffer_put_string(body, name);
    buffer_put_string(body, value);
    if (body->failed || !cursor_finished(&cursor))
        link_fail(link, "a setting could not be read");
    else
        relay(errand, (struct message){BACKEND_PARAMETER_STATUS, buffer_slice(body)});
}

static void deliver(struct postgres_link *link, enum purpose purpose, struct message message)
{
    struct errand *errand = front_errand(link);

    if (!errand)
        return;
    if (purpose == PURPOSE_REQUEST) {
        relay(errand, message);
    } else if (message.type == BACKEND_DATA_ROW && purpose == PURPOSE_READ_BACK) {
        relay_setting(link, errand, message.body);
    } else if (message.type == BACKEND_DATA_ROW && purpose == PURPOSE_SHADOWS) {
        errand->request->shadowed = true;
    } else if (message.type == BACKEND_DATA_ROW && purpose == PURPOSE_VETTING) {
        struct error error;
        if (!functions_judge(link, message.body, &error))
            errand_finish(link, errand, &error);
    }
}

static void end_errand(struct postgres_link *link)
{
    struct errand *errand = front_errand(link);

    link->front++;
    if (errand && errand->state == ERRAND_VETTING) {
        errand->vetted = true;
        errand->state = ERRAND_AGAIN;
    } else if (errand) {
        errand_finish(link, errand, nullptr);
    }
}

static void on_ready(struct postgres_link *link, struct slice body)
{
    struct cursor cursor = cursor_on(body);

    link->status = (char)cursor_u8(&cursor);
    link->plans_changed = false;
    if (link->status == 'E' || link->status == (link->leased ? 'T' : 'I'))
        link_round_over(link);
    else
        link_fail(link, "it left its transaction");
}

static void on_step_reply(struct postgres_link *link, struct step step, struct message message)
{
    bool last = is_among(shapes[step.awaited].last, message.type);

    if (!last && !is_among(shapes[step.awaited].before, message.type)) {
        link_fail(link, "it sent an unexpected message");
        return;
    }
    if (last && step.tag &&
        !slice_equal(message.body, (struct slice){step.tag, strlen(step.tag) + 1})) {
        link_fail(link, "it answered with an unexpected tag");
        return;
    }
    if (last)
        drop_step(link);
    if (step.awaited == AWAIT_READY) {
        on_ready(link, message.body);
        return;
    }
    deliver(link, step.purpose, message);
    if (last && !link->failed && first_step(link).awaited == AWAIT_NOTHING) {
        drop_step(link);
        end_errand(link);
    }
}

static void fail_errand(struct postgres_link *link, struct errand *errand, struct message message,
                        struct slice sqlstate)
{
    if (errand->state == ERRAND_PLANNED && !slice_is(sqlstate, SQLSTATE_CANCELED)) {
        /* Only a fresh parse shows whether the plan was at fault. A bad value seldom means that. */
        link->plans_unsure |= !slice_starts(sqlstate, "22");
        errand->unplanned = true;
        errand->state = ERRAND_AGAIN;
        return;
    }
    request_reply(errand->request, message);
    if (errand->request)
        errand_finish(link, errand, nullptr);
}

/* The server skips the rest of the round, so the errands behind have not run. */
static void on_error(struct postgres_link *link, struct step step, struct message message)
{
    struct slice sqlstate = message_error_field(message.body, 'C');
    struct errand *errand = front_errand(link);
    size_t behind = link->front + 1;

    if (!slice_is(message_error_field(message.body, 'V'), "ERROR") || sqlstate.size != 5) {
        link_fail(link, "the server ended the connection");
        return;
    }
    /* Our own cancel may land anywhere, and a ROLLBACK mends that; ROLLBACK TO may not. */
    if (step.purpose == PURPOSE_FRAME &&
        (link->leased || link->phase < PHASE_CANCELING || !slice_is(sqlstate, SQLSTATE_CANCELED))) {
        link_fail(link, "its transaction control failed");
        return;
    }
    while (first_step(link).awaited != AWAIT_READY)
        drop_step(link);
    link->plans_unsure |= link->plans_changed;
    /* A field that was missing just now may be a function by the next try. */
    if (slice_starts(sqlstate, "42"))
        functions_forget(link);

    link->front = link->errand_count;
    for (size_t i = link->errand_count; i > behind; i--)
        errand_return(link, &link->errands[i - 1], nullptr);
    if (errand && errand->request)
        fail_errand(link, errand, message, sqlstate);
}

/* Frames undo every change before it is reported, so a report of these means that one failed. */
static void on_parameter(struct postgres_link *link, struct slice body)
{
    static const char *const pinned[][2] = {
        {"client_encoding", "UTF8"},
        {"standard_conforming_strings", "on"},
        {"default_transaction_read_only", "on"},
    };
    struct cursor cursor = cursor_on(body);
    struct slice name = cursor_string(&cursor);
    struct slice value = cursor_string(&cursor);

    /* A report that comes with a failed statement is followed by another, after the recovery. */
    for (size_t i = 0; i < COUNT_OF(pinned); i++) {
        if (slice_is(name, pinned[i][0]) && slice_is(value, pinned[i][1]))
            link->strayed &= ~(1U << i);
        else if (slice_is(name, pinned[i][0]))
            link->strayed |= 1U << i;
    }
}

static void on_message(struct postgres_link *link, struct message message)
{
    if (message.type == BACKEND_PARAMETER_STATUS) {
        on_parameter(link, message.body);
    } else if (buffer_size(&link->steps) == 0) {
        if (message.type != BACKEND_NOTICE)
            link_fail(link, "the server ended the connection");
    } else if (message.type == BACKEND_ERROR) {
        on_error(link, first_step(link), message);
    } else if (message.type == BACKEND_NOTICE) {
        deliver(link, first_step(link).purpose, message);
    } else {
        on_step_reply(link, first_step(link), message);
    }
}

static bool is_paused(struct postgres_link *link)
{
    const struct errand *errand = front_errand(link);
    return errand && errand->request->paused;
}

void replies_read(struct postgres_link *link)
{
    struct slice input = buffer_slice(&link->stream.in);
    enum decoded decoded = DECODED_COMPLETE;
    struct message message;

    while (!link->failed && !is_paused(link) &&
           (decoded = message_next(&input, LIMIT_ROW_BYTES, &message)) == DECODED_COMPLETE)
        on_message(link, message);
    if (decoded == DECODED_INVALID)
        link_fail(link, "it sent a message of impossible length");
    stream_consume(&link->stream, buffer_size(&link->stream.in) - input.size);
    stream_pause(&link->stream, link->failed || is_paused(link));
}
