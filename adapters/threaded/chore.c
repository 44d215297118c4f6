#include "adapters/threaded/chore.h"

#include "adapters/threaded/link.h"
#include "protocol/limits.h"
#include "protocol/values/codec.h"
#include "protocol/values/scan.h"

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

static void copy_types(struct chore *chore, const struct request *request)
{
    const struct statement *statement = request->statement;

    chore->types = (void *)chore->copy.data;
    for (size_t i = 0; i < chore->parameter_count; i++) {
        struct parameter_type type = {bind_declared_type(request->types, i)};
        if (type.declared == TYPE_UNKNOWN)
            type.declared = 0;
        if (statement->parameter_types && i < statement->parameter_count)
            type.cast = statement->parameter_types[i];
        copy_bytes(&chore->copy, &type, sizeof type);
    }
}

void chore_copy(struct chore *chore, enum dialect dialect, const struct request *request)
{
    const struct statement *statement = request->statement;
    const struct native_query *native = &statement->native;
    struct slice wire = request->goal == REQUEST_DESCRIBE ? bind_nothing.wire : request->bind.wire;
    size_t declared = request->types.size / sizeof(uint32_t);
    size_t count = declared > statement->parameter_count ? declared : statement->parameter_count;
    size_t placeholders = native->placeholder_count * sizeof *native->placeholders;
    struct buffer *copy = &chore->copy;

    chore->goal = request->goal;
    chore->dialect = dialect;
    chore->row_limit = request->row_limit;
    chore->parameter_count = count;
    chore->placeholder_count = native->placeholder_count;

    /* All at once, so that nothing moves; the most aligned comes first. */
    chore->starved =
        !buffer_reserve(copy, count * sizeof *chore->types + placeholders + statement->text.size +
                                  native->text.size + wire.size);
    if (chore->starved)
        return;
    copy_types(chore, request);
    chore->placeholders = (void *)copy_bytes(copy, native->placeholders, placeholders).data;
    chore->text = copy_bytes(copy, statement->text.data, statement->text.size);
    chore->native = copy_bytes(copy, native->text.data, native->text.size);
    chore->bind.wire = copy_bytes(copy, wire.data, wire.size);
}

bool chore_begin(struct chore *chore, struct error *error)
{
    chore->flushed = false;
    chore->rows = 0;
    if (chore->starved)
        return error_no_memory(error);
    if (!bind_decode(chore->bind.wire, &chore->bind, error))
        return false;
    if (chore->goal != REQUEST_DESCRIBE && chore->bind.count != chore->parameter_count)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message supplies %u parameters, but the statement requires %zu",
                         chore->bind.count, chore->parameter_count);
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

static void free_columns(struct chore *chore)
{
    for (size_t i = 0; i < chore->most_width; i++)
        buffer_clear(&chore->cells[i].room);
    free(chore->columns);
    free(chore->cells);
    free(chore->values);
    chore->width = chore->most_width = 0;
}

bool chore_set_width(struct chore *chore, size_t width, struct error *error)
{
    size_t formats = chore->bind.result_formats.size / sizeof(uint16_t);

    if (formats > 1 && formats != width)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message has %zu result formats but query has %zu columns", formats,
                         width);
    if (width > chore->most_width) {
        free_columns(chore);
        chore->columns = calloc(width, sizeof *chore->columns);
        chore->cells = calloc(width, sizeof *chore->cells);
        chore->values = calloc(width, sizeof *chore->values);
        if (!chore->columns || !chore->cells || !chore->values)
            return error_no_memory(error);
        chore->most_width = width;
    }
    chore->width = width;
    return true;
}

static void describe_parameters(struct chore *chore)
{
    size_t mark = message_begin(&chore->out, BACKEND_PARAMETER_DESCRIPTION);

    buffer_put_u16(&chore->out, (uint16_t)chore->parameter_count);
    for (size_t i = 0; i < chore->parameter_count; i++)
        buffer_put_u32(&chore->out, type_on_wire(&chore->types[i]));
    message_end(&chore->out, mark);
}

