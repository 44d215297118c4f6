/* Text as editors save it, and as it comes out of a web page or a word processor. */
#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"

#define BYTE_ORDER_MARK "\ufeff"

/* The text, less a byte order mark. Never a NULL slice. */
struct slice text_skip_mark(struct slice text);

/* Takes a line off the text, and returns it without its LF, CRLF or CR. */
struct slice text_take_line(struct slice *rest);

/* Fails unless the text is UTF-8, and holds no NUL. */
[[nodiscard]] bool text_check_encoding(struct slice text, struct error *error);

/* Fails if the text holds a character that passes for a space, or cannot be seen at all. */
[[nodiscard]] bool text_check_visible(struct slice text, struct error *error);

/*
 * Fails if a value that has no quotes is not what it seems: it is in curly quotes, or such a
 * character stands where a space would have been syntax. The error quotes none of it.
 */
[[nodiscard]] bool text_check_unquoted(struct slice text, struct error *error);

/* Appends the text on one line, with <U+00A0> and the like in place of such characters. */
void text_put_visible(struct buffer *out, struct slice text);
