#include "proxy/ground/signature.h"

#include "protocol/values/codec.h"

#define SQLSTATE_UNDEFINED_COLUMN "42703"

static const struct column verdict_columns[] = {
    [OUTPUT_VERDICT] = {{"verdict", 7}, TYPE_TEXT},
    [OUTPUT_REASON] = {{"reason", 6}, TYPE_TEXT},
    [OUTPUT_CHECKS] = {{"checks", 6}, TYPE_JSONB},
};
static const struct column record_columns[] = {{{"record", 6}, TYPE_JSONB}};

static const struct signature {
    const char *usage;
    size_t required;
    uint32_t types[SIGNATURE_ARGUMENTS];
    const struct column *columns;
    size_t column_count;
    size_t most_selected;
} signatures[] = {
    [BUILTIN_GROUND_CHECK] = {"verdict, reason, checks FROM ground.check(rule, args [, ctx])",
                              2,
                              {TYPE_TEXT, TYPE_JSONB, TYPE_JSONB},
                              verdict_columns,
                              COUNT_OF(verdict_columns),
                              SIGNATURE_COLUMNS},
    [BUILTIN_GROUND_REQUIRE] = {"verdict, reason, checks FROM ground.require(rule, args [, ctx])",
                                2,
                                {TYPE_TEXT, TYPE_JSONB, TYPE_JSONB},
                                verdict_columns,
                                COUNT_OF(verdict_columns),
                                SIGNATURE_COLUMNS},
    [BUILTIN_GROUND_FETCH] = {"record FROM ground.fetch(args [, path [, selector]])",
                              1,
                              {TYPE_JSONB, TYPE_TEXT, TYPE_TEXT},
                              record_columns,
                              COUNT_OF(record_columns),
                              1},
};

static uint32_t parameter_type(const struct request *request, size_t index)
{
    const struct builtin_call *call = &request->statement->call;
    uint32_t declared = bind_declared_type(request->types, index);

    if (declared && declared != TYPE_UNKNOWN)
        return declared;
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].parameter == index + 1)
            return signatures[call->function].types[i];
    return TYPE_TEXT;
}

static bool select_columns(const struct builtin_call *call, struct selection *selection,
                           struct error *error)
{
    const struct signature *signature = &signatures[call->function];

    if (call->argument_count < signature->required)
        return error_set(error, SQLSTATE_UNDEFINED_FUNCTION, "too few arguments");
    if (call->column_count > signature->most_selected)
        return error_set(error, SQLSTATE_UNSUPPORTED, "too many columns are selected");
    selection->count = call->column_count ? call->column_count : signature->column_count;
    for (size_t i = 0; i < selection->count; i++) {
        size_t output = call->column_count ? 0 : i;
        while (call->column_count && !slice_is(signature->columns[output].name, call->columns[i]))
            if (++output == signature->column_count)
                return error_set(error, SQLSTATE_UNDEFINED_COLUMN, "column \"%s\" does not exist",
                                 call->columns[i]);
        selection->columns[i] = signature->columns[output];
        /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is a column's index */
        selection->outputs[i] = (enum output)output;
    }
    return true;
}

static bool apply_bind(const struct request *request, struct selection *selection,
                       struct error *error)
{
    const struct bind *bind = &request->bind;

    if (!bind_check_count(bind, request_parameter_count(request), error) ||
        !bind_check_width(bind, selection->count, error))
        return false;
    for (size_t i = 0; i < selection->count; i++)
        selection->columns[i].binary = bind_is_binary(bind->result_formats, i);
    return true;
}

bool signature_select(const struct request *request, struct selection *selection,
                      struct error *error)
{
    const struct builtin_call *call = &request->statement->call;

    if (!select_columns(call, selection, error))
        return error_hint(error, "Write SELECT %s.", signatures[call->function].usage);
    if (request_parameter_count(request) > UINT16_MAX)
        return error_set(error, SQLSTATE_PAST_LIMIT, "statement has more than %d parameters",
                         UINT16_MAX);
    return request->goal == REQUEST_DESCRIBE || apply_bind(request, selection, error);
}

void signature_put_parameters(struct buffer *out, const struct request *request)
{
    size_t count = request_parameter_count(request);
    size_t mark = message_begin(out, BACKEND_PARAMETER_DESCRIPTION);

    buffer_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++)
        buffer_put_u32(out, parameter_type(request, i));
    message_end(out, mark);
}

static bool put_parameter(struct buffer *out, const struct request *request, size_t index,
                          bool *is_null, struct error *error)
{
    struct cursor values = bind_values_from(&request->bind, index);

    return codec_read_parameter(out, &request->bind, &values, index, parameter_type(request, index),
                                is_null, error);
}

bool signature_arguments(const struct request *request, struct buffer *scratch,
                         struct slice arguments[SIGNATURE_ARGUMENTS], struct error *error)
{
    const struct builtin_call *call = &request->statement->call;
    size_t starts[SIGNATURE_ARGUMENTS] = {};
    bool bound[SIGNATURE_ARGUMENTS] = {};

    for (size_t i = 0; i < SIGNATURE_ARGUMENTS; i++) {
        struct argument argument =
            i < call->argument_count ? call->arguments[i] : (struct argument){};
        bool is_null = true;
        arguments[i] = slice_of(argument.literal);
        starts[i] = buffer_size(scratch);
        if (argument.parameter &&
            !put_parameter(scratch, request, argument.parameter - 1, &is_null, error))
            return false;
        bound[i] = !is_null;
        arguments[i].size += buffer_size(scratch) - starts[i];
        buffer_put_u8(scratch, 0);
    }
    if (scratch->failed)
        return error_no_memory(error);
    for (size_t i = 0; i < SIGNATURE_ARGUMENTS; i++) {
        if (bound[i])
            arguments[i].data = buffer_slice(scratch).data + starts[i];
        if (!slice_is_utf8(arguments[i]))
            return error_set(error, SQLSTATE_BAD_ENCODING, "argument %zu is not valid UTF-8",
                             i + 1);
    }
    return true;
}
