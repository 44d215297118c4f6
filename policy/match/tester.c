/* A binary value is printed and then read as text, so that the two formats cannot disagree. */
#include "policy/match/tester.h"

#include "policy/match/json.h"
#include "protocol/values/array.h"
#include "protocol/values/codec.h"

enum {
    SHORT_LIST = 8, /* of terms, which are quicker to try in turn than to search */
};

static const struct {
    enum relation (*relate)(const struct value *value, enum value_kind kind, struct value *operand);
    unsigned satisfying;
} operations[] = {
    [OPERATION_EQ] = {value_equate, RELATION_EQUAL},
    [OPERATION_NE] = {value_equate, RELATION_UNEQUAL | RELATION_LESS | RELATION_GREATER},
    [OPERATION_GT] = {value_order, RELATION_GREATER},
    [OPERATION_GTE] = {value_order, RELATION_GREATER | RELATION_EQUAL},
    [OPERATION_LT] = {value_order, RELATION_LESS},
    [OPERATION_LTE] = {value_order, RELATION_LESS | RELATION_EQUAL},
    [OPERATION_CONTAINS] = {value_search, RELATION_EQUAL},
    [OPERATION_IN] = {value_equate, RELATION_EQUAL},
    [OPERATION_IS_SET] = {},
    [OPERATION_IS_EMPTY] = {},
};

static enum finding met_if(bool met)
{
    return met ? FINDING_MET : FINDING_NOT_MET;
}

/* For a value of which nothing else can be asked. */
static enum finding test_emptiness(const struct test *test, bool empty)
{
    if (operations[test->operation].relate)
        return FINDING_IN_DOUBT;
    return met_if(empty == (test->operation == OPERATION_IS_EMPTY));
}

static enum relation relate_to_now(const struct tester *tester, enum operation operation,
                                   const struct value *value, enum value_kind kind, int64_t offset)
{
    struct value then = value_of_instant(moment_from_micros(tester->reading.now + offset));

    return operations[operation].relate(value, kind, &then);
}

static enum relation relate(struct tester *tester, enum operation operation,
                            const struct value *value, enum value_kind kind, struct term *term)
{
    if (term->kind == TERM_NOW)
        return relate_to_now(tester, operation, value, kind, term->offset);
    value_read(&term->value, kind, &tester->packed);
    return operations[operation].relate(value, kind, &term->value);
}

static enum finding test_text(struct tester *tester, struct test *test, enum value_kind kind,
                              struct slice text)
{
    enum finding finding = FINDING_NOT_MET;
    struct value value;

    value_init(&value, text);
    if (!value_read(&value, kind, &tester->packed))
        return FINDING_IN_DOUBT;
    if (!operations[test->operation].relate)
        return test_emptiness(test, value_is_empty(&value, kind));
    if (test->count > SHORT_LIST &&
        choices_contain(&test->choices, test->terms, test->count, &value, kind, &tester->packed))
        return FINDING_MET;
    for (size_t i = 0; i < test->count; i++) {
        enum relation relation = relate(tester, test->operation, &value, kind, &test->terms[i]);
        if (relation & operations[test->operation].satisfying)
            return FINDING_MET;
        if (relation == RELATION_UNKNOWN)
            finding = FINDING_IN_DOUBT;
    }
    return finding;
}

/* What `contains` asks of each element of an array. */
static struct test membership(const struct test *test)
{
    return (struct test){test->column, OPERATION_EQ, test->terms, test->count};
}

static enum finding test_json_array(struct tester *tester, struct test *test,
                                    struct json_object *array)
{
    struct test member = membership(test);

    if (test->operation != OPERATION_CONTAINS)
        return test_emptiness(test, json_object_array_length(array) == 0);
    for (size_t i = 0; i < json_object_array_length(array); i++)
        if (test_json(tester, &member, json_object_array_get_idx(array, i)) == FINDING_MET)
            return FINDING_MET;
    return FINDING_NOT_MET;
}

