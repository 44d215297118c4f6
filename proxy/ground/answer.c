#include "proxy/ground/answer.h"

#include "protocol/values/type.h"

static const struct refusal {
    const char *sqlstate;
    const char *participle;
    const char *hint;
} refusals[] = {
    [VERDICT_HOLD] = {SQLSTATE_HELD, "held", "Ask a person to approve the action."},
    [VERDICT_BLOCK] = {SQLSTATE_BLOCKED, "blocked",
                       "Correct the arguments or, if a source gave no answer, try again later."},
};

static void put_refusal(struct buffer *out, const struct trial *trial, enum verdict verdict)
{
    const struct refusal *refusal = &refusals[verdict];
    struct buffer reason = {};
    struct error error;

    trial_put_reason(trial, &reason);
    error_set(&error, refusal->sqlstate, "action \"%s\" is %s: %.*s", trial->rule->name,
              refusal->participle, SLICE_ARGS(buffer_slice(&reason)));
    error_hint(&error, "%s", refusal->hint);
    message_put_error(out, SEVERITY_ERROR, &error);
    buffer_clear(&reason);
}

static void put_output(struct buffer *out, const struct trial *trial, enum verdict verdict,
                       enum output output)
{
    bool overruled = trial->rule->monitor && verdict != VERDICT_ALLOW;

    switch (output) {
    case OUTPUT_VERDICT:
        buffer_put(out, slice_of(verdict_names[overruled ? VERDICT_ALLOW : verdict]));
        break;
    case OUTPUT_REASON:
        if (overruled)
            buffer_printf(out, "monitor mode, would %s: ", verdict_names[verdict]);
        trial_put_reason(trial, out);
        break;
    case OUTPUT_CHECKS:
        trial_put_checks(trial, out);
        break;
    }
}

/* Written in place: binary text is the text itself, and binary jsonb has one byte before it. */
static void put_row(struct buffer *out, const struct trial *trial, enum verdict verdict,
                    const struct selection *selection)
{
    size_t mark = message_begin(out, BACKEND_DATA_ROW);

    buffer_put_u16(out, (uint16_t)selection->count);
    for (size_t i = 0; i < selection->count; i++) {
        size_t length_at = buffer_size(out);
        buffer_put_u32(out, 0);
        size_t start = buffer_size(out);
        if (selection->columns[i].binary && selection->columns[i].type == TYPE_JSONB)
            buffer_put_u8(out, JSONB_VERSION);
        put_output(out, trial, verdict, selection->outputs[i]);
        buffer_patch_u32(out, length_at, (uint32_t)(buffer_size(out) - start));
    }
    message_end(out, mark);
}

void answer_put(struct buffer *out, const struct trial *trial, enum builtin function,
                const struct selection *selection)
{
    enum verdict verdict = trial_verdict(trial);

    if (function == BUILTIN_GROUND_REQUIRE && verdict != VERDICT_ALLOW && !trial->rule->monitor) {
        put_refusal(out, trial, verdict);
        return;
    }
    result_put_columns(out, selection->columns, selection->count);
    put_row(out, trial, verdict, selection);
    message_put_string(out, BACKEND_COMMAND_COMPLETE, SLICE("SELECT 1"));
}
