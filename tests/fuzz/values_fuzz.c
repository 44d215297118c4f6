/*
 * The value codecs. The input is a byte that picks a type, and then bytes that are read in turn as
 * a value in either format, an array, the body of a Bind, and a run of messages.
 */
#include "protocol/message.h"
#include "protocol/values/array.h"
#include "protocol/values/codec.h"
#include "protocol/values/decimal.h"
#include "tests/fuzz/fuzz.h"

static const uint32_t types[] = {
    TYPE_BOOL,    TYPE_BYTEA,  TYPE_CHAR,      TYPE_NAME,     TYPE_INT8,
    TYPE_INT2,    TYPE_INT4,   TYPE_TEXT,      TYPE_OID,      TYPE_JSON,
    TYPE_FLOAT4,  TYPE_FLOAT8, TYPE_UNKNOWN,   TYPE_BPCHAR,   TYPE_VARCHAR,
    TYPE_DATE,    TYPE_TIME,   TYPE_TIMESTAMP, TYPE_INTERVAL, TYPE_TIMESTAMPTZ,
    TYPE_NUMERIC, TYPE_VOID,   TYPE_UUID,      TYPE_JSONB,    600 /* point, which has no codec */,
};

static struct error error;

static bool same(const struct buffer *a, const struct buffer *b)
{
    return slice_equal(buffer_slice(a), buffer_slice(b));
}

/* Whatever is printed is text that reads back, as a value that prints the same. */
static bool print(struct buffer *text, uint32_t type, struct slice binary)
{
    struct buffer packed = {};
    struct buffer again = {};

    if (!codec_to_text(text, type, binary, &error)) {
        REQUIRE(buffer_size(text) == 0);
        return false;
    }
    REQUIRE(slice_is_utf8(buffer_slice(text)));
    REQUIRE(codec_to_binary(&packed, type, buffer_slice(text), &error));
    REQUIRE(codec_to_text(&again, type, buffer_slice(&packed), &error) && same(text, &again));
    buffer_clear(&packed);
    buffer_clear(&again);
    return true;
}

static void check_binary(uint32_t type, struct slice binary)
{
    struct buffer text = {};

    print(&text, type, binary);
    buffer_clear(&text);
}

/* A row holds the value, or is not written at all. */
static void check_row(struct column column, struct slice text, const struct buffer *expected)
{
    const struct column columns[] = {column, column, column};
    struct buffer out = {};
    struct message message;

    REQUIRE(codec_put_row(&out, columns, (struct slice[]){text, {}, text}, 3, &error) ==
            (expected != nullptr));
    struct slice rest = buffer_slice(&out);
    if (expected) {
        REQUIRE(message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE);
        struct cursor row = cursor_on(message.body);
        REQUIRE(cursor_u16(&row) == 3 && slice_equal(cursor_value(&row), buffer_slice(expected)));
        REQUIRE(!cursor_value(&row).data);
        REQUIRE(slice_equal(cursor_value(&row), buffer_slice(expected)) && cursor_finished(&row));
    }
    REQUIRE(rest.size == 0);
    buffer_clear(&out);
}

static void check_exact(struct slice given, struct slice printed)
{
    struct decimal before;
    struct decimal after;

    if (decimal_parse(slice_trim(given), &before))
        REQUIRE(decimal_parse(printed, &after) && decimal_compare(&before, &after) == 0);
}

static void check_text(uint32_t type, struct slice text)
{
    struct buffer binary = {};
    struct buffer printed = {};
    bool fits = codec_to_binary(&binary, type, text, &error);

    REQUIRE(fits ? print(&printed, type, buffer_slice(&binary)) : buffer_size(&binary) == 0);
    check_row((struct column){SLICE("c"), type, true}, text, fits ? &binary : nullptr);
    check_row((struct column){SLICE("c"), type, false}, text, fits ? &printed : nullptr);
    if (fits && (type == TYPE_NUMERIC || type == TYPE_INT8 || type == TYPE_INT4 ||
                 type == TYPE_INT2 || type == TYPE_OID))
        check_exact(text, buffer_slice(&printed));
    buffer_clear(&binary);
    buffer_clear(&printed);
}

static void check_array(struct slice value, bool binary)
{
    struct array array;
    struct buffer scratch = {};
    struct slice element;
    size_t size = 0;

    for (bool open = array_open(&array, value, binary);
         open && array_next(&array, &scratch, &element);) {
        size += element.size + 1;
        REQUIRE(size <= value.size);
    }
    buffer_clear(&scratch);
}

static void check_bind(uint32_t type, struct slice wire)
{
    struct bind bind;
    struct buffer out = {};

    if (!bind_decode(wire, &bind, &error))
        return;
    struct cursor values = cursor_on(bind.values);
    for (size_t i = 0; i < bind.count; i++) {
        struct cursor ahead = values;
        struct slice sent = cursor_value(&ahead);
        bool is_null = false;

        buffer_reset(&out);
        if (!codec_read_parameter(&out, &bind, &values, i, type, &is_null, &error))
            continue;
        REQUIRE(is_null == !sent.data && slice_is_utf8(buffer_slice(&out)));
        REQUIRE(bind_is_binary(bind.parameter_formats, i) || slice_equal(buffer_slice(&out), sent));
    }
    REQUIRE(cursor_finished(&values));
    buffer_clear(&out);
}

static void check_messages(struct slice bytes)
{
    struct slice rest = bytes;
    struct buffer out = {};
    struct message message;

    while (message_next(&rest, SIZE_MAX, &message) == DECODED_COMPLETE) {
        message_put(&out, message);
        message_read_error(message.body, &error);
        REQUIRE(!slice_is_utf8(message_error_field(message.body, 'M')) ||
                slice_is_utf8(slice_of(error.message)));
        for (struct cursor columns = cursor_on(message.body); !columns.failed;)
            REQUIRE(result_read_column(&columns).name.size <= message.body.size);
    }
    buffer_put(&out, rest);
    REQUIRE(slice_equal(buffer_slice(&out), bytes));
    buffer_clear(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t type = types[size ? data[0] % COUNT_OF(types) : 0];
    struct slice bytes = slice_after(fuzz_slice(data, size), 1);

    check_binary(type, bytes);
    check_text(type, bytes);
    check_array(bytes, true);
    check_array(bytes, false);
    check_bind(type, bytes);
    check_messages(bytes);
    return 0;
}
