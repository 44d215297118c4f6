#include "protocol/values/codec.h"

#include "protocol/limits.h"
#include "protocol/message.h"
#include "protocol/values/forms.h"

#include <stdlib.h>

enum {
    SMALL_VALUE_BYTES = 4 << 10,
};

static bool text_print(struct buffer *out, uint32_t type, struct cursor *binary)
{
    if (type == TYPE_JSONB && cursor_u8(binary) != JSONB_VERSION)
        return false;
    struct slice text = cursor_bytes(binary, binary->rest.size);
    buffer_put(out, text);
    return slice_is_utf8(text);
}

static bool text_pack(struct buffer *out, uint32_t type, struct slice text)
{
    if (type == TYPE_JSONB)
        buffer_put_u8(out, JSONB_VERSION);
    buffer_put(out, text);
    return slice_is_utf8(text);
}

static const struct codec {
    uint32_t type;
    bool trimmed; /* white space round the text means nothing */
    printer *print;
    packer *pack;
} codecs[] = {
    {TYPE_TEXT, false, text_print, text_pack},
    {TYPE_INT8, true, integer_print, integer_pack},
    {TYPE_INT4, true, integer_print, integer_pack},
    {TYPE_INT2, true, integer_print, integer_pack},
    {TYPE_NUMERIC, true, numeric_print, numeric_pack},
    {TYPE_FLOAT8, true, float_print, float_pack},
    {TYPE_FLOAT4, true, float_print, float_pack},
    {TYPE_BOOL, true, bool_print, bool_pack},
    {TYPE_TIMESTAMPTZ, true, timestamp_print, timestamp_pack},
    {TYPE_TIMESTAMP, true, timestamp_print, timestamp_pack},
    {TYPE_DATE, true, date_print, date_pack},
    {TYPE_TIME, true, time_print, time_pack},
    {TYPE_INTERVAL, true, interval_print, interval_pack},
    {TYPE_UUID, false, uuid_print, uuid_pack},
    {TYPE_VARCHAR, false, text_print, text_pack},
    {TYPE_BPCHAR, false, text_print, text_pack},
    {TYPE_JSONB, false, text_print, text_pack},
    {TYPE_JSON, false, text_print, text_pack},
    {TYPE_BYTEA, false, bytea_print, bytea_pack},
    {TYPE_NAME, false, text_print, text_pack},
    {TYPE_CHAR, false, char_print, char_pack},
    {TYPE_OID, true, integer_print, integer_pack},
    {TYPE_UNKNOWN, false, text_print, text_pack},
    {TYPE_VOID, false, text_print, text_pack},
};

static const struct codec *find(uint32_t type, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i].type == type)
            return &codecs[i];
    error_set(error, SQLSTATE_UNSUPPORTED, "cannot convert a value of the type with OID %u", type);
    error_hint(error, "Use a number, text, a boolean, a date or time, a UUID, bytea or JSON.");
    return nullptr;
}

static bool bad_encoding(struct error *error)
{
    return error_set(error, SQLSTATE_BAD_ENCODING, "invalid byte sequence for encoding \"UTF8\"");
}

bool codec_to_text(struct buffer *out, uint32_t type, struct slice binary, struct error *error)
{
    const struct codec *codec = find(type, error);
    struct cursor cursor = cursor_on(binary);
    size_t start = buffer_size(out);

    if (!codec)
        return false;
    bool valid = codec->print(out, type, &cursor) && cursor_finished(&cursor);
    if (out->failed)
        return error_no_memory(error);
    if (valid)
        return true;
    buffer_truncate(out, start);
    if (type_is_text(type))
        return bad_encoding(error);
    return error_set(error, SQLSTATE_BAD_BINARY, "incorrect binary data format for type %s",
                     type_name(type));
}

bool codec_to_binary(struct buffer *out, uint32_t type, struct slice text, struct error *error)
{
    const struct codec *codec = find(type, error);
    size_t start = buffer_size(out);

    if (!codec)
        return false;
    bool valid = codec->pack(out, type, codec->trimmed ? slice_trim(text) : text);
    if (out->failed)
        return error_no_memory(error);
    if (valid)
        return true;
    buffer_truncate(out, start);
    if (codec->pack == text_pack)
        return bad_encoding(error);
    return error_set(error, SQLSTATE_BAD_TEXT, "invalid or out-of-range value for type %s",
                     type_name(type));
}

/* Text goes by way of the binary form, so that both formats hold the very same value. */
static bool put_value(struct buffer *out, const struct column *column, struct slice text,
                      struct error *error)
{
    size_t start = buffer_size(out);

    if (!codec_to_binary(out, column->type, text, error))
        return false;
    if (column->binary || type_is_text(column->type))
        return true;

    /* It moves aside for its text. Only a large one needs the heap. */
    char small[SMALL_VALUE_BYTES];
    struct slice binary = slice_after(buffer_slice(out), start);
    char *large = binary.size > sizeof small ? malloc(binary.size) : nullptr;
    if (!large && binary.size > sizeof small)
        return error_no_memory(error);
    binary.data = memcpy(large ? large : small, binary.data, binary.size);
    buffer_truncate(out, start);
    bool printed = codec_to_text(out, column->type, binary, error);
    free(large);
    return printed;
}

static bool put_field(struct buffer *out, const struct column *column, struct slice text,
                      struct error *error)
{
    size_t mark = buffer_size(out);

    buffer_put_u32(out, UINT32_MAX);
    if (!text.data)
        return true;
    if (!put_value(out, column, text, error)) {
        error_set(error, error->sqlstate, "%s in column \"%.*s\"", error->message,
                  SLICE_ARGS(column->name));
        return error_hint(error, "Cast the column to a type that all its values fit.");
    }
    buffer_patch_u32(out, mark, (uint32_t)(buffer_size(out) - mark - sizeof(uint32_t)));
    return true;
}

bool codec_put_row(struct buffer *out, const struct column *columns, const struct slice *values,
                   size_t count, struct error *error)
{
    size_t start = buffer_size(out);
    size_t mark = message_begin(out, BACKEND_DATA_ROW);
    bool ok = true;

    buffer_put_u16(out, (uint16_t)count);
    for (size_t i = 0; ok && i < count; i++)
        ok = put_field(out, &columns[i], values[i], error);
    message_end(out, mark);
    if (ok && !out->failed)
        return true;
    buffer_truncate(out, start);
    return ok && error_no_memory(error);
}

bool codec_read_parameter(struct buffer *out, const struct bind *bind, struct cursor *values,
                          size_t index, uint32_t type, bool *is_null, struct error *error)
{
    struct slice value = cursor_value(values);

    if (values->failed)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                         "bind message has no value for parameter $%zu", index + 1);
    *is_null = !value.data;
    if (*is_null)
        return true;
    /* Ten bytes of numeric can stand for 131,072 digits. */
    if (buffer_size(out) > LIMIT_SESSION_BYTES)
        return error_set(error, SQLSTATE_PAST_LIMIT, "parameters exceed %d bytes as text",
                         LIMIT_SESSION_BYTES);
    if (!type || !bind_is_binary(bind->parameter_formats, index))
        type = TYPE_TEXT;
    return codec_to_text(out, type, value, error) ||
           error_detail(error, "The value is that of parameter $%zu.", index + 1);
}
