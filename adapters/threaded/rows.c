/* The answer's half of a chore: its columns and rows, as PostgreSQL's messages. */
#include "adapters/threaded/link.h"
#include "protocol/values/codec.h"
#include "protocol/values/scan.h"

#include <stdlib.h>

void chore_free_columns(struct chore *chore)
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
    if (!bind_check_width(&chore->bind, width, error))
        return false;
    if (width > chore->most_width) {
        chore_free_columns(chore);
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

void chore_describe(struct chore *chore)
{
    for (size_t i = 0; i < chore->width; i++) {
        chore->columns[i].type = chore->cells[i].shape.type;
        chore->columns[i].binary = bind_is_binary(chore->bind.result_formats, i);
    }
    if (chore->goal == REQUEST_DESCRIBE)
        chore_describe_parameters(chore);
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
    if (buffer_size(&chore->out) < CHORE_CHUNK_BYTES)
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
