#include "policy/match/value.h"

#include "protocol/values/forms.h"
#include "protocol/values/interval.h"
#include "protocol/values/scan.h"
#include "protocol/values/type.h"

#include <ctype.h>
#include <strings.h>

static const struct {
    uint32_t type;
    enum value_kind kind;
} type_kinds[] = {
    {TYPE_TEXT, VALUE_TEXT},         {TYPE_VARCHAR, VALUE_TEXT},
    {TYPE_INT8, VALUE_NUMBER},       {TYPE_INT4, VALUE_NUMBER},
    {TYPE_NUMERIC, VALUE_NUMBER},    {TYPE_TIMESTAMPTZ, VALUE_INSTANT},
    {TYPE_TIMESTAMP, VALUE_INSTANT}, {TYPE_DATE, VALUE_INSTANT},
    {TYPE_BOOL, VALUE_BOOLEAN},      {TYPE_UUID, VALUE_UUID},
    {TYPE_FLOAT8, VALUE_NUMBER},     {TYPE_FLOAT4, VALUE_NUMBER},
    {TYPE_INT2, VALUE_NUMBER},       {TYPE_OID, VALUE_NUMBER},
    {TYPE_BPCHAR, VALUE_PADDED},     {TYPE_NAME, VALUE_TEXT},
    {TYPE_CHAR, VALUE_TEXT},         {TYPE_UNKNOWN, VALUE_TEXT},
    {TYPE_TIME, VALUE_TIME},         {TYPE_INTERVAL, VALUE_INTERVAL},
    {TYPE_BYTEA, VALUE_BYTES},
};

enum value_kind value_kind_of(uint32_t type)
{
    for (size_t i = 0; i < COUNT_OF(type_kinds); i++)
        if (type_kinds[i].type == type)
            return type_kinds[i].kind;
    return type_is_custom(type) ? VALUE_LABEL : VALUE_OPAQUE;
}

static bool read_anything(struct value *value, struct buffer *scratch)
{
    (void)value;
    (void)scratch;
    return true;
}

/*
 * Enums and citext send the same bytes in both formats. Rows, ranges, arrays and maps do not: in
 * binary they hold control bytes, and in text they open with a bracket or a quote, or are empty.
 */
static bool read_label(struct value *value, struct buffer *scratch)
{
    struct slice text = value->text;

    (void)scratch;
    for (size_t i = 0; i < text.size; i++)
        if (iscntrl((unsigned char)text.data[i]))
            return false;
    return text.size && slice_is_utf8(text) && scan_while(&text, "([{\"").size == 0;
}

static bool read_number(struct value *value, struct buffer *scratch)
{
    (void)scratch;
    return decimal_parse(value->text, &value->number);
}

static bool keep_moment(struct value *value, const struct moment *moment)
{
    value->moment = *moment;
    return true;
}

static bool read_instant(struct value *value, struct buffer *scratch)
{
    struct moment moment;

    (void)scratch;
    return moment_parse(value->text, &moment) && keep_moment(value, &moment);
}

static bool read_time(struct value *value, struct buffer *scratch)
{
    struct moment moment;

    (void)scratch;
    return moment_parse_time(value->text, &moment) && keep_moment(value, &moment);
}

static bool read_interval(struct value *value, struct buffer *scratch)
{
    struct interval interval;

    (void)scratch;
    if (value->kinds & 1U << VALUE_TIME)
        return true; /* as long as it is late */
    if (!interval_parse(value->text, &interval))
        return false;
    value->moment = interval_length(interval);
    return true;
}

static bool read_packed(struct value *value, packer *pack, struct buffer *scratch)
{
    buffer_reset(scratch);
    if (!pack(scratch, 0, value->text) || scratch->failed)
        return false;
    memcpy(value->bytes, buffer_slice(scratch).data, buffer_size(scratch));
    return true;
}

static bool read_boolean(struct value *value, struct buffer *scratch)
{
    return read_packed(value, bool_pack, scratch);
}

static bool read_uuid(struct value *value, struct buffer *scratch)
{
    return read_packed(value, uuid_pack, scratch);
}

static bool read_bytes(struct value *value, struct buffer *scratch)
{
    buffer_reset(scratch);
    return slice_starts(value->text, "\\x") && bytea_pack(scratch, TYPE_BYTEA, value->text);
}

static enum relation ordered(int order)
{
    if (order == 0)
        return RELATION_EQUAL;
    return order < 0 ? RELATION_LESS : RELATION_GREATER;
}

static enum relation equated(bool equal)
{
    return equal ? RELATION_EQUAL : RELATION_UNEQUAL;
}

static enum relation compare_nothing(const struct value *a, const struct value *b)
{
    (void)a;
    (void)b;
    return RELATION_UNKNOWN;
}

static enum relation compare_text(const struct value *a, const struct value *b)
{
    return equated(slice_equal(a->text, b->text));
}

