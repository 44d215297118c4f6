#include "adapters/web/path.h"

#include "adapters/web/fill.h"
#include "adapters/web/header.h"
#include "policy/rules/template.h"
#include "protocol/values/scan.h"

#include <ctype.h>
#include <openssl/crypto.h>

#define UNRESERVED "-._~"
#define RESERVED "!$&'()*+,/:;=?@[]%"

enum {
    MOST_DECODINGS = 4
};

/* Where in the URL the next byte goes. */
enum place {
    PLACE_SEGMENT,
    PLACE_QUERY_NAME,
    PLACE_QUERY_VALUE,
};

static bool refuse(struct error *error, const char *reason)
{
    error_set(error, SQLSTATE_BAD_PARAMETER, "invalid path: %s", reason);
    return error_hint(error, "Give a path under the source's base_url, such as /orders/{id} or "
                             "/orders?customer={id}.");
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

/* All that comes before the first of these bytes. */
static struct slice before(struct slice text, const char *set)
{
    return scan_until(&text, set);
}

static bool has_one_of(struct slice text, const char *set)
{
    return before(text, set).size < text.size;
}

static bool has_control(struct slice text)
{
    return !header_value_is_valid(text);
}

static bool starts_with_escape(struct slice text)
{
    return text.size >= 3 && text.data[0] == '%' && isxdigit((unsigned char)text.data[1]) &&
           isxdigit((unsigned char)text.data[2]);
}

static void put_escaped(struct buffer *out, struct slice text, const char *kept)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (isalnum(byte) || is_one_of(text.data[i], kept))
            buffer_put_u8(out, byte);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

/* `room` may be where the text is. */
static struct slice decode(struct slice text, char *room)
{
    size_t size = 0;

    while (text.size > 0) {
        bool escaped = starts_with_escape(text);
        room[size++] = (char)(escaped ? OPENSSL_hexchar2int((unsigned char)text.data[1]) << 4 |
                                            OPENSSL_hexchar2int((unsigned char)text.data[2])
                                      : text.data[0]);
        text = slice_after(text, escaped ? 3 : 1);
    }
    return (struct slice){room, size};
}

/*
 * What the deepest of a chain of servers might see, if each decodes the text again. A NULL slice
 * if that takes too many rounds.
 */
static struct slice decode_fully(struct slice text, char *room)
{
    for (int round = 0; round <= MOST_DECODINGS; round++) {
        size_t size = text.size;
        text = decode(text, room);
        if (text.size == size)
            return text;
    }
    return (struct slice){};
}

/* Some servers first drop a segment's ";parameters", or the blanks round it. */
static bool has_dot_segment(struct slice path)
{
    while (path.size > 0) {
        struct slice segment = before(path, "/");
        struct slice name = slice_trim(before(segment, ";?#"));
        if (slice_is(name, ".") || slice_is(name, ".."))
            return true;
        path = slice_after(path, segment.size + 1);
    }
    return false;
}

static bool check_size(size_t size, struct error *error)
{
    return size <= PATH_LIMIT_BYTES ||
           error_set(error, SQLSTATE_PAST_LIMIT, "path is longer than the limit of %d bytes",
                     PATH_LIMIT_BYTES);
}

static size_t count_slashes(struct slice path)
{
    size_t count = 0;

    for (size_t i = 0; i < path.size; i++)
        count += path.data[i] == '/';
    return count;
}

/* `slashes` is how many the path has once it is fully decoded. */
static bool check_segments(struct slice target, size_t *slashes, struct error *error)
{
    char room[PATH_LIMIT_BYTES];

    if (!check_size(target.size, error))
        return false;
    struct slice path = decode(before(target, "?"), room);
    if (!slice_is_utf8(path))
        return refuse(error, "it is not UTF-8 text");
    path = decode_fully(path, room);
    if (!path.data)
        return refuse(error, "it is percent-encoded too many times");
    if (has_control(path) || has_one_of(path, "\\"))
        return refuse(error, "it has a control character or a backslash");
    *slashes = count_slashes(path);
    return !has_dot_segment(path) || refuse(error, "it has a \".\" or \"..\" segment");
}

static bool check_literal(struct slice text, struct error *error)
{
    if (has_control(text) || has_one_of(text, "\\#"))
        return refuse(error, "it has a control character, a backslash or a \"#\"");
    if (has_one_of(text, "{}"))
        return refuse(error, "it has a brace that is not part of a {name}");
    for (; text.size > 0; text = slice_after(text, 1)) {
        if (text.data[0] == '%' && !starts_with_escape(text))
            return refuse(error, "it has a \"%\" without two hexadecimal digits");
    }
    return true;
}

static bool check_template(struct slice template, size_t *slashes, struct error *error)
{
    if (template.size == 0)
        return refuse(error, "an HTTP source needs one");
    if (slice_starts(template, "//") || has_one_of(before(template, "/?"), ":"))
        return refuse(error, "it has a scheme or a host");
    if (!check_segments(template, slashes, error))
        return false;
    for (struct template_part part; template_next(&template, &part);) {
        if (!part.is_name && !check_literal(part.text, error))
            return false;
    }
    return true;
}

bool path_check(struct slice template, struct error *error)
{
    size_t slashes = 0;
    return check_template(template, &slashes, error);
}

static enum place place_after(enum place place, struct slice literal)
{
    for (size_t i = 0; i < literal.size; i++) {
        if (literal.data[i] == (place == PLACE_SEGMENT ? '?' : '&'))
            place = PLACE_QUERY_NAME;
        else if (literal.data[i] == '=' && place == PLACE_QUERY_NAME)
            place = PLACE_QUERY_VALUE;
    }
    return place;
}

/* Why a value cannot stand in this place, or NULL. */
static const char *value_fault(struct slice value, enum place place)
{
    if (place == PLACE_QUERY_NAME)
        return "cannot name a query parameter";
    /* An empty one would ask for the whole collection, and a NUL might cut the rest off. */
    if (value.size == 0 || !slice_is_utf8(value))
        return "must be text that is not empty";
    /* Escaping is not enough: many servers decode %2F before they choose a route. */
    if (place == PLACE_SEGMENT && has_one_of(value, "/"))
        return "cannot contain \"/\" where it stands in a path segment";
    return nullptr;
}

static bool put_value(struct buffer *out, struct slice name, struct json_object *values,
                      enum place place, struct error *error)
{
    struct json_object *value = fill_value(values, name, error);
    struct slice text = exact_json_text(value);

    if (!value || !check_size(text.size, error))
        return false;
    const char *fault = value_fault(text, place);
    if (fault)
        return error_set(error, SQLSTATE_BAD_PARAMETER, "the value of {%.*s} %s", SLICE_ARGS(name),
                         fault);
    put_escaped(out, text, UNRESERVED);
    return true;
}

static struct slice without_slash(struct slice path)
{
    return slice_after(path, slice_starts(path, "/"));
}

static bool put_parts(struct buffer *out, struct slice template, struct json_object *values,
                      struct error *error)
{
    size_t mark = buffer_size(out);
    enum place place = PLACE_SEGMENT;

    buffer_put_u8(out, '/');
    template = without_slash(template);
    for (struct template_part part; template_next(&template, &part);) {
        if (!part.is_name) {
            put_escaped(out, part.text, UNRESERVED RESERVED);
            place = place_after(place, part.text);
        } else if (!put_value(out, part.text, values, place, error) ||
                   !check_size(buffer_size(out) - mark, error)) {
            return false;
        }
    }
    return !out->failed || error_no_memory(error);
}

bool path_fill(struct buffer *out, struct slice template, struct json_object *values,
               struct error *error)
{
    size_t mark = buffer_size(out);
    size_t written = 0;
    size_t filled = 0;

    if (!check_template(template, &written, error) || !put_parts(out, template, values, error) ||
        !check_segments(slice_after(buffer_slice(out), mark), &filled, error))
        return false;
    /* Only the whole path shows an escape that one value begins and its neighbour ends. */
    return filled == written + !slice_starts(template, "/") ||
           error_set(error, SQLSTATE_BAD_PARAMETER,
                     "a value cannot spell \"/\" where it stands in a path segment");
}

bool path_same_shape(struct slice a, struct slice b)
{
    struct template_part of_a;
    struct template_part of_b;

    a = without_slash(a);
    b = without_slash(b);
    while (template_next(&a, &of_a)) {
        if (!template_next(&b, &of_b) || of_a.is_name != of_b.is_name ||
            (!of_a.is_name && !slice_equal(of_a.text, of_b.text)))
            return false;
    }
    return b.size == 0;
}
