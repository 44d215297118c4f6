#include "protocol/login/options.h"

#include "protocol/cursor.h"

#include <ctype.h>

#define ESCAPING_HINT                                                                           \
    "Write each setting as -c name=value. In a value, double each backslash, then put a "       \
    "backslash before each white-space character. ground.match and ground.rule.NAME also take " \
    "base64url:TEXT."

bool options_remain(struct options *options)
{
    while (options->rest.size && isspace((unsigned char)options->rest.data[0]))
        options->rest = slice_after(options->rest, 1);
    return options->rest.size > 0;
}

/* PostgreSQL would drop it, and so turn Jos\u00e9 into Josu00e9 without a word. */
static bool refuse_backslash(struct error *error)
{
    error_set(error, SQLSTATE_SYNTAX,
              "invalid startup options: a backslash that escapes nothing would be lost");
    return error_hint(error, ESCAPING_HINT);
}

static bool refuse_word(struct slice word, struct error *error)
{
    error_set(error, SQLSTATE_SYNTAX, "invalid startup options: expected -c name=value");
    if (slice_is_utf8(word))
        error_detail(error, "Found \"%.*s\".", SLICE_ARGS(word));
    return error_hint(error, ESCAPING_HINT);
}

static bool read_word(struct options *options, struct slice *word, struct error *error)
{
    options_remain(options);
    buffer_reset(&options->word);

    struct cursor cursor = cursor_on(options->rest);
    for (uint8_t byte; (byte = cursor_u8(&cursor)) && !isspace(byte);) {
        if (byte == '\\') {
            byte = cursor_u8(&cursor);
            if (byte != '\\' && !isspace(byte))
                return refuse_backslash(error);
        }
        buffer_put_u8(&options->word, byte);
    }
    options->rest = cursor.rest;
    *word = buffer_slice(&options->word);
    return !options->word.failed || error_no_memory(error);
}

bool options_next(struct options *options, struct slice *name, struct slice *value,
                  struct error *error)
{
    struct slice word = {};

    if (!read_word(options, &word, error))
        return false;
    if (!slice_starts(word, "-c") && !slice_starts(word, "--"))
        return refuse_word(word, error);

    struct slice setting = slice_after(word, 2);
    if (slice_is(word, "-c") && !read_word(options, &setting, error))
        return false;
    const char *equals = memchr(setting.data, '=', setting.size);
    if (!equals || equals == setting.data)
        return refuse_word(setting, error);
    *name = (struct slice){setting.data, (size_t)(equals - setting.data)};
    *value = slice_after(setting, name->size + 1);
    return true;
}