static struct slice unpadded(struct slice text)
{
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

static enum relation compare_padded(const struct value *a, const struct value *b)
{
    return equated(slice_equal(unpadded(a->text), unpadded(b->text)));
}

/* The next character in lower case, with any run of non-ASCII ones as 0x80; 0 at the end. */
static int next_folded(struct slice *rest)
{
    int folded = 0;

    for (; rest->size && rest->data[0] & 0x80; *rest = slice_after(*rest, 1))
        folded = 0x80;
    if (folded || rest->size == 0)
        return folded;
    folded = tolower((unsigned char)rest->data[0]);
    *rest = slice_after(*rest, 1);
    return folded;
}

/* The type may be citext, so labels that could differ in letter case alone are in doubt. */
static enum relation compare_labels(const struct value *a, const struct value *b)
{
    struct slice left = a->text;
    struct slice right = b->text;

    if (slice_equal(left, right))
        return RELATION_EQUAL;
    while (left.size || right.size)
        if (next_folded(&left) != next_folded(&right))
            return RELATION_UNEQUAL;
    return RELATION_UNKNOWN;
}

static enum relation compare_numbers(const struct value *a, const struct value *b)
{
    return ordered(decimal_compare(&a->number, &b->number));
}

static enum relation compare_moments(const struct value *a, const struct value *b)
{
    return ordered(moment_compare(a->moment, b->moment));
}

static enum relation compare_packed(const struct value *a, const struct value *b)
{
    return equated(memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0);
}

static enum relation compare_hex(const struct value *a, const struct value *b)
{
    return equated(a->text.size == b->text.size &&
                   strncasecmp(a->text.data, b->text.data, a->text.size) == 0);
}

static const struct {
    bool (*read)(struct value *value, struct buffer *scratch);
    enum relation (*compare)(const struct value *a, const struct value *b);
} kinds[VALUE_KINDS] = {
    [VALUE_OPAQUE] = {read_anything, compare_nothing},
    [VALUE_TEXT] = {read_anything, compare_text},
    [VALUE_PADDED] = {read_anything, compare_padded},
    [VALUE_LABEL] = {read_label, compare_labels},
    [VALUE_NUMBER] = {read_number, compare_numbers},
    [VALUE_INSTANT] = {read_instant, compare_moments},
    [VALUE_TIME] = {read_time, compare_moments},
    [VALUE_INTERVAL] = {read_interval, compare_moments},
    [VALUE_BOOLEAN] = {read_boolean, compare_packed},
    [VALUE_UUID] = {read_uuid, compare_packed},
    [VALUE_BYTES] = {read_bytes, compare_hex},
};

static bool has(const struct value *value, enum value_kind kind)
{
    return value->kinds & 1U << kind;
}

bool value_read(struct value *value, enum value_kind kind, struct buffer *scratch)
{
    if (!has(value, kind) && kinds[kind].read(value, scratch))
        value->kinds |= 1U << kind;
    return has(value, kind);
}

struct value value_of_instant(struct moment instant)
{
    return (struct value){.kinds = 1U << VALUE_INSTANT, .moment = instant};
}

static bool is_text(enum value_kind kind)
{
    return kind == VALUE_TEXT || kind == VALUE_PADDED;
}

/* The words "infinity" and "NaN" in text are only words. */
static enum relation order_text(struct value spelled, const struct value *operand)
{
    static const enum value_kind spellings[] = {VALUE_NUMBER, VALUE_INSTANT, VALUE_TIME};

    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (has(operand, spellings[i]) && value_read(&spelled, spellings[i], NULL) &&
            moment_is_finite(spelled.moment) && moment_is_finite(operand->moment))
            return kinds[spellings[i]].compare(&spelled, operand);
    return RELATION_UNKNOWN;
}

static struct slice text_of(const struct value *value, enum value_kind kind)
{
    return kind == VALUE_PADDED ? unpadded(value->text) : value->text;
}

enum relation value_equate(const struct value *value, enum value_kind kind,
                           const struct value *operand)
{
    if (has(operand, kind))
        return kinds[kind].compare(value, operand);
    return is_text(kind) ? value_order(value, kind, operand) : RELATION_UNKNOWN;
}

enum relation value_order(const struct value *value, enum value_kind kind,
                          const struct value *operand)
{
    if (is_text(kind))
        return order_text((struct value){text_of(value, kind)}, operand);
    bool has_order =
        kinds[kind].compare == compare_numbers || kinds[kind].compare == compare_moments;
    return has_order && has(operand, kind) ? kinds[kind].compare(value, operand) : RELATION_UNKNOWN;
}

/* Empty text is in everything, and is more likely a context field that nobody filled in. */
enum relation value_search(const struct value *value, enum value_kind kind,
                           const struct value *operand)
{
    struct slice text = text_of(value, kind);

    if ((!is_text(kind) && kind != VALUE_LABEL) || operand->text.size == 0)
        return RELATION_UNKNOWN;
    return equated(memmem(text.data, text.size, operand->text.data, operand->text.size) != NULL);
}

bool value_is_empty(const struct value *value, enum value_kind kind)
{
    if (kind == VALUE_BYTES)
        return slice_is(value->text, "\\x");
    return is_text(kind) && text_of(value, kind).size == 0;
}
