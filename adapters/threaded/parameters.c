/* The question's half of a chore: each parameter's type, and its value in the Source's terms. */
#include "adapters/threaded/chore.h"

#include "protocol/limits.h"
#include "protocol/values/codec.h"

uint32_t parameter_type_meant(const struct parameter_type *type)
{
    if (type->cast)
        return type->cast;
    if (type->declared)
        return type->declared;
    return type->peer ? type->peer : TYPE_TEXT;
}

static uint32_t type_on_wire(const struct parameter_type *type)
{
    return type->declared ? type->declared : parameter_type_meant(type);
}

/* Against text a number is its digits: MySQL would find '007' equal to 7, and SQLite lose zeros. */
static uint32_t type_to_bind(const struct parameter_type *type)
{
    uint32_t meant = parameter_type_meant(type);
    bool exact =
        meant == TYPE_INT2 || meant == TYPE_INT4 || meant == TYPE_INT8 || meant == TYPE_NUMERIC;

    return exact && type->peer == TYPE_TEXT ? TYPE_TEXT : meant;
}

static bool read_parameter(struct chore *chore, struct cursor *values, size_t index,
                           struct error *error)
{
    const struct parameter_type *type = &chore->types[index];
    struct parameter *parameter = &chore->parameters[index];
    size_t start = buffer_size(&chore->parameter_bytes);
    bool is_null = false;

    if (type_element(type->declared)) {
        error_set(error, SQLSTATE_UNSUPPORTED, "parameter $%zu is an array", index + 1);
        return error_hint(error, "This source has no arrays. Use IN ($1, $2) for a list.");
    }
    buffer_reset(&chore->scratch);
    if (!codec_read_parameter(&chore->scratch, &chore->bind, values, index, type_on_wire(type),
                              &is_null, error))
        return false;
    if (!is_null && !native_read(&chore->parameter_bytes, chore->dialect, type_to_bind(type),
                                 buffer_slice(&chore->scratch), &parameter->value, error))
        return error_detail(error, "The value is that of parameter $%zu.", index + 1);
    if (buffer_size(&chore->parameter_bytes) > LIMIT_SESSION_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "parameters exceed %d bytes as text",
                         LIMIT_SESSION_BYTES);
    parameter->bytes.size = buffer_size(&chore->parameter_bytes) - start;
    return true;
}

bool chore_read_parameters(struct chore *chore, struct error *error)
{
    size_t size = chore->parameter_count * sizeof *chore->parameters;
    struct cursor values = cursor_on(chore->bind.values);

    chore->parameters = (void *)buffer_reserve(&chore->parameter_array, size);
    if (!chore->parameters)
        return error_no_memory(error);
    memset(chore->parameters, 0, size);
    for (size_t i = 0; i < chore->bind.count; i++) {
        if (!read_parameter(chore, &values, i, error))
            return false;
    }
    /* Only now have the bytes stopped moving. */
    struct slice rest = buffer_slice(&chore->parameter_bytes);
    for (size_t i = 0; i < chore->bind.count; i++) {
        chore->parameters[i].bytes.data = rest.data;
        rest = slice_after(rest, chore->parameters[i].bytes.size);
    }
    return !chore->parameter_bytes.failed || error_no_memory(error);
}

void chore_describe_parameters(struct chore *chore)
{
    size_t mark = message_begin(&chore->out, BACKEND_PARAMETER_DESCRIPTION);

    buffer_put_u16(&chore->out, (uint16_t)chore->parameter_count);
    for (size_t i = 0; i < chore->parameter_count; i++)
        buffer_put_u32(&chore->out, type_on_wire(&chore->types[i]));
    message_end(&chore->out, mark);
}
