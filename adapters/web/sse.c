#include "adapters/web/sse.h"

#include "policy/document/text.h"
#include "protocol/values/scan.h"

enum {
    RETRY_DIGITS = 9
};

static void replace(struct buffer *buffer, struct slice text)
{
    buffer_truncate(buffer, 0);
    buffer_put(buffer, text);
}

static void read_retry(struct sse *sse, struct slice digits)
{
    int64_t milliseconds = 0;

    if (scan_number(&digits, 1, RETRY_DIGITS, &milliseconds) && digits.size == 0)
        sse->retry_ms = (int)milliseconds;
}

/* A comment is a field without a name. */
static void read_field(struct sse *sse, struct slice line)
{
    const char *colon = memchr(line.data, ':', line.size);
    struct slice name = {line.data, colon ? (size_t)(colon - line.data) : line.size};
    struct slice value = slice_after(line, name.size + 1);

    value = slice_after(value, slice_starts(value, " "));
    if (slice_is(name, "data")) {
        buffer_put(&sse->data, value);
        buffer_put_u8(&sse->data, '\n');
    } else if (slice_is(name, "event")) {
        sse->foreign = value.size > 0 && !slice_is(value, "message");
    } else if (slice_is(name, "id")) {
        replace(&sse->id, value);
    } else if (slice_is(name, "retry")) {
        read_retry(sse, value);
    }
}

static void end_event(struct sse *sse)
{
    size_t size = buffer_size(&sse->data);

    if (buffer_size(&sse->id) > 0)
        replace(&sse->last_id, buffer_slice(&sse->id));
    buffer_truncate(&sse->id, 0);
    sse->dispatched = size > 1 && !sse->foreign;
    buffer_truncate(&sse->data, sse->dispatched ? size - 1 : 0);
    sse->foreign = false;
}

static void end_line(struct sse *sse)
{
    struct slice line = buffer_slice(&sse->line);

    if (!sse->begun)
        line = text_skip_mark(line);
    sse->begun = true;
    if (line.size > 0)
        read_field(sse, line);
    else
        end_event(sse);
    buffer_truncate(&sse->line, 0);
}

/* Moves input to `line`, and returns whether that is now whole. */
static bool take_line(struct sse *sse, struct slice *input)
{
    size_t size = 0;

    *input = slice_after(*input, sse->after_cr && slice_starts(*input, "\n"));
    while (size < input->size && input->data[size] != '\n' && input->data[size] != '\r')
        size++;
    buffer_put(&sse->line, (struct slice){input->data, size});
    bool whole = size < input->size;
    sse->after_cr = whole && input->data[size] == '\r';
    *input = slice_after(*input, size + 1);
    return whole;
}

enum decoded sse_next(struct sse *sse, struct slice *input)
{
    if (sse->dispatched)
        buffer_truncate(&sse->data, 0);
    sse->dispatched = false;
    while (!sse->dispatched && input->size > 0 && take_line(sse, input))
        end_line(sse);
    if (sse->line.failed || sse->data.failed || sse->id.failed || sse->last_id.failed)
        return DECODED_INVALID;
    return sse->dispatched ? DECODED_COMPLETE : DECODED_NEED_MORE;
}

void sse_interrupt(struct sse *sse)
{
    buffer_clear(&sse->data);
    buffer_clear(&sse->line);
    buffer_clear(&sse->id);
    *sse = (struct sse){.last_id = sse->last_id, .retry_ms = sse->retry_ms};
}

void sse_clear(struct sse *sse)
{
    sse_interrupt(sse);
    buffer_clear(&sse->last_id);
    sse->retry_ms = 0;
}
