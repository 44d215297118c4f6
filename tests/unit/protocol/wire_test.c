#include "protocol/bind.h"
#include "protocol/message.h"
#include "protocol/table.h"
#include "tests/unit/runner.h"

#include <stdio.h>
#include <stdlib.h>

/* A copy with no slack after it, so that a sanitizer sees any read past the end. */
static struct slice tight_copy(struct slice bytes, size_t size)
{
    char *copy = malloc(size + !size);

    ck_assert_ptr_nonnull(copy);
    return (struct slice){memcpy(copy, bytes.data, size), size};
}

START_TEST(a_message_is_complete_only_with_its_last_byte)
{
    struct slice whole = SLICE("Q\0\0\0\x0dSELECT 1\0");

    for (size_t size = 0; size <= whole.size; size++) {
        struct slice copy = tight_copy(whole, size);
        struct slice input = copy;
        struct message message;

        ck_assert_int_eq(message_next(&input, 100, &message),
                         size < whole.size ? DECODED_NEED_MORE : DECODED_COMPLETE);
        ck_assert_uint_eq(input.size, size < whole.size ? size : 0);
        free((char *)copy.data);
    }
}
END_TEST

START_TEST(impossible_lengths_are_invalid)
{
    struct message message;

    ck_assert_int_eq(message_next(&SLICE("S\0\0\0\3"), 100, &message), DECODED_INVALID);
    ck_assert_int_eq(message_next(&SLICE("Q\xff\xff\xff\xff"), 100, &message), DECODED_INVALID);
    ck_assert_int_eq(message_next(&SLICE("Q\0\0\0\x69"), 100, &message), DECODED_INVALID);
    ck_assert_int_eq(message_next(&SLICE("Q\0\0\0\x68"), 100, &message), DECODED_NEED_MORE);
}
END_TEST

START_TEST(a_bind_decodes_only_when_whole)
{
    const struct slice values[] = {SLICE("one"), {}, SLICE("")};
    struct buffer out = {};
    struct error error;
    struct bind bind;

    bind_put_text(&out, values, COUNT_OF(values));
    for (size_t size = 0; size < buffer_size(&out); size++) {
        struct slice cut = tight_copy(buffer_slice(&out), size);
        ck_assert(!bind_decode(cut, &bind, &error));
        free((char *)cut.data);
    }
    ck_assert(bind_decode(buffer_slice(&out), &bind, &error));
    struct cursor cursor = cursor_on(bind.values);
    ck_assert(slice_is(cursor_value(&cursor), "one"));
    ck_assert_ptr_null(cursor_value(&cursor).data);
    ck_assert_ptr_nonnull(cursor_value(&cursor).data);
    ck_assert(cursor_finished(&cursor));
    buffer_clear(&out);
}
END_TEST

START_TEST(text_is_checked_at_every_offset)
{
    static const struct {
        const char *bytes;
        size_t size;
        bool valid;
    } samples[] = {
        {"\xc3\xa9", 2, true},      {"\xf0\x9f\x98\x80", 4, true},
        {"\0", 1, false},           {"\xc0\xa7", 2, false},
        {"\xed\xa0\x80", 3, false}, {"\xf4\x90\x80\x80", 4, false},
        {"\xe8\xa1", 2, false},     {"\x80", 1, false},
    };

    for (size_t i = 0; i < COUNT_OF(samples); i++)
        for (size_t at = 0; at <= 20; at++) {
            char text[24];
            memset(text, 'a', sizeof text);
            memcpy(text + at, samples[i].bytes, samples[i].size);
            ck_assert(slice_is_utf8((struct slice){text, sizeof text}) == samples[i].valid);
        }
}
END_TEST

START_TEST(a_long_error_is_cut_between_characters)
{
    struct buffer name = {};
    struct error error;

    for (int i = 0; i < 400; i++)
        buffer_put(&name, SLICE("\xe8\xa1\xa8"));
    for (int pad = 1; pad <= 3; pad++) {
        error_set(&error, SQLSTATE_SYNTAX, "%*s%.*s", pad, "", SLICE_ARGS(buffer_slice(&name)));
        ck_assert(slice_is_utf8(slice_of(error.message)));
    }
    buffer_clear(&name);
}
END_TEST

START_TEST(a_buffer_is_a_queue)
{
    struct buffer queue = {};
    uint32_t next = 0;

    for (uint32_t i = 0; i < 30000; i++) {
        buffer_put_u32(&queue, i);
        if (i % 3 == 0)
            continue;
        struct cursor cursor = cursor_on(buffer_slice(&queue));
        if (cursor_u32(&cursor) != next++)
            ck_abort_msg("item %u is out of order", next - 1);
        buffer_consume(&queue, sizeof i);
    }
    ck_assert_uint_le(queue.capacity, 3 * buffer_size(&queue));
    ck_assert_ptr_null(buffer_reserve(&queue, SIZE_MAX));
    ck_assert(queue.failed);
    buffer_clear(&queue);
}
END_TEST

START_TEST(a_table_finds_what_it_still_has)
{
    static struct table_entry entries[500];
    static char keys[COUNT_OF(entries)][8];
    struct table table = {};

    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        (void)snprintf(keys[i], sizeof keys[i], "%zu", i);
        ck_assert(table_add(&table, &entries[i], slice_of(keys[i])));
    }
    for (size_t i = 0; i < COUNT_OF(entries); i += 2)
        table_remove(&table, &entries[i]);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        ck_assert_ptr_eq(table_find(&table, slice_of(keys[i])), i % 2 ? &entries[i] : nullptr);
    table_clear(&table, nullptr);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_message_is_complete_only_with_its_last_byte);
    tcase_add_test(tests, impossible_lengths_are_invalid);
    tcase_add_test(tests, a_bind_decodes_only_when_whole);
    tcase_add_test(tests, text_is_checked_at_every_offset);
    tcase_add_test(tests, a_long_error_is_cut_between_characters);
    tcase_add_test(tests, a_buffer_is_a_queue);
    tcase_add_test(tests, a_table_finds_what_it_still_has);
}
