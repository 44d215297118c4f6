#include "policy/match/value.h"

#include "protocol/values/forms.h"
#include "protocol/values/interval.h"
#include "protocol/values/scan.h"
#include "protocol/values/type.h"

#include <ctype.h>
#include <strings.h>

enum {
    EVERY_KIND = (1 << VALUE_KINDS) - 1
};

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

static bool read_anything(struct value *, struct buffer *)
{
    return true;
}

/*
 * Enums and citext send the same bytes in both formats. Rows, ranges, arrays and maps do not: in
 * binary they hold control bytes, and in text they open with a bracket or a quote, or are empty.
 */
static bool read_label(struct value *value, struct buffer *)
{
    struct slice text = value->text;

    for (size_t i = 0; i < text.size; i++)
        if (iscntrl((unsigned char)text.data[i]))
            return false;
    return text.size && slice_is_utf8(text) && scan_while(&text, "([{\"").size == 0;
}

static bool read_number(struct value *value, struct buffer *)
{
    return number_parse(value->text, &value->number);
}

static bool keep_moment(struct value *value, const struct moment *moment)
{
    value->moment = *moment;
    return true;
}

static bool read_instant(struct value *value, struct buffer *)
{
    struct moment moment;

    return moment_parse(value->text, &moment) && keep_moment(value, &moment);
}

static bool read_time(struct value *value, struct buffer *)
{
    struct moment moment;

    return moment_parse_time(value->text, &moment) && keep_moment(value, &moment);
}

