/* What a link writes: each request inside its frame, with repeated statements prepared. */
#include "adapters/postgres/link.h"

#include <stdlib.h>

enum {
    MOST_PLANS = 512,
    LONGEST_PLAN = 16 << 10,
    /* The server does not parse again for every change, such as a table that shadows another. */
    PLANS_US = 10000000,
};

enum command {
    COMMAND_BEGIN,
    COMMAND_ROLLBACK,
    COMMAND_SAVEPOINT,
    COMMAND_UNDO,
    COMMAND_RELEASE,
    COMMAND_RESET,
    COMMAND_RESET_ROLE,
    COMMAND_DEALLOCATE,
    COMMAND_UNLOCK,
    COMMAND_SET,
    COMMAND_READ_BACK,
    COMMAND_VET,
    COMMAND_SHADOWS,
};

static const struct {
    const char *name;
    const char *text;
    enum purpose purpose;
    const char *tag;
} commands[] = {
    [COMMAND_BEGIN] = {"gb", "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", PURPOSE_FRAME,
                       "BEGIN"},
    [COMMAND_ROLLBACK] = {"gr", "ROLLBACK", PURPOSE_FRAME, "ROLLBACK"},
    [COMMAND_SAVEPOINT] = {"gs", "SAVEPOINT groundwire", PURPOSE_FRAME, "SAVEPOINT"},
    [COMMAND_UNDO] = {"gu", "ROLLBACK TO groundwire", PURPOSE_FRAME, "ROLLBACK"},
    [COMMAND_RELEASE] = {"gl", "RELEASE groundwire", PURPOSE_FRAME, "RELEASE"},
    [COMMAND_RESET] = {"ga", "RESET ALL", PURPOSE_FRAME, "RESET"},
    [COMMAND_RESET_ROLE] = {"go", "RESET SESSION AUTHORIZATION", PURPOSE_FRAME, "RESET"},
    [COMMAND_DEALLOCATE] = {"", "DEALLOCATE ALL", PURPOSE_FRAME, "DEALLOCATE ALL"},
    [COMMAND_UNLOCK] = {"gk", "SELECT pg_catalog.pg_advisory_unlock_all()", PURPOSE_FRAME,
                        "SELECT 1"},
    [COMMAND_SET] = {"gc", "SELECT pg_catalog.set_config($1, $2, true)", PURPOSE_SETUP, nullptr},
    [COMMAND_READ_BACK] = {"gq",
                           "SELECT $1::pg_catalog.text, "
                           "pg_catalog.convert_to(pg_catalog.current_setting($1, true), 'UTF8')",
                           PURPOSE_READ_BACK, nullptr},
    [COMMAND_VET] = {"gv", functions_query, PURPOSE_VETTING, nullptr},
    [COMMAND_SHADOWS] = {"gh", functions_shadows_query, PURPOSE_SHADOWS, nullptr},
};

/* A client's statement, prepared upstream. */
struct plan {
    struct table_entry entry;
    char name[8];
    char key[];
};

static void await(struct postgres_link *link, struct step step)
{
    buffer_put(&link->steps, (struct slice){(const char *)&step, sizeof step});
}

static void put_parse(struct postgres_link *link, enum purpose purpose, struct slice name,
                      struct slice text, struct slice types)
{
    struct buffer *out = stream_output(&link->stream);
    size_t mark = message_begin(out, FRONTEND_PARSE);

    buffer_put_string(out, name);
    buffer_put_string(out, text);
    buffer_put_u16(out, (uint16_t)(types.size / sizeof(uint32_t)));
    buffer_put(out, types);
    message_end(out, mark);
    await(link, (struct step){AWAIT_PARSE, purpose});
}

static void put_bind(struct postgres_link *link, enum purpose purpose, struct slice portal,
                     struct slice name, struct slice values)
{
    struct buffer *out = stream_output(&link->stream);
    size_t mark = message_begin(out, FRONTEND_BIND);

