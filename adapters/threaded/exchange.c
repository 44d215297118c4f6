#include "adapters/threaded/exchange.h"

#include "adapters/threaded/link.h"
#include "protocol/limits.h"
#include "protocol/values/codec.h"

#include <stdlib.h>

enum {
    CHUNK_BYTES = 64 << 10,
    KEPT_BYTES = 4 * CHUNK_BYTES,
    KEPT_CELL_BYTES = 4 << 10,
};

static struct slice copy_bytes(struct buffer *copy, const void *data, size_t size)
{
    struct slice copied = {copy->data + copy->end, size};

    buffer_put(copy, (struct slice){data, size});
    return copied;
}

static void copy_types(struct exchange *exchange, const struct request *request)
{
    const struct statement *statement = request->statement;

    exchange->types = (void *)exchange->copy.data;
    for (size_t i = 0; i < exchange->parameter_count; i++) {
        struct parameter_type type = {bind_declared_type(request->types, i)};
        if (type.declared == TYPE_UNKNOWN)
            type.declared = 0;
        if (statement->parameter_types && i < statement->parameter_count)
            type.cast = statement->parameter_types[i];
        copy_bytes(&exchange->copy, &type, sizeof type);
    }
}

void exchange_copy(struct exchange *exchange, enum dialect dialect, const struct request *request)
{
    const struct statement *statement = request->statement;
    const struct native_query *native = &statement->native;
    struct slice wire = request->goal == REQUEST_DESCRIBE ? bind_nothing.wire : request->bind.wire;
    size_t declared = request->types.size / sizeof(uint32_t);
    size_t count = declared > statement->parameter_count ? declared : statement->parameter_count;
    size_t placeholders = native->placeholder_count * sizeof *native->placeholders;
    struct buffer *copy = &exchange->copy;

    exchange->goal = request->goal;
    exchange->dialect = dialect;
    exchange->row_limit = request->row_limit;
    exchange->parameter_count = count;
    exchange->placeholder_count = native->placeholder_count;

    /* All at once, so that nothing moves; the most aligned comes first. */
    exchange->starved =
        !buffer_reserve(copy, count * sizeof *exchange->types + placeholders +
                                  statement->text.size + native->text.size + wire.size);
    if (exchange->starved)
        return;
    copy_types(exchange, request);
    exchange->placeholders = (void *)copy_bytes(copy, native->placeholders, placeholders).data;
    exchange->text = copy_bytes(copy, statement->text.data, statement->text.size);
    exchange->native = copy_bytes(copy, native->text.data, native->text.size);
    exchange->bind.wire = copy_bytes(copy, wire.data, wire.size);
}

bool exchange_begin(struct exchange *exchange, struct error *error)
{
    exchange->flushed = false;
    exchange->rows = 0;
    if (exchange->starved)
        return error_no_memory(error);
    if (!bind_decode(exchange->bind.wire, &exchange->bind, error))
        return false;
    if (exchange->goal != REQUEST_DESCRIBE && exchange->bind.count != exchange->parameter_count)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message supplies %u parameters, but the statement requires %zu",
                         exchange->bind.count, exchange->parameter_count);
    return true;
}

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

static bool read_parameter(struct exchange *exchange, struct cursor *values, size_t index,
                           struct error *error)
{
    const struct parameter_type *type = &exchange->types[index];
    struct parameter *parameter = &exchange->parameters[index];
    size_t start = buffer_size(&exchange->parameter_bytes);
    bool is_null = false;

    if (type_element(type->declared)) {
        error_set(error, SQLSTATE_UNSUPPORTED, "parameter $%zu is an array", index + 1);
        return error_hint(error, "This source has no arrays. Use IN ($1, $2) for a list.");
    }
    buffer_reset(&exchange->scratch);
    if (!codec_read_parameter(&exchange->scratch, &exchange->bind, values, index,
                              type_on_wire(type), &is_null, error))
        return false;
    if (!is_null && !native_read(&exchange->parameter_bytes, exchange->dialect, type_to_bind(type),
                                 buffer_slice(&exchange->scratch), &parameter->value, error))
        return error_detail(error, "The value is that of parameter $%zu.", index + 1);
    if (buffer_size(&exchange->parameter_bytes) > LIMIT_SESSION_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "parameters exceed %d bytes as text",
                         LIMIT_SESSION_BYTES);
    parameter->bytes.size = buffer_size(&exchange->parameter_bytes) - start;
    return true;
}