void chore_describe(struct chore *chore)
{
    for (size_t i = 0; i < chore->width; i++) {
        chore->columns[i].type = chore->cells[i].shape.type;
        chore->columns[i].binary = bind_is_binary(chore->bind.result_formats, i);
    }
    if (chore->goal == REQUEST_DESCRIBE)
        describe_parameters(chore);
    result_put_columns(&chore->out, chore->columns, chore->width);
}

static bool at_row_limit(const struct chore *chore)
{
    return chore->row_limit && chore->rows == chore->row_limit;
}

bool chore_wants_row(const struct chore *chore)
{
    return chore->goal == REQUEST_EXECUTE && !at_row_limit(chore);
}

void chore_set_bytes(struct chore *chore, size_t index, struct slice bytes)
{
    struct buffer *text = &chore->cells[index].room;

    buffer_reset(text);
    buffer_put(text, SLICE("\\x"));
    buffer_put_hex(text, bytes);
    chore->values[index] = buffer_slice(text);
}

/* Whether this is a number that fits its type, spelt just as PostgreSQL would print it. */
static bool is_as_printed(uint32_t type, struct slice text)
{
    static const struct {
        uint32_t type;
        size_t digits; /* that always fit */
    } numbers[] = {
        {TYPE_INT8, 18}, {TYPE_INT4, 9}, {TYPE_INT2, 4}, {TYPE_NUMERIC, 100}, {TYPE_FLOAT8, 15},
    };
    size_t row = 0;

    while (numbers[row].type != type) {
        if (++row == COUNT_OF(numbers))
            return false;
    }
    bool negative = scan_char(&text, '-');
    struct slice whole = scan_digits(&text);
    bool pointed = scan_char(&text, '.');
    struct slice fraction = scan_digits(&text);

    if (text.size || !whole.size || whole.size + fraction.size > numbers[row].digits ||
        (whole.data[0] == '0' && (negative || whole.size > 1)))
        return false;
    if (!pointed || !fraction.size)
        return !pointed;
    /* A float drops its last zeros, and a small one takes an exponent. */
    return type == TYPE_NUMERIC ||
           (type == TYPE_FLOAT8 && fraction.data[fraction.size - 1] != '0' &&
            !slice_starts(fraction, "0000"));
}

bool chore_put_row(struct chore *chore, struct error *error)
{
    for (size_t i = 0; i < chore->width; i++) {
        struct column *column = &chore->columns[i];
        uint32_t type = chore->cells[i].shape.type;
        /* As text, the codec copies it, and does not take it through its binary form. */
        column->type = !column->binary && is_as_printed(type, chore->values[i]) ? TYPE_TEXT : type;
        chore->out.failed |= chore->cells[i].room.failed;
    }
    if (!codec_put_row(&chore->out, chore->columns, chore->values, chore->width, error))
        return false;
    chore->rows++;
    if (buffer_size(&chore->out) < CHUNK_BYTES)
        return true;
    return threaded_flush(CONTAINER_OF(chore, struct threaded_link, chore)) ||
           error_set(error, SQLSTATE_CANCELED, "canceling statement");
}

bool chore_finish(struct chore *chore, struct error *error)
{
    if (at_row_limit(chore))
        message_put_empty(&chore->out, BACKEND_PORTAL_SUSPENDED);
    else if (chore->goal == REQUEST_EXECUTE)
        result_put_count(&chore->out, chore->rows);
    return !chore->out.failed || error_no_memory(error);
}

static void recycle(struct buffer *buffer, size_t kept)
{
    if (buffer->capacity > kept)
        buffer_clear(buffer);
    buffer_reset(buffer);
}

void chore_recycle(struct buffer *buffer)
{
    recycle(buffer, KEPT_BYTES);
}

void chore_trim(struct chore *chore)
{
    chore_recycle(&chore->copy);
    chore_recycle(&chore->parameter_array);
    chore_recycle(&chore->parameter_bytes);
    chore_recycle(&chore->scratch);
    for (size_t i = 0; i < chore->width; i++)
        recycle(&chore->cells[i].room, KEPT_CELL_BYTES);
}

void chore_clear(struct chore *chore)
{
    free_columns(chore);
    buffer_clear(&chore->copy);
    buffer_clear(&chore->parameter_array);
    buffer_clear(&chore->parameter_bytes);
    buffer_clear(&chore->scratch);
    buffer_clear(&chore->out);
}