    buffer_put_string(out, portal);
    buffer_put_string(out, name);
    buffer_put(out, values);
    message_end(out, mark);
    await(link, (struct step){AWAIT_BIND, purpose});
}

static void put_execute(struct postgres_link *link, struct step step, struct slice portal,
                        uint32_t row_limit)
{
    struct buffer *out = stream_output(&link->stream);
    size_t mark = message_begin(out, FRONTEND_EXECUTE);

    buffer_put_string(out, portal);
    buffer_put_u32(out, row_limit);
    message_end(out, mark);
    await(link, step);
}

/* Describe or Close, of a statement ('S') or a portal ('P'). */
static void put_about(struct postgres_link *link, unsigned char type, char kind, struct slice name)
{
    struct buffer *out = stream_output(&link->stream);
    size_t mark = message_begin(out, type);

    buffer_put_u8(out, (uint8_t)kind);
    buffer_put_string(out, name);
    message_end(out, mark);
}

static void put_sql(struct postgres_link *link, struct slice text, const char *tag)
{
    put_parse(link, PURPOSE_SETUP, SLICE(""), text, SLICE(""));
    put_bind(link, PURPOSE_SETUP, SLICE(""), SLICE(""), bind_nothing.wire);
    put_execute(link, (struct step){AWAIT_RESULT, PURPOSE_SETUP, tag}, SLICE(""), 0);
}

static void put_command_with(struct postgres_link *link, enum command command, struct slice values)
{
    enum purpose purpose = commands[command].purpose;
    struct slice name = slice_of(link->plans_unsure ? "" : commands[command].name);

    if (!name.size || !(link->commands & 1U << command)) {
        put_parse(link, purpose, name, slice_of(commands[command].text), SLICE(""));
        link->commands |= 1U << command;
        link->plans_changed |= name.size > 0;
    }
    put_bind(link, purpose, SLICE(""), name, values);
    put_execute(link, (struct step){AWAIT_RESULT, purpose, commands[command].tag}, SLICE(""), 0);
}

static void put_command(struct postgres_link *link, enum command command)
{
    put_command_with(link, command, bind_nothing.wire);
}

/* Its parameters are text, and its results binary. */
static void put_query(struct postgres_link *link, enum command command, const struct slice *values,
                      size_t count)
{
    struct buffer *bind = &link->scratch;

    buffer_reset(bind);
    bind_put_text(bind, values, count);
    buffer_truncate(bind, buffer_size(bind) - sizeof(uint16_t));
    buffer_put_u16(bind, 1);
    buffer_put_u16(bind, 1);
    link->steps.failed |= bind->failed;
    put_command_with(link, command, buffer_slice(bind));
}

static void free_plan(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct plan, entry));
}

void plans_forget(struct postgres_link *link)
{
    table_clear(&link->plans, free_plan);
    link->commands = 0;
}

/* Besides the text and the types, settings decide what it parses to. Custom ones do not. */
static struct slice plan_key(struct postgres_link *link, const struct request *request)
{
    struct buffer *key = &link->scratch;

    buffer_reset(key);
    buffer_put_string(key, request->statement->text);
    for (struct cursor cursor = cursor_on(request->session.settings); cursor.rest.size;) {
        struct slice name = cursor_string(&cursor);
        struct slice value = cursor_string(&cursor);
        if (!memchr(name.data, '.', name.size)) {
            buffer_put_string(key, name);
            buffer_put_string(key, value);
        }
    }
    buffer_put_u8(key, 0);
    buffer_put(key, request->types);
    return key->failed ? (struct slice){} : buffer_slice(key);
}

static bool may_plan(const struct postgres_link *link, const struct errand *errand)
{
    const struct request *request = errand->request;

    return request->repeated && !errand->unplanned && !link->plans_unsure &&
           !request->session.portal_exists && request->goal != REQUEST_DESCRIBE &&
           request->statement->kind == STATEMENT_QUERY &&
           !(request->statement->flags & STATEMENT_FREEZES) &&
           request->statement->text.size + request->types.size <= LONGEST_PLAN;
}

