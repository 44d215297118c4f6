/*
 * Conditions in every spelling, and the matcher. An input is the conditions, a NUL, the value of
 * ctx.x and arg.x, a NUL, a byte of options, a byte for a type, and the rest. The rest is tried as
 * a cell of the column "v", and as the messages of a result.
 */
#include "policy/match/matcher.h"
#include "protocol/login/base64.h"
#include "protocol/message.h"
#include "protocol/values/codec.h"
#include "tests/fuzz/fuzz.h"

#include <inttypes.h>

#define NOW INT64_C(1772359200000000) /* 2026-03-01 10:00 UTC */
#define SECRET "s3cr3t"

enum {
    TYPE_MONEY = 790,
    TYPE_INT4_ARRAY = 1007,
    TYPE_TEXT_ARRAY = 1009,
    TYPE_JSONB_ARRAY = 3807,
    TYPE_CUSTOM = 20000,
    REPEATS = 20, /* enough for a long list to get sorted */
};

/* The byte for a type counts from "a". */
static const uint32_t types[] = {
    TYPE_TEXT,    TYPE_BPCHAR, TYPE_CHAR,       TYPE_INT2,        TYPE_INT8,        TYPE_OID,
    TYPE_NUMERIC, TYPE_FLOAT4, TYPE_FLOAT8,     TYPE_BOOL,        TYPE_UUID,        TYPE_BYTEA,
    TYPE_DATE,    TYPE_TIME,   TYPE_TIMESTAMP,  TYPE_TIMESTAMPTZ, TYPE_INTERVAL,    TYPE_JSON,
    TYPE_JSONB,   TYPE_MONEY,  TYPE_INT4_ARRAY, TYPE_TEXT_ARRAY,  TYPE_JSONB_ARRAY, TYPE_CUSTOM,
};

struct subject {
    struct slice text;
    struct pairs values;
    struct reading reading;
    enum expectation expect;
    uint32_t type;
    struct slice rest;

    struct conditions conditions;
    struct match *match;
    struct matcher matcher;
    struct error error;
};

static bool same_conditions(const struct conditions *a, const struct conditions *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++) {
        const struct condition *left = &a->items[i];
        const struct condition *right = &b->items[i];
        same = strcmp(left->column, right->column) == 0 && left->operation == right->operation &&
               left->term_count == right->term_count;
        for (size_t k = 0; same && k < left->term_count; k++)
            same = left->terms[k].kind == right->terms[k].kind &&
                   left->terms[k].offset == right->terms[k].offset &&
                   (left->terms[k].kind == TERM_NOW ||
                    strcmp(left->terms[k].text, right->terms[k].text) == 0);
    }
    return same;
}

/* Clears the text. */
static void require_means(struct buffer *text, const struct conditions *expected)
{
    struct conditions conditions = {};
    struct error error;

    REQUIRE(conditions_parse(&conditions, buffer_slice(text), &error));
    REQUIRE(same_conditions(&conditions, expected));
    conditions_clear(&conditions);
    buffer_clear(text);
}

static void check_wrapping(const struct subject *subject)
{
    struct buffer text = {};

    if (slice_starts_folded(slice_trim(subject->text), "base64url:"))
        return;
    buffer_put(&text, SLICE("base64url:"));
    for (struct slice rest = subject->text; rest.size; rest = slice_after(rest, BASE64_MOST_BYTES))
        base64_put(&text, (const unsigned char *)rest.data,
                   rest.size < BASE64_MOST_BYTES ? rest.size : BASE64_MOST_BYTES);
    for (char *c = text.data; c < text.data + text.end; c++)
        *c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c);
    require_means(&text, &subject->conditions);
}

static void put_quoted(struct buffer *out, const char *text)
{
    buffer_put_u8(out, '\'');
    for (; *text; text++)
        buffer_put(out, *text == '\'' ? SLICE("''") : (struct slice){text, 1});
    buffer_put_u8(out, '\'');
}

