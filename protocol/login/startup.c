#include "protocol/login/startup.h"

#include "protocol/cursor.h"
#include "protocol/login/greeting.h"
#include "protocol/login/options.h"

#include <ctype.h>
#include <stdlib.h>

#define GROUND_PREFIX "ground."

struct reader {
    struct startup *startup;
    struct pairs bare;
    struct buffer name; /* of the parameter in hand, folded */
    size_t count;
};

static bool is_one_of(struct slice text, const char *const *words)
{
    while (*words && !slice_is_folded(text, *words))
        words++;
    return *words != nullptr;
}

/* These describe the connection, and are not settings. */
static bool is_reserved(struct slice name)
{
    static const char *const names[] = {"user", "database", "options", "replication", nullptr};
    return is_one_of(name, names) || greeting_is_extension(name);
}

bool startup_names(const struct pairs *pairs, struct slice name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (slice_is_folded(name, pairs->items[i].name))
            return true;
    return false;
}

static void put_folded(struct buffer *out, struct slice name)
{
    bool ground = slice_starts_folded(name, GROUND_PREFIX);
    size_t at = 0;

    for (int dots = 0; at < name.size && !(ground && dots == 2); at++) {
        unsigned char byte = (unsigned char)name.data[at];
        dots += byte == '.';
        buffer_put_u8(out, byte == '-' ? '_' : (uint8_t)tolower(byte));
    }
    buffer_put(out, slice_after(name, at));
}

/* Counts and checks a name, and folds it in place of the last. */
static bool take_name(struct reader *reader, struct slice *name, struct error *error)
{
    if (++reader->count > STARTUP_MOST_PARAMETERS)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "startup packet has more than the limit of %d parameters",
                         STARTUP_MOST_PARAMETERS);
    if (!slice_is_utf8(*name))
        return error_set(error, SQLSTATE_BAD_ENCODING,
                         "name of a startup parameter is not valid UTF-8");
    buffer_reset(&reader->name);
    put_folded(&reader->name, *name);
    *name = buffer_slice(&reader->name);
    return !reader->name.failed || error_no_memory(error);
}

static bool add_once(struct pairs *pairs, struct slice name, struct slice value,
                     struct error *error)
{
    if (startup_names(pairs, name))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "startup parameter \"%.*s\" is given twice",
                         SLICE_ARGS(name));
    return pairs_set(pairs, name, value) || error_no_memory(error);
}

static bool check_text(struct slice name, struct slice value, struct error *error)
{
    return slice_is_utf8(value) ||
           error_set(error, SQLSTATE_BAD_ENCODING, "startup parameter \"%.*s\" is not valid UTF-8",
                     SLICE_ARGS(name));
}

static bool add_setting(struct startup *startup, struct slice name, struct slice value,
                        struct error *error)
{
    if (slice_starts(name, GROUND_PREFIX))
        return check_text(name, value, error) && add_once(&startup->ground, name, value, error);
    return pairs_set(&startup->settings, name, value) || error_no_memory(error);
}

static bool read_bare(struct reader *reader, struct slice parameters, struct error *error)
{
    struct cursor cursor = cursor_on(parameters);

    for (struct slice name; (name = cursor_string(&cursor)).size;)
        if (!take_name(reader, &name, error) ||
            !add_once(&reader->bare, name, cursor_string(&cursor), error))
            return false;
    return true;
}

static bool read_option(struct reader *reader, struct options *options, struct error *error)
{
    struct slice name = {};
    struct slice value = {};

    if (!options_next(options, &name, &value, error) || !take_name(reader, &name, error))
        return false;
    if (is_reserved(name))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "cannot set \"%.*s\" in startup options",
                         SLICE_ARGS(name));
    return add_setting(reader->startup, name, value, error);
}

static bool read_options(struct reader *reader, struct error *error)
{
    struct options options = {.rest = slice_of(pairs_get(&reader->bare, SLICE("options")))};
    bool good = true;

    while (good && options_remain(&options))
        good = read_option(reader, &options, error);
    buffer_clear(&options.word);
    return good;
}

static bool add_bare_settings(struct reader *reader, struct error *error)
{
    for (size_t i = 0; i < reader->bare.count; i++) {
        struct slice name = slice_of(reader->bare.items[i].name);
        if (!is_reserved(name) &&
            !add_setting(reader->startup, name, slice_of(reader->bare.items[i].value), error))
            return false;
    }
    return true;
}

static bool read_identity(struct reader *reader, struct error *error)
{
    struct startup *startup = reader->startup;
    struct slice user = slice_of(pairs_get(&reader->bare, SLICE("user")));
    struct slice database = slice_of(pairs_get(&reader->bare, SLICE("database")));

    if (!user.size)
        return error_set(error, SQLSTATE_BAD_AUTHORIZATION,
                         "no user name specified in startup packet");
    if (!check_text(SLICE("user"), user, error) || !check_text(SLICE("database"), database, error))
        return false;
    startup->user = slice_copy(user);
    startup->database = slice_copy(database.size ? database : user);
    return (startup->user && startup->database) || error_no_memory(error);
}

static bool check_replication(const struct reader *reader, struct error *error)
{
    static const char *const falsehoods[] = {"false", "f", "off", "no", "n", "0", nullptr};
    const char *value = pairs_get(&reader->bare, SLICE("replication"));

    if (!value || is_one_of(slice_of(value), falsehoods))
        return true;
    error_set(error, SQLSTATE_UNSUPPORTED, "cannot open a replication connection");
    return error_hint(error, "Connect without the \"replication\" parameter.");
}

bool startup_read(struct startup *startup, struct slice parameters, struct error *error)
{
    struct reader reader = {.startup = startup};

    /* A bare setting beats one in `options`, so it is added later. */
    bool good = read_bare(&reader, parameters, error) && read_identity(&reader, error) &&
                check_replication(&reader, error) && read_options(&reader, error) &&
                add_bare_settings(&reader, error);
    pairs_clear(&reader.bare);
    buffer_clear(&reader.name);
    return good;
}

void startup_clear(struct startup *startup)
{
    free(startup->user);
    free(startup->database);
    pairs_clear(&startup->ground);
    pairs_clear(&startup->settings);
    *startup = (struct startup){};
}
