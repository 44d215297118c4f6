#include "adapters/web/sse.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

/* Appends each message, and a "|". The piece is copied, to leave no slack after it. */
static void feed(struct sse *sse, struct slice piece, struct buffer *seen)
{
    char *copy = malloc(piece.size);
    struct slice input = {memcpy(copy, piece.data, piece.size), piece.size};

    while (sse_next(sse, &input) == DECODED_COMPLETE)
        buffer_printf(seen, "%.*s|", SLICE_ARGS(buffer_slice(&sse->data)));
    ck_assert_uint_eq(input.size, 0);
    free(copy);
}

static const char *const streams[][2] = {
    {"data: a\n\ndata:b\n\n", "a|b|"},
    {"data: a\r\ndata:  b\r\n\r\ndata: c\r\rdata: d\n\r", "a\n b|c|d|"},
    {"\xef\xbb\xbf"
     "data: a: b\n\n",
     "a: b|"},
    {": hello\n\n\n\nid: 1\ndata:\n\ndatum: x\ndata: a\n\n", "a|"},
    {"event: other\ndata: x\n\ndata: a\n\nevent: message\ndata: b\n\n", "a|b|"},
    {"data: a\n\ndata: unfinished\n", "a|"},
};

START_TEST(a_stream_reads_the_same_in_pieces_of_any_size)
{
    const struct slice stream = slice_of(streams[_i][0]);

    for (size_t size = 1; size <= stream.size; size++) {
        struct sse sse = {};
        struct buffer seen = {};
        for (struct slice rest = stream; rest.size > 0; rest = slice_after(rest, size))
            feed(&sse, (struct slice){rest.data, size < rest.size ? size : rest.size}, &seen);
        ck_assert_msg(slice_is(buffer_slice(&seen), streams[_i][1]), "in pieces of %zu", size);
        buffer_clear(&seen);
        sse_clear(&sse);
    }
}
END_TEST

START_TEST(an_interruption_drops_the_unfinished_event_and_its_id)
{
    struct sse sse = {};
    struct buffer seen = {};

    feed(&sse, SLICE("id: 1\nretry: 250\n\nretry: 99999999999\nretry: 1s\nid: 2\ndata: x"), &seen);
    sse_interrupt(&sse);
    feed(&sse, SLICE("data: a\n\n"), &seen);
    ck_assert(slice_is(buffer_slice(&seen), "a|"));
    ck_assert(slice_is(buffer_slice(&sse.last_id), "1"));
    ck_assert_int_eq(sse.retry_ms, 250);
    buffer_clear(&seen);
    sse_clear(&sse);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_stream_reads_the_same_in_pieces_of_any_size, 0, COUNT_OF(streams));
    tcase_add_test(tests, an_interruption_drops_the_unfinished_event_and_its_id);
}