/* Fails on a name that only a document can hold. */
static bool put_term(struct buffer *out, const struct term *term)
{
    if (term->kind == TERM_LITERAL)
        put_quoted(out, term->text);
    else if (term->kind == TERM_NOW)
        buffer_printf(out, "now%+" PRId64 "s", term->offset / MICROS_PER_SECOND);
    else
        buffer_printf(out, "%s.%s", term->kind == TERM_CONTEXT ? "ctx" : "arg", term->text);
    return term->kind == TERM_NOW ? llabs(term->offset) < NOW
                                  : term->kind == TERM_LITERAL || strcmp(term->text, "x") == 0;
}

static void check_compact_form(const struct conditions *conditions)
{
    struct buffer text = {};
    bool ok = conditions->count > 0;

    for (size_t i = 0; ok && i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];
        buffer_put(&text, i ? SLICE(",") : SLICE(""));
        put_quoted(&text, condition->column);
        buffer_printf(&text, ":%s:", operation_name(condition->operation));
        for (size_t k = 0; ok && k < condition->term_count; k++) {
            buffer_put(&text, k ? SLICE("|") : SLICE(""));
            ok = put_term(&text, &condition->terms[k]);
        }
    }
    if (ok)
        require_means(&text, conditions);
    buffer_clear(&text);
}

static bool tells_secret(const struct error *error)
{
    return strstr(error->message, SECRET) || strstr(error->detail, SECRET) ||
           strstr(error->hint, SECRET);
}

static bool names_secret(const struct conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++)
        if (strstr(conditions->items[i].column, SECRET))
            return true;
    return false;
}

/* Every failure of the matcher's comes through here. */
static bool vetted(const struct subject *subject, bool passed)
{
    REQUIRE(passed || strcmp(subject->error.sqlstate, SQLSTATE_BLOCKED) == 0);
    REQUIRE(passed || !tells_secret(&subject->error) || names_secret(&subject->conditions));
    return passed;
}

static bool passes(struct subject *subject, struct match *match, struct slice cell, bool binary)
{
    struct buffer wire = {};

    result_put_columns(&wire, &(struct column){SLICE("v"), subject->type, binary}, 1);
    size_t described = buffer_size(&wire);
    buffer_put_u16(&wire, 1);
    buffer_put_u32(&wire, cell.data ? (uint32_t)cell.size : UINT32_MAX);
    if (cell.data)
        buffer_put(&wire, cell);

    struct slice description = {wire.data + MESSAGE_HEADER_BYTES, described - MESSAGE_HEADER_BYTES};
    bool passed =
        matcher_begin(&subject->matcher, match, &subject->reading, description, &subject->error) &&
        matcher_row(&subject->matcher, slice_after(buffer_slice(&wire), described),
                    &subject->error);
    buffer_clear(&wire);
    return vetted(subject, passed);
}

static void check_formats_agree(struct subject *subject, struct slice binary)
{
    struct buffer text = {};
    struct error error;
    bool passed = passes(subject, subject->match, binary, true);

    if (codec_to_text(&text, subject->type, binary, &error) && !subject->reading.rounded_floats)
        REQUIRE(passes(subject, subject->match, buffer_slice(&text), false) == passed);
    buffer_clear(&text);
}

static void check_cell(struct subject *subject)
{
    struct buffer cell = {};
    struct error error;
    bool passed = passes(subject, subject->match, subject->rest, false);

    for (int i = 0; i < REPEATS && subject->rest.size < sizeof error.message; i++)
        REQUIRE(passes(subject, subject->match, subject->rest, false) == passed);
    check_formats_agree(subject, subject->rest);
    if (codec_to_binary(&cell, subject->type, subject->rest, &error))
        check_formats_agree(subject, buffer_slice(&cell));

    buffer_reset(&cell);
    buffer_printf(&cell, "%.*s" SECRET, SLICE_ARGS(subject->rest));
    passes(subject, subject->match, buffer_slice(&cell), false);
    buffer_clear(&cell);
}

static void check_null(struct subject *subject)
{
    bool compares = false;

    for (size_t i = 0; i < subject->conditions.count; i++)
        compares |= subject->conditions.items[i].operation != OPERATION_IS_EMPTY;
    for (int binary = 0; compares && binary <= 1; binary++)
        REQUIRE(!passes(subject, subject->match, (struct slice){}, binary));
}

