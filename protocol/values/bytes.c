/* The forms of the types that are plain bytes: boolean, bytea, "char" and uuid. */
#include "protocol/values/forms.h"
#include "protocol/values/scan.h"

#include <ctype.h>

enum {
    UUID_BYTES = 16
};

static const char hex_digits[] = "0123456789abcdef";

bool bool_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    buffer_put_u8(out, cursor_u8(binary) ? 't' : 'f');
    return true;
}

bool bool_pack(struct buffer *out, uint32_t, struct slice text)
{
    static const char *const words[] = {"f",  "t",   "0", "1", "false", "true",
                                        "no", "yes", "n", "y", "off",   "on"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_is_folded(text, words[i])) {
            buffer_put_u8(out, i % 2 == 1);
            return true;
        }
    }
    return false;
}

/* Takes `count` digits in `base` off the text, and appends the byte that they spell. */
static bool pack_digits(struct buffer *out, struct slice *rest, size_t count, size_t base)
{
    size_t byte = 0;

    if (rest->size < count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *digit = memchr(hex_digits, tolower((unsigned char)rest->data[i]), base);
        if (!digit)
            return false;
        byte = byte * base + (size_t)(digit - hex_digits);
    }
    *rest = slice_after(*rest, count);
    buffer_put_u8(out, (uint8_t)byte);
    return byte <= UINT8_MAX;
}

bool bytea_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    buffer_put(out, SLICE("\\x"));
    buffer_put_hex(out, cursor_bytes(binary, binary->rest.size));
    return true;
}

static bool pack_escaped(struct buffer *out, struct slice text)
{
    for (;;) {
        buffer_put(out, scan_until(&text, "\\"));
        if (!scan_char(&text, '\\'))
            return true;
        if (scan_char(&text, '\\'))
            buffer_put_u8(out, '\\');
        else if (!pack_digits(out, &text, 3, 8))
            return false;
    }
}

bool bytea_pack(struct buffer *out, uint32_t, struct slice text)
{
    if (!slice_starts(text, "\\x"))
        return pack_escaped(out, text);
    for (text = slice_after(text, 2); text.size;)
        if (!pack_digits(out, &text, 2, 16))
            return false;
    return true;
}

bool char_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    uint8_t byte = cursor_u8(binary);

    if (byte > INT8_MAX)
        buffer_printf(out, "\\%03o", byte);
    else if (byte)
        buffer_put_u8(out, byte);
    return true;
}

bool char_pack(struct buffer *out, uint32_t, struct slice text)
{
    if (text.size > 1)
        return scan_char(&text, '\\') && pack_digits(out, &text, 3, 8) && text.size == 0;
    buffer_put_u8(out, text.size ? (uint8_t)text.data[0] : 0);
    return true;
}

bool uuid_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    static const size_t groups[] = {4, 2, 2, 2, 6};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (i > 0)
            buffer_put_u8(out, '-');
        buffer_put_hex(out, cursor_bytes(binary, groups[i]));
    }
    return true;
}

bool uuid_pack(struct buffer *out, uint32_t, struct slice text)
{
    bool braced = scan_char(&text, '{');

    for (size_t i = 0; i < UUID_BYTES; i++) {
        if (i > 0 && i % 2 == 0)
            scan_char(&text, '-');
        if (!pack_digits(out, &text, 2, 16))
            return false;
    }
    return scan_char(&text, '}') == braced && text.size == 0;
}
