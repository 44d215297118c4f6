#include "adapters/threaded/chore.h"

enum {
    KEPT_BYTES = 4 * CHORE_CHUNK_BYTES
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
    size_t count = request_parameter_count(request);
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
    return bind_decode(chore->bind.wire, &chore->bind, error) &&
           (chore->goal == REQUEST_DESCRIBE ||
            bind_check_count(&chore->bind, chore->parameter_count, error));
}

void chore_recycle(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES)
        buffer_clear(buffer);
    buffer_reset(buffer);
}

void chore_trim(struct chore *chore)
{
    chore_recycle(&chore->copy);
    chore_recycle(&chore->parameter_array);
    chore_recycle(&chore->parameter_bytes);
    chore_recycle(&chore->scratch);
    for (size_t i = 0; i < chore->width; i++)
        buffer_recycle(&chore->cells[i].room);
}

void chore_clear(struct chore *chore)
{
    chore_free_columns(chore);
    buffer_clear(&chore->copy);
    buffer_clear(&chore->parameter_array);
    buffer_clear(&chore->parameter_bytes);
    buffer_clear(&chore->scratch);
    buffer_clear(&chore->out);
}
