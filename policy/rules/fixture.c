#include "policy/rules/fixture.h"

#include "policy/rules/member.h"
#include "protocol/values/codec.h"

static const char *const booleans[] = {"false", "true", nullptr};

/* How many of the rule's first `count` checks ask that Source. */
static size_t checks_on(const struct rule *rule, size_t count, const char *source)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += strcmp(rule->checks[i].source, source) == 0;
    return found;
}

static const struct node *records_of(const struct node *entry, size_t *count)
{
    return member_items(entry && entry->kind != NODE_NULL ? entry : nullptr, count);
}

static void vet_one(const struct node *fixture, struct faults *faults)
{
    static const char *const keys[] = {"by_value", "down", nullptr};

    if (!member_map(fixture, "a fixture", keys, faults) ||
        member_choice(node_get(fixture, "down"), booleans, faults))
        return;
    const struct node *by_value = member_required(fixture, "by_value", faults);
    if (!by_value || !member_map(by_value, "\"by_value\"", nullptr, faults))
        return;
    for (size_t i = 0; i < by_value->count; i++) {
        size_t count;
        const struct node *records = records_of(&by_value->children[i], &count);
        for (size_t j = 0; j < count; j++)
            member_map(&records[j], "a record", nullptr, faults);
    }
}

void fixture_vet(const struct node *fixture, const struct rule *rule, struct faults *faults)
{
    size_t count;
    const struct node *items = member_items(fixture, &count);

    if (rule && fixture->kind == NODE_LIST) {
        size_t wanted = checks_on(rule, rule->check_count, fixture->key);
        if (count != wanted)
            faults_add(faults, fixture->line,
                       "source \"%s\" has %zu fixtures, but the rule has %zu checks on it",
                       fixture->key, count, wanted);
    }
    for (size_t i = 0; i < count; i++)
        vet_one(&items[i], faults);
}

static const struct column record_column = {{"record", 6}, TYPE_JSONB};

static void put_record(struct buffer *out, const struct node *record)
{
    struct buffer json = {};
    struct error error;

    node_put_json(&json, record);
    struct slice text = buffer_slice(&json);
    if (json.failed || !codec_put_row(out, &record_column, &text, 1, &error))
        out->failed = true;
    buffer_clear(&json);
}

static void put_replies(struct buffer *out, const struct node *fixture, const char *value)
{
    const struct node *down = node_get(fixture, "down");
    struct error error;
    size_t count;

    if (down && slice_is_folded(slice_of(down->text), "true")) {
        error_set(&error, SQLSTATE_CANNOT_CONNECT, "source is down");
        message_put_error(out, SEVERITY_ERROR, &error);
        return;
    }
    const struct node *records = records_of(node_get(node_get(fixture, "by_value"), value), &count);
    result_put_columns(out, &record_column, 1);
    for (size_t i = 0; i < count; i++)
        put_record(out, &records[i]);
    result_put_count(out, count);
}

static void answer(struct probe *probe, const struct node *fixture)
{
    struct buffer replies = {};
    struct message message;

    put_replies(&replies, fixture, probe->value.data);
    probe->reading.records = true;
    for (struct slice rest = buffer_slice(&replies);
         !replies.failed && message_next(&rest, rest.size, &message) == DECODED_COMPLETE;)
        probe_reply(probe, message);
    probe_end(probe);
    buffer_clear(&replies);
}

void fixtures_answer(const struct node *fixtures, struct trial *trial)
{
    for (size_t i = 0; fixtures && i < trial->count; i++) {
        struct probe *probe = &trial->probes[i];
        const struct node *fixture = node_get(fixtures, probe->check->source);
        if (fixture && fixture->kind == NODE_LIST)
            fixture = &fixture->children[checks_on(trial->rule, i, probe->check->source)];
        if (fixture && probe->outcome == OUTCOME_OPEN)
            answer(probe, fixture);
    }
}
