#include "policy/rules/probe.h"

#include "policy/match/json.h"
#include "protocol/values/type.h"

#include <stdlib.h>

/*
 * The classes of error that lie with the Source. A model could bring about most others by its
 * choice of values ("abc" for an integer, say), so `on_error: allow` covers only these.
 */
static const struct outage {
    char class[3];
    const char *words;
} outages[] = {
    {"08", "could not be reached"},  {"28", "refused the login"},
    {"3D", "refused the login"},     {"40", "gave up the query"},
    {"53", "is out of resources"},   {"57", "did not answer in time"},
    {"58", "has an internal fault"},
};

static const struct outage *outage_of(const char *sqlstate)
{
    for (size_t i = 0; i < COUNT_OF(outages); i++)
        if (slice_starts(slice_of(sqlstate), outages[i].class))
            return &outages[i];
    return nullptr;
}

static void fail(struct probe *probe, const struct error *error)
{
    probe->outcome = OUTCOME_FAIL;
    probe->reason = strdup(error->message);
}

/*
 * PostgreSQL infers each type from the query, and MySQL converts text as needed, whereas a number
 * would make it convert a text column. Only SQLite must be told, or 9 would be less than '1'.
 */
static uint32_t parameter_type(enum dialect dialect, struct binding binding)
{
    enum json_type type = json_object_get_type(binding.json);

    if (type == json_type_boolean && dialect != DIALECT_POSTGRES)
        return TYPE_BOOL;
    if (dialect != DIALECT_SQLITE)
        return 0;
    if (type == json_type_int)
        return TYPE_INT8;
    return type == json_type_double && strpbrk(binding.text.data, ".eE") ? TYPE_NUMERIC : 0;
}

/* Writes the types, and after them what bind_decode() reads. */
static bool bind_query(struct probe *probe, const struct action *action, struct error *error)
{
    const struct check *check = probe->check;
    struct buffer *wire = &probe->wire;
    size_t count = check->bindings.count;
    size_t types_size = count * sizeof(uint32_t);

    for (size_t i = 0; i < count; i++)
        buffer_put_u32(wire, 0);
    buffer_put_u16(wire, 0);
    buffer_put_u16(wire, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        struct binding binding;
        if (!action_binding(action, check->bindings.items[i], check->argument, &binding, error))
            return false;
        buffer_patch_u32(wire, i * sizeof(uint32_t), parameter_type(check->dialect, binding));
        buffer_put_u32(wire, (uint32_t)binding.text.size);
        buffer_put(wire, binding.text);
    }
    /* Text, named as libpq names it: the sign of an asker that reads each description afresh. */
    buffer_put_u16(wire, 1);
    buffer_put_u16(wire, 0);
    if (wire->failed)
        return error_no_memory(error);
    probe->types = (struct slice){buffer_slice(wire).data, types_size};
    return bind_decode(slice_after(buffer_slice(wire), types_size), &probe->bind, error);
}

static bool bind_lookup(struct probe *probe, const struct action *action, struct error *error)
{
    const struct check *check = probe->check;

    probe->bind = bind_nothing;
    probe->lookup = check_lookup(check);
    probe->lookup.values = action_values(action, check->argument, &check->bindings, error);
    return probe->lookup.values != nullptr;
}

static bool bind_action(struct probe *probe, const struct action *action, struct scope *scope,
                        struct error *error)
{
    const struct check *check = probe->check;
    struct binding checked;

    if (!action_argument(action, check->argument, &checked, error))
        return false;
    probe->value = checked.text;
    probe->match = match_bind(&check->conditions, check->expect, scope, error);
    if (!probe->match)
        return false;
    return check->records ? bind_lookup(probe, action, error) : bind_query(probe, action, error);
}

void probe_begin(struct probe *probe, const struct check *check, const struct action *action,
                 struct scope *scope, int64_t now)
{
    struct error error;

    *probe = (struct probe){.check = check, .reading = {.now = now, .records = check->records}};
    if (!bind_action(probe, action, scope, &error))
        fail(probe, &error);
}

void probe_clear(struct probe *probe)
{
    json_object_put(probe->lookup.values);
    free(probe->reason);
    buffer_clear(&probe->wire);
    matcher_clear(&probe->matcher);
    match_free(probe->match);
    *probe = (struct probe){};
}

static bool is_sqlstate(struct slice code)
{
    return code.size == 5 && strspn(code.data, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5;
}

/* The Source's own words may quote a value, so only the code is kept. */
static void take_error(struct probe *probe, struct slice code)
{
    struct error error;

    if (probe->check->expect == EXPECT_ROW && probe->reading.records &&
        slice_is(code, SQLSTATE_NO_RECORD)) {
        matcher_miss_row(&error);
        fail(probe, &error);
        return;
    }
    memcpy(probe->sqlstate, is_sqlstate(code) ? code.data : SQLSTATE_INTERNAL, 5);
    const struct outage *outage = outage_of(probe->sqlstate);
    error_set(&error, probe->sqlstate, "the source %s (SQLSTATE %s)",
              outage ? outage->words : "could not answer the check", probe->sqlstate);
    probe->outcome = OUTCOME_ERROR;
    probe->reason = strdup(error.message);
}

static bool take_result(struct probe *probe, struct message message, struct error *error)
{
    if (message.type == BACKEND_ROW_DESCRIPTION || message.type == BACKEND_NO_DATA) {
        probe->described = true;
        return matcher_begin(&probe->matcher, probe->match, &probe->reading,
                             message.type == BACKEND_NO_DATA ? (struct slice){} : message.body,
                             error);
    }
    if (message.type != BACKEND_DATA_ROW && message.type != BACKEND_COMMAND_COMPLETE)
        return true;
    if (!probe->described)
        return error_set(error, SQLSTATE_BLOCKED, "the result has no description");
    if (message.type == BACKEND_DATA_ROW)
        return matcher_row(&probe->matcher, message.body, error);
    probe->outcome = OUTCOME_PASS;
    return matcher_end(&probe->matcher, error);
}

void probe_reply(struct probe *probe, struct message message)
{
    struct error error;

    if (probe->outcome != OUTCOME_OPEN)
        return;
    if (message.type == BACKEND_ERROR)
        take_error(probe, message_error_field(message.body, 'C'));
    else if (!take_result(probe, message, &error))
        fail(probe, &error);
}

void probe_end(struct probe *probe)
{
    if (probe->outcome == OUTCOME_OPEN)
        take_error(probe, SLICE(SQLSTATE_INTERNAL));
}

void probe_reopen(struct probe *probe)
{
    free(probe->reason);
    probe->reason = nullptr;
    probe->outcome = OUTCOME_OPEN;
    probe->described = false;
}

static bool is_excusable(const struct probe *probe)
{
    return outage_of(probe->sqlstate) &&
           !(probe->hurried && strcmp(probe->sqlstate, SQLSTATE_CANCELED) == 0);
}

enum verdict probe_verdict(const struct probe *probe)
{
    if (probe->outcome == OUTCOME_PASS)
        return VERDICT_ALLOW;
    if (probe->outcome != OUTCOME_ERROR)
        return VERDICT_BLOCK;
    if (probe->check->on_error == VERDICT_ALLOW && !is_excusable(probe))
        return VERDICT_BLOCK;
    return probe->check->on_error;
}