enum finding test_json(struct tester *tester, struct test *test, struct json_object *value)
{
    static const enum value_kind kinds[] = {
        [json_type_boolean] = VALUE_BOOLEAN,
        [json_type_double] = VALUE_NUMBER,
        [json_type_int] = VALUE_NUMBER,
        [json_type_string] = VALUE_TEXT,
    };
    enum json_type type = json_object_get_type(value);

    if (type == json_type_null)
        return test_emptiness(test, true);
    if (type == json_type_object)
        return test_emptiness(test, json_object_object_length(value) == 0);
    if (type == json_type_array)
        return test_json_array(tester, test, value);
    struct slice text = exact_json_text(value);
    return text.data ? test_text(tester, test, kinds[type], text) : FINDING_IN_DOUBT;
}

struct column_form tester_form(const struct tester *tester, uint32_t type, bool binary)
{
    return (struct column_form){
        .type = type,
        .kind = value_kind_of(type),
        .binary = binary,
        .printed = binary && !type_is_text(type) && type_name(type),
        .rounded = !binary && tester->reading.rounded_floats &&
                   (type == TYPE_FLOAT4 || type == TYPE_FLOAT8),
    };
}

/* A NULL slice if the cell is malformed. */
static struct slice print(struct tester *tester, uint32_t type, struct slice cell)
{
    struct error ignored;

    buffer_reset(&tester->text);
    return codec_to_text(&tester->text, type, cell, &ignored) ? buffer_slice(&tester->text)
                                                              : (struct slice){};
}

static struct slice cell_text(struct tester *tester, const struct column_form *form,
                              struct slice cell)
{
    return form->printed ? print(tester, form->type, cell) : cell;
}

/* A function in the database can change the encoding unseen, so UTF-8 is checked too. */
static bool is_legible(const struct tester *tester, struct slice text)
{
    return tester->reading.legacy_encoding ? slice_is_ascii(text) : slice_is_utf8(text);
}

bool tester_read_json(struct tester *tester, const struct column_form *form, struct slice cell,
                      struct json_object **value)
{
    struct slice text = cell_text(tester, form, cell);
    struct error ignored;

    *value = nullptr;
    return text.data && is_legible(tester, text) && exact_json_parse(text, value, &ignored);
}

static enum finding test_json_cell(struct tester *tester, struct test *test,
                                   const struct column_form *form, struct slice cell)
{
    struct json_object *value = nullptr;

    if (!tester_read_json(tester, form, cell, &value))
        return FINDING_IN_DOUBT;
    enum finding finding = test_json(tester, test, value);
    json_object_put(value);
    return finding;
}

static enum finding test_array(struct tester *tester, struct test *test,
                               const struct column_form *form, struct slice cell)
{
    struct column_form of_elements = tester_form(tester, type_element(form->type), form->binary);
    struct test member = membership(test);
    struct slice element;
    struct array array;

    if (!array_open(&array, cell, form->binary))
        return FINDING_IN_DOUBT;
    if (test->operation != OPERATION_CONTAINS)
        return test_emptiness(test, cursor_finished(&array.cursor));
    while (array_next(&array, &tester->element, &element))
        if (test_cell(tester, &member, &of_elements, element) == FINDING_MET)
            return FINDING_MET;
    return cursor_finished(&array.cursor) ? FINDING_NOT_MET : FINDING_IN_DOUBT;
}

enum finding test_cell(struct tester *tester, struct test *test, const struct column_form *form,
                       struct slice cell)
{
    if (!cell.data)
        return test_emptiness(test, true);
    if (form->type == TYPE_JSON || form->type == TYPE_JSONB)
        return test_json_cell(tester, test, form, cell);
    if (form->kind == VALUE_OPAQUE && type_element(form->type))
        return test_array(tester, test, form, cell);
    struct slice text = cell_text(tester, form, cell);
    if (!text.data || form->rounded ||
        (operations[test->operation].relate && !is_legible(tester, text)))
        return FINDING_IN_DOUBT;
    return test_text(tester, test, form->kind, text);
}

void tester_clear(struct tester *tester)
{
    buffer_clear(&tester->text);
    buffer_clear(&tester->element);
    buffer_clear(&tester->packed);
}