static bool read_interval(struct value *value, struct buffer *scratch)
{
    struct interval interval;

    if (value_read(value, VALUE_TIME, scratch))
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
    memset(value->bytes, 0, sizeof value->bytes);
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

static bool read_bytes(struct value *value, struct buffer *)
{
    struct slice rest = value->text;

    return scan_char(&rest, '\\') && scan_char(&rest, 'x') &&
           scan_while(&rest, "0123456789abcdefABCDEF").size % 2 == 0 && rest.size == 0;
}

static int compare_slices(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

static int compare_text(const struct value *a, const struct value *b)
{
    return compare_slices(a->text, b->text);
}

static struct slice unpadded(struct slice text)
{
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

static int compare_padded(const struct value *a, const struct value *b)
{
    return compare_slices(unpadded(a->text), unpadded(b->text));
}

static int compare_numbers(const struct value *a, const struct value *b)
{
    return number_compare(&a->number, &b->number);
}

static int compare_moments(const struct value *a, const struct value *b)
{
    return moment_compare(a->moment, b->moment);
}

static int compare_packed(const struct value *a, const struct value *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static int compare_hex(const struct value *a, const struct value *b)
{
    return a->text.size == b->text.size ? strncasecmp(a->text.data, b->text.data, a->text.size)
                                        : compare_text(a, b);
}

static const struct {
    bool (*read)(struct value *value, struct buffer *scratch);
    int (*compare)(const struct value *a, const struct value *b);
    bool has_order; /* the sign of a comparison means something */
} kinds[VALUE_KINDS] = {
    [VALUE_OPAQUE] = {read_anything, compare_text},
    [VALUE_TEXT] = {read_anything, compare_text},
    [VALUE_PADDED] = {read_anything, compare_padded},
    [VALUE_LABEL] = {read_label, compare_text},
    [VALUE_NUMBER] = {read_number, compare_numbers, true},
    [VALUE_INSTANT] = {read_instant, compare_moments, true},
    [VALUE_TIME] = {read_time, compare_moments, true},
    [VALUE_INTERVAL] = {read_interval, compare_moments, true},
    [VALUE_BOOLEAN] = {read_boolean, compare_packed},
    [VALUE_UUID] = {read_uuid, compare_packed},
    [VALUE_BYTES] = {read_bytes, compare_hex},
};

static bool has(const struct value *value, enum value_kind kind)
{
    return value->kinds & 1U << kind;
}

struct value value_of_instant(struct moment instant)
{
    return (struct value){.tried = EVERY_KIND, .kinds = 1U << VALUE_INSTANT, .moment = instant};
}

void value_try(struct value *value, enum value_kind kind, struct buffer *scratch)
{
    value->tried |= 1U << kind;
    if (kinds[kind].read(value, scratch))
        value->kinds |= 1U << kind;
}

bool value_read_fully(struct value *value)
{
    struct buffer scratch = {};
    bool ok = true;

    for (enum value_kind kind = 0; ok && kind < VALUE_KINDS; kind++)
        ok = value_read(value, kind, &scratch) || !scratch.failed;
    buffer_clear(&scratch);
    return ok;
}

bool value_has_order(const struct value *value)
{
    for (enum value_kind kind = 0; kind < VALUE_KINDS; kind++)
        if (kinds[kind].has_order && has(value, kind))
            return true;
    return false;
}

/* What text is ordered as, if anything. The word "infinity" in text is only a word. */
static enum value_kind spelled_kind(struct value *value)
{
    static const enum value_kind spellings[] = {VALUE_NUMBER, VALUE_INSTANT, VALUE_TIME};

    for (const enum value_kind *kind = spellings; kind < spellings + COUNT_OF(spellings); kind++)
        if (value_read(value, *kind, nullptr) &&
            (*kind == VALUE_NUMBER || moment_is_finite(value->moment)))
            return *kind;
    return VALUE_OPAQUE;
}

bool value_orders_text(struct value *value)
{
    return spelled_kind(value) != VALUE_OPAQUE;
}

static bool is_text(enum value_kind kind)
{
    return kind == VALUE_TEXT || kind == VALUE_PADDED;
}

static struct slice text_of(const struct value *value, enum value_kind kind)
{
    return kind == VALUE_PADDED ? unpadded(value->text) : value->text;
}

int value_collate(const struct value *a, const struct value *b, enum value_kind kind)
{
    return kinds[kind].compare(a, b);
}

static enum relation order_as(const struct value *value, enum value_kind kind,
                              const struct value *operand)
{
    if (!kinds[kind].has_order || !has(operand, kind))
        return RELATION_UNKNOWN;
    int order = value_collate(value, operand, kind);
    if (order == 0)
        return RELATION_EQUAL;
    return order < 0 ? RELATION_LESS : RELATION_GREATER;
}

static enum relation order_text(struct slice text, struct value *operand)
{
    struct value spelled;

    value_init(&spelled, text);
    enum value_kind kind = spelled_kind(operand);
    return spelled_kind(&spelled) == kind ? order_as(&spelled, kind, operand) : RELATION_UNKNOWN;
}

enum relation value_order(const struct value *value, enum value_kind kind, struct value *operand)
{
    return is_text(kind) ? order_text(text_of(value, kind), operand)
                         : order_as(value, kind, operand);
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

static bool could_differ_in_case_alone(struct slice a, struct slice b)
{
    while (a.size || b.size)
        if (next_folded(&a) != next_folded(&b))
            return false;
    return true;
}

enum relation value_equate(const struct value *value, enum value_kind kind, struct value *operand)
{
    /* The clock has no text, but text may spell a time. */
    if (!has(operand, kind) || kind == VALUE_OPAQUE)
        return value_order(value, kind, operand);
    if (value_collate(value, operand, kind) == 0)
        return RELATION_EQUAL;
    /* The type may be citext. */
    if (kind == VALUE_LABEL && could_differ_in_case_alone(value->text, operand->text))
        return RELATION_UNKNOWN;
    return RELATION_UNEQUAL;
}

/* Empty text is in everything, and is more likely a context field that nobody filled in. */
enum relation value_search(const struct value *value, enum value_kind kind, struct value *operand)
{
    struct slice text = text_of(value, kind);

    if ((!is_text(kind) && kind != VALUE_LABEL) || operand->text.size == 0)
        return RELATION_UNKNOWN;
    return memmem(text.data, text.size, operand->text.data, operand->text.size) ? RELATION_EQUAL
                                                                                : RELATION_UNEQUAL;
}

bool value_is_empty(const struct value *value, enum value_kind kind)
{
    if (kind == VALUE_BYTES)
        return slice_is(value->text, "\\x");
    return is_text(kind) && text_of(value, kind).size == 0;
}
