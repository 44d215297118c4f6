#include "proxy/admin/sheet.h"

#include "protocol/message.h"
#include "protocol/values/codec.h"
#include "protocol/values/moment.h"

#include <endian.h>

/* Writes the length of a NULL, and returns where it is. */
static size_t begin_cell(struct sheet *sheet)
{
    if (sheet->next == 0) {
        sheet->row_mark = message_begin(&sheet->out, BACKEND_DATA_ROW);
        buffer_put_u16(&sheet->out, (uint16_t)sheet->count);
    }
    size_t mark = buffer_size(&sheet->out);
    buffer_put_u32(&sheet->out, UINT32_MAX);
    return mark;
}

static void advance(struct sheet *sheet)
{
    sheet->next = (sheet->next + 1) % sheet->count;
    if (sheet->next == 0)
        message_end(&sheet->out, sheet->row_mark);
}

static void end_cell(struct sheet *sheet, size_t mark)
{
    size_t size = buffer_size(&sheet->out) - mark - sizeof(uint32_t);

    buffer_patch_u32(&sheet->out, mark, (uint32_t)size);
    advance(sheet);
}

static void put_null(struct sheet *sheet)
{
    begin_cell(sheet);
    advance(sheet);
}

static void put_binary(struct sheet *sheet, struct slice binary)
{
    const struct column *column = &sheet->columns[sheet->next];
    size_t mark = begin_cell(sheet);
    struct error error;

    if (column->binary || type_is_text(column->type))
        buffer_put(&sheet->out, binary);
    else if (!codec_to_text(&sheet->out, column->type, binary, &error))
        sheet->out.failed = true;
    end_cell(sheet, mark);
}

void sheet_text(struct sheet *sheet, const char *text)
{
    if (text)
        put_binary(sheet, slice_of(text));
    else
        put_null(sheet);
}

void sheet_boolean(struct sheet *sheet, bool value)
{
    put_binary(sheet, value ? SLICE("\1") : SLICE("\0"));
}

void sheet_count(struct sheet *sheet, uint64_t value)
{
    uint64_t wire = htobe64(value);

    put_binary(sheet, (struct slice){(const char *)&wire, sizeof wire});
}

void sheet_duration(struct sheet *sheet, int64_t micros)
{
    union {
        double milliseconds;
        uint64_t bits;
    } value = {(double)micros / 1000};

    if (micros < 0)
        put_null(sheet);
    else
        sheet_count(sheet, value.bits);
}

void sheet_time(struct sheet *sheet, int64_t micros)
{
    if (micros == 0)
        put_null(sheet);
    else
        sheet_count(sheet, (uint64_t)(micros - EPOCH_MICROS));
}

static void put_binary_array(struct buffer *out, const struct strings *texts)
{
    buffer_put_u32(out, texts->count > 0); /* dimensions */
    buffer_put_u32(out, 0);                /* no NULLs */
    buffer_put_u32(out, TYPE_TEXT);
    if (texts->count > 0) {
        buffer_put_u32(out, (uint32_t)texts->count);
        buffer_put_u32(out, 1); /* the first index */
    }
    for (size_t i = 0; i < texts->count; i++) {
        buffer_put_u32(out, (uint32_t)strlen(texts->items[i]));
        buffer_put(out, slice_of(texts->items[i]));
    }
}

static void put_element(struct buffer *out, const char *text)
{
    bool quoted = strpbrk(text, "{},\"\\ \t\n\v\f\r") || slice_is_folded(slice_of(text), "null");

    buffer_put(out, slice_of(quoted ? "\"" : ""));
    for (; *text; text++)
        buffer_printf(out, strchr("\"\\", *text) ? "\\%c" : "%c", *text);
    buffer_put(out, slice_of(quoted ? "\"" : ""));
}

static void put_text_array(struct buffer *out, const struct strings *texts)
{
    buffer_put_u8(out, '{');
    for (size_t i = 0; i < texts->count; i++) {
        buffer_put(out, slice_of(i ? "," : ""));
        put_element(out, texts->items[i]);
    }
    buffer_put_u8(out, '}');
}

void sheet_texts(struct sheet *sheet, const struct strings *texts)
{
    size_t mark = begin_cell(sheet);

    (sheet->columns[sheet->next].binary ? put_binary_array : put_text_array)(&sheet->out, texts);
    end_cell(sheet, mark);
}
