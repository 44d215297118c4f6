#include "policy/document/text.h"

#include <ctype.h>

static const struct invisible {
    const char *bytes;
    const char *code;
    const char *name;
} invisibles[] = {
    {"\u00a0", "U+00A0", "a no-break space"},
    {"\u2002", "U+2002", "an en space"},
    {"\u2003", "U+2003", "an em space"},
    {"\u2009", "U+2009", "a thin space"},
    {"\u200b", "U+200B", "a zero-width space"},
    {"\u202f", "U+202F", "a narrow no-break space"},
    {"\u2060", "U+2060", "a word joiner"},
    {"\u3000", "U+3000", "an ideographic space"},
    {BYTE_ORDER_MARK, "U+FEFF", "a byte order mark"},
};

struct slice text_skip_mark(struct slice text)
{
    if (!text.data)
        return SLICE("");
    return slice_after(text, slice_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

struct slice text_take_line(struct slice *rest)
{
    struct slice line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *rest = slice_after(*rest, line.size);
    *rest = slice_after(*rest, slice_starts(*rest, "\r\n") ? 2 : 1);
    return line;
}

bool text_check_encoding(struct slice text, struct error *error)
{
    if (slice_is_utf8(text))
        return true;
    error_set(error, SQLSTATE_SYNTAX, "invalid byte sequence for encoding \"UTF8\"");
    return error_hint(error, "Save the text as UTF-8.");
}

static const struct invisible *invisible_at(struct slice text, size_t at)
{
    for (size_t i = 0; !isascii(text.data[at]) && i < COUNT_OF(invisibles); i++)
        if (slice_starts(slice_after(text, at), invisibles[i].bytes))
            return &invisibles[i];
    return nullptr;
}

static bool refuse_invisible(const struct invisible *found, struct error *error)
{
    error_set(error, SQLSTATE_SYNTAX, "the text holds %s (%s)", found->name, found->code);
    return error_hint(error, "Type a plain space or nothing there, or put the value in quotes.");
}

bool text_check_visible(struct slice text, struct error *error)
{
    for (size_t i = 0; i < text.size; i++)
        if (invisible_at(text, i))
            return refuse_invisible(invisible_at(text, i), error);
    return true;
}

/* Between two words it is only typography, as in "10 kg". */
static bool touches_syntax(struct slice text, size_t start, size_t end)
{
    static const char signs[] = " \t\"'#,-:;<=>|";
    return start == 0 || end == text.size || strchr(signs, text.data[start - 1]) ||
           strchr(signs, text.data[end]);
}

static bool starts_with_curly_quote(struct slice text)
{
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201a",
                                         "\u201c", "\u201d", "\u201e"};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (slice_starts(text, quotes[i]))
            return true;
    return false;
}

bool text_check_unquoted(struct slice text, struct error *error)
{
    if (slice_is_ascii(text))
        return true;
    for (size_t i = 0; i < text.size; i++) {
        const struct invisible *found = invisible_at(text, i);
        if (found && touches_syntax(text, i, i + strlen(found->bytes)))
            return refuse_invisible(found, error);
    }
    if (!starts_with_curly_quote(text) ||
        !starts_with_curly_quote(slice_after(text, text.size - strlen("\u201d"))))
        return true;
    error_set(error, SQLSTATE_SYNTAX, "curly quotes do not quote text");
    return error_hint(error, "Type straight ones in their place or, to keep them, around them.");
}

void text_put_visible(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.size;) {
        const struct invisible *found = invisible_at(text, i);
        uint8_t byte = (uint8_t)text.data[i];
        if (found)
            buffer_printf(out, "<%s>", found->code);
        else
            buffer_put_u8(out, iscntrl(byte) ? ' ' : byte);
        i += found ? strlen(found->bytes) : 1;
    }
}