bool exchange_read_parameters(struct exchange *exchange, struct error *error)
{
    size_t size = exchange->parameter_count * sizeof *exchange->parameters;
    struct cursor values = cursor_on(exchange->bind.values);

    exchange->parameters = (void *)buffer_reserve(&exchange->parameter_array, size);
    if (!exchange->parameters)
        return error_no_memory(error);
    memset(exchange->parameters, 0, size);
    for (size_t i = 0; i < exchange->bind.count; i++) {
        if (!read_parameter(exchange, &values, i, error))
            return false;
    }
    /* Only now have the bytes stopped moving. */
    struct slice rest = buffer_slice(&exchange->parameter_bytes);
    for (size_t i = 0; i < exchange->bind.count; i++) {
        exchange->parameters[i].bytes.data = rest.data;
        rest = slice_after(rest, exchange->parameters[i].bytes.size);
    }
    return !exchange->parameter_bytes.failed || error_no_memory(error);
}

static void free_columns(struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->most_width; i++)
        buffer_clear(&exchange->cells[i].room);
    free(exchange->columns);
    free(exchange->cells);
    free(exchange->values);
    exchange->width = exchange->most_width = 0;
}

bool exchange_set_width(struct exchange *exchange, size_t width, struct error *error)
{
    size_t formats = exchange->bind.result_formats.size / sizeof(uint16_t);

    if (formats > 1 && formats != width)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message has %zu result formats but query has %zu columns", formats,
                         width);
    if (width > exchange->most_width) {
        free_columns(exchange);
        exchange->columns = calloc(width, sizeof *exchange->columns);
        exchange->cells = calloc(width, sizeof *exchange->cells);
        exchange->values = calloc(width, sizeof *exchange->values);
        if (!exchange->columns || !exchange->cells || !exchange->values)
            return error_no_memory(error);
        exchange->most_width = width;
    }
    exchange->width = width;
    return true;
}

static void describe_parameters(struct exchange *exchange)
{
    size_t mark = message_begin(&exchange->out, BACKEND_PARAMETER_DESCRIPTION);

    buffer_put_u16(&exchange->out, (uint16_t)exchange->parameter_count);
    for (size_t i = 0; i < exchange->parameter_count; i++)
        buffer_put_u32(&exchange->out, type_on_wire(&exchange->types[i]));
    message_end(&exchange->out, mark);
}

void exchange_describe(struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->width; i++) {
        exchange->columns[i].type = exchange->cells[i].shape.type;
        exchange->columns[i].binary = bind_is_binary(exchange->bind.result_formats, i);
    }
    if (exchange->goal == REQUEST_DESCRIBE)
        describe_parameters(exchange);
    result_put_columns(&exchange->out, exchange->columns, exchange->width);
}

static bool at_row_limit(const struct exchange *exchange)
{
    return exchange->row_limit && exchange->rows == exchange->row_limit;
}

bool exchange_wants_row(const struct exchange *exchange)
{
    return exchange->goal == REQUEST_EXECUTE && !at_row_limit(exchange);
}

void exchange_set_bytes(struct exchange *exchange, size_t index, struct slice bytes)
{
    struct buffer *text = &exchange->cells[index].room;

    buffer_reset(text);
    buffer_put(text, SLICE("\\x"));
    native_put_hex(text, bytes);
    exchange->values[index] = buffer_slice(text);
}

bool exchange_put_row(struct exchange *exchange, struct error *error)
{
    for (size_t i = 0; i < exchange->width; i++)
        exchange->out.failed |= exchange->cells[i].room.failed;
    if (!codec_put_row(&exchange->out, exchange->columns, exchange->values, exchange->width, error))
        return false;
    exchange->rows++;
    if (buffer_size(&exchange->out) < CHUNK_BYTES)
        return true;
    return threaded_flush(CONTAINER_OF(exchange, struct threaded_link, exchange)) ||
           error_set(error, SQLSTATE_CANCELED, "canceling statement");
}

bool exchange_finish(struct exchange *exchange, struct error *error)
{
    if (at_row_limit(exchange))
        message_put_empty(&exchange->out, BACKEND_PORTAL_SUSPENDED);
    else if (exchange->goal == REQUEST_EXECUTE)
        result_put_count(&exchange->out, exchange->rows);
    return !exchange->out.failed || error_no_memory(error);
}

static void recycle(struct buffer *buffer, size_t kept)
{
    if (buffer->capacity > kept)
        buffer_clear(buffer);
    buffer_reset(buffer);
}

void exchange_recycle(struct buffer *buffer)
{
    recycle(buffer, KEPT_BYTES);
}

void exchange_trim(struct exchange *exchange)
{
    exchange_recycle(&exchange->copy);
    exchange_recycle(&exchange->parameter_array);
    exchange_recycle(&exchange->parameter_bytes);
    exchange_recycle(&exchange->scratch);
    for (size_t i = 0; i < exchange->width; i++)
        recycle(&exchange->cells[i].room, KEPT_CELL_BYTES);
}

void exchange_clear(struct exchange *exchange)
{
    free_columns(exchange);
    buffer_clear(&exchange->copy);
    buffer_clear(&exchange->parameter_array);
    buffer_clear(&exchange->parameter_bytes);
    buffer_clear(&exchange->scratch);
    buffer_clear(&exchange->out);
}