static const struct plan *find_plan(struct postgres_link *link, const struct errand *errand)
{
    if (!may_plan(link, errand))
        return nullptr;
    struct table_entry *entry = table_find(&link->plans, plan_key(link, errand->request));
    return entry ? CONTAINER_OF(entry, struct plan, entry) : nullptr;
}

static const struct plan *add_plan(struct postgres_link *link, const struct errand *errand)
{
    if (!may_plan(link, errand) || link->plans.count == MOST_PLANS)
        return nullptr;
    struct slice key = plan_key(link, errand->request);
    struct plan *plan = key.data ? malloc(sizeof *plan + key.size) : nullptr;
    if (!plan)
        return nullptr;
    (void)snprintf(plan->name, sizeof plan->name, "g%u", link->plans.count % MOST_PLANS);
    key.data = memcpy(plan->key, key.data, key.size);
    if (!table_add(&link->plans, &plan->entry, key)) {
        free(plan);
        return nullptr;
    }
    link->plans_changed = true;
    return plan;
}

static void put_lease_begin(struct postgres_link *link, const struct transaction_modes *modes)
{
    char text[96];

    (void)snprintf(text, sizeof text, "BEGIN ISOLATION LEVEL %s READ ONLY %sDEFERRABLE",
                   isolation_names[modes->isolation], modes->deferrable == STATED_ON ? "" : "NOT ");
    put_sql(link, slice_of(text), "BEGIN");
    link->leased = true;
    link->has_snapshot = modes->isolation > ISOLATION_READ_COMMITTED;
}

static void open_frame(struct postgres_link *link, const struct request *request)
{
    if (request->lease && !link->leased)
        put_lease_begin(link, &request->session.modes);
    put_command(link, link->leased ? COMMAND_SAVEPOINT : COMMAND_BEGIN);

    if (link->plans_unsure) {
        put_command(link, COMMAND_DEALLOCATE);
        plans_forget(link);
        link->plans_changed = true;
        link->plans_expire = clock_monotonic() + PLANS_US;
        /* Such a statement must see the client's names alone, and they must not outlive it. */
        link->plans_unsure = request->session.sees_prepared;
    }
    for (struct cursor names = cursor_on(request->session.closed_portals); names.rest.size;) {
        put_about(link, FRONTEND_CLOSE, 'P', cursor_string(&names));
        await(link, (struct step){AWAIT_CLOSE, PURPOSE_SETUP});
    }
}

/* Undoes whatever the statement did, unless it opened a portal that must last. */
static void close_frame(struct postgres_link *link, bool keep)
{
    if (!link->leased) {
        put_command(link, COMMAND_ROLLBACK);
    } else if (keep) {
        /* Leaving a savepoint restores the read-only mode; the rest needs doing by hand. */
        put_command(link, COMMAND_RELEASE);
        put_command(link, COMMAND_RESET);
        put_command(link, COMMAND_RESET_ROLE);
    } else {
        put_command(link, COMMAND_UNDO);
        put_command(link, COMMAND_RELEASE);
    }
}

static bool needs_vetting(struct postgres_link *link, const struct errand *errand)
{
    const struct statement *statement = errand->request->statement;

    if (errand->vetted || errand->request->session.portal_exists)
        return false;
    for (size_t i = 0; i < statement->function_count; i++)
        if (!functions_are_cleared(link, &statement->functions[i]))
            return true;
    return false;
}

static void put_vetting(struct postgres_link *link, const struct statement *statement)
{
    for (size_t i = 0; i < statement->function_count; i++) {
        const struct function_use *use = &statement->functions[i];
        char arguments[16];

        if (functions_are_cleared(link, use))
            continue;
        (void)snprintf(arguments, sizeof arguments, "%d", use->arguments);
        struct slice values[] = {slice_of(use->name), slice_of(arguments),
                                 slice_of(use->certain ? "t" : "f")};
        put_query(link, COMMAND_VET, values, COUNT_OF(values));
    }
}