static void check_messages(struct subject *subject)
{
    struct slice rest = subject->rest;
    struct message message;
    struct error *error = &subject->error;

    if (message_next(&rest, rest.size, &message) != DECODED_COMPLETE)
        return;
    match_concerns(subject->match, message.body);
    bool passed =
        matcher_begin(&subject->matcher, subject->match, &subject->reading, message.body, error);
    while (passed && message_next(&rest, rest.size, &message) == DECODED_COMPLETE)
        passed = matcher_row(&subject->matcher, message.body, error);
    if (vetted(subject, passed && matcher_end(&subject->matcher, error)))
        REQUIRE(subject->expect != (subject->matcher.rows ? EXPECT_ABSENT : EXPECT_ROW));
}

/* Whether the cell is so related to x, written as a reference; a literal must give the same. */
static bool is_related(struct subject *subject, const char *operator)
{
    struct buffer texts[2] = {};
    bool passed[2] = {};

    buffer_printf(&texts[0], "v%sctx.x", operator);
    buffer_printf(&texts[1], "v%s", operator);
    put_quoted(&texts[1], subject->values.items->value);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct conditions conditions = {};
        struct error error;
        if (conditions_parse(&conditions, buffer_slice(&texts[i]), &error)) {
            struct match *match =
                match_new(&conditions, EXPECT_ROW, &subject->values, nullptr, &error);
            passed[i] = passes(subject, match, subject->rest, false);
            match_free(match);
        }
        buffer_clear(&texts[i]);
    }
    REQUIRE(passed[0] == passed[1]);
    return passed[0];
}

static void check_operators(struct subject *subject)
{
    bool less = is_related(subject, "<");
    bool equal = is_related(subject, "=");
    bool unequal = is_related(subject, "!=");
    struct decimal cell;
    struct decimal operand;

    REQUIRE(!(less && is_related(subject, ">=")) && !(equal && unequal) && (!less || unequal));
    if (subject->type != TYPE_NUMERIC || subject->reading.records)
        return;
    if (decimal_parse(subject->rest, &cell) &&
        decimal_parse(slice_of(subject->values.items->value), &operand))
        REQUIRE(less == (decimal_compare(&cell, &operand) < 0) &&
                equal == (decimal_compare(&cell, &operand) == 0));
    else
        REQUIRE(!equal && !unequal);
}

static bool find_value(const void *values, const struct condition *, const struct term *term,
                       struct slice *text, struct error *)
{
    const char *value = pairs_get(values, slice_of(term->text));

    *text = value ? slice_of(value) : SLICE(SECRET);
    return true;
}

static void check_conditions(struct subject *subject)
{
    struct scope scope = {find_value, &subject->values};

    if (!conditions_parse(&subject->conditions, subject->text, &subject->error)) {
        REQUIRE(subject->conditions.count == 0 && slice_is_utf8(slice_of(subject->error.message)));
        return;
    }
    check_wrapping(subject);
    check_compact_form(&subject->conditions);
    subject->match = match_bind(&subject->conditions, subject->expect, &scope, &subject->error);
    if (!subject->match) {
        REQUIRE(strcmp(subject->error.sqlstate, SQLSTATE_PAST_LIMIT) == 0);
        return;
    }
    check_null(subject);
    check_cell(subject);
    check_messages(subject);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_on(fuzz_slice(data, size));
    struct subject subject = {.text = cursor_string(&input)};
    struct slice value = cursor_string(&input);
    uint8_t options = cursor_u8(&input);

    REQUIRE(pairs_set(&subject.values, SLICE("x"), slice_is_utf8(value) ? value : SLICE("")));
    subject.reading = (struct reading){NOW, options & 1, options & 2, options & 4};
    subject.expect = (enum expectation)(options / 8 % (EXPECT_ANY + 1));
    subject.type = types[(uint8_t)(cursor_u8(&input) - 'a') % COUNT_OF(types)];
    subject.rest = input.rest;

    check_conditions(&subject);
    check_operators(&subject);

    matcher_clear(&subject.matcher);
    match_free(subject.match);
    conditions_clear(&subject.conditions);
    pairs_clear(&subject.values);
    return 0;
}