static void put_session(struct postgres_link *link, const struct request_session *session)
{
    for (struct cursor cursor = cursor_on(session->settings); cursor.rest.size;) {
        struct slice setting[2];
        setting[0] = cursor_string(&cursor);
        setting[1] = cursor_string(&cursor);
        put_query(link, COMMAND_SET, setting, COUNT_OF(setting));
    }
    for (size_t i = 0; i < session->prepared_count; i++) {
        const struct named_statement *named = &session->prepared[i];
        if (named->by_sql)
            put_sql(link, named->text, "PREPARE");
        else
            put_parse(link, PURPOSE_SETUP, named->name, named->text, named->types);
    }
}

static void put_statement(struct postgres_link *link, struct errand *errand,
                          const struct plan *plan)
{
    const struct request *request = errand->request;
    struct slice portal = request->session.portal.data ? request->session.portal : SLICE("");
    struct slice name = slice_of(plan ? plan->name : "");

    errand->state = plan ? ERRAND_PLANNED : ERRAND_SENT;
    if (!plan && !request->session.portal_exists) {
        plan = add_plan(link, errand);
        name = slice_of(plan ? plan->name : "");
        put_parse(link, PURPOSE_REQUEST, name, request->statement->text, request->types);
    }
    if (request->goal == REQUEST_DESCRIBE) {
        put_about(link, FRONTEND_DESCRIBE, 'S', name);
        await(link, (struct step){AWAIT_PARAMETERS, PURPOSE_REQUEST});
    } else {
        if (!request->session.portal_exists)
            put_bind(link, PURPOSE_REQUEST, portal, name, request->bind.wire);
        put_about(link, FRONTEND_DESCRIBE, 'P', portal);
    }
    await(link, (struct step){AWAIT_COLUMNS, PURPOSE_REQUEST});
    if (request->goal != REQUEST_EXECUTE)
        return;
    put_execute(link, (struct step){AWAIT_RESULT, PURPOSE_REQUEST}, portal, request->row_limit);
    for (struct cursor names = cursor_on(request->session.read_back); names.rest.size;)
        put_query(link, COMMAND_READ_BACK, (struct slice[]){cursor_string(&names)}, 1);
}

static bool opens_portal(const struct request *request)
{
    if (request->goal != REQUEST_EXECUTE || request->session.portal_exists)
        return false;
    return request->session.portal.data || request->statement->kind == STATEMENT_DECLARE;
}

void round_add_errand(struct postgres_link *link, struct errand *errand)
{
    const struct request *request = errand->request;

    if (request->session.sees_prepared || request->started > link->plans_expire)
        link->plans_unsure = true;
    open_frame(link, request);

    const struct plan *plan = find_plan(link, errand);
    if (!plan && needs_vetting(link, errand)) {
        errand->state = ERRAND_VETTING;
        put_vetting(link, request->statement);
        close_frame(link, false);
    } else {
        put_session(link, &request->session);
        if (request->session.doubts_names)
            put_query(link, COMMAND_SHADOWS,
                      (struct slice[]){slice_of(request->statement->presumed)}, 1);
        put_statement(link, errand, plan);
        close_frame(link, opens_portal(request));
    }
    await(link, (struct step){AWAIT_NOTHING});
}

void round_add_recovery(struct postgres_link *link)
{
    close_frame(link, false);
}

void round_add_rollback(struct postgres_link *link)
{
    link->leased = link->has_snapshot = false;
    close_frame(link, false);
}

void round_add_sweep(struct postgres_link *link)
{
    put_command(link, link->leased ? COMMAND_SAVEPOINT : COMMAND_BEGIN);
    put_command(link, COMMAND_UNLOCK);
    close_frame(link, false);
}

void round_send(struct postgres_link *link)
{
    struct buffer *out = stream_output(&link->stream);

    message_put_empty(out, FRONTEND_SYNC);
    await(link, (struct step){AWAIT_READY, PURPOSE_FRAME});
    /* Half a round must never be sent: its frame might be the missing part. */
    out->failed |= link->steps.failed;
    stream_flush(&link->stream);
}
