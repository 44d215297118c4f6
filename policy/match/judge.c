/* A binary value is printed and then read as text, so that the two formats cannot disagree. */
#include "policy/match/judge.h"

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
    [OPERATION_IS_SET] = {0},
    [OPERATION_IS_EMPTY] = {0},
};

static enum finding met_if(bool met)
{
    return met ? FINDING_MET : FINDING_NOT_MET;
}

/* For a value of which nothing else can be asked. */
static enum finding judge_emptiness(const struct test *test, bool empty)
{
    if (operations[test->operation].relate)
        return FINDING_IN_DOUBT;
    return met_if(empty == (test->operation == OPERATION_IS_EMPTY));
}

static enum relation relate_to_now(const struct judge *judge, enum operation operation,
                                   const struct value *value, enum value_kind kind, int64_t offset)
{
    struct value then = value_of_instant(moment_from_micros(judge->reading.now + offset));

    return operations[operation].relate(value, kind, &then);
}

static enum relation relate(struct judge *judge, enum operation operation,
                            const struct value *value, enum value_kind kind, struct term *term)
{
    if (term->kind == TERM_NOW)
        return relate_to_now(judge, operation, value, kind, term->offset);
    value_read(&term->value, kind, &judge->packed);
    return operations[operation].relate(value, kind, &term->value);
}

static enum finding judge_text(struct judge *judge, struct test *test, enum value_kind kind,
                               struct slice text)
{
    enum finding finding = FINDING_NOT_MET;
    struct value value;

    value_init(&value, text);
    if (!value_read(&value, kind, &judge->packed))
        return FINDING_IN_DOUBT;
    if (!operations[test->operation].relate)
        return judge_emptiness(test, value_is_empty(&value, kind));
    if (test->count > SHORT_LIST &&
        choices_contain(&test->choices, test->terms, test->count, &value, kind, &judge->packed))
        return FINDING_MET;
    for (size_t i = 0; i < test->count; i++) {
        enum relation relation = relate(judge, test->operation, &value, kind, &test->terms[i]);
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

static enum finding judge_json_array(struct judge *judge, struct test *test,
                                     struct json_object *array)
{
    struct test member = membership(test);

    if (test->operation != OPERATION_CONTAINS)
        return judge_emptiness(test, json_object_array_length(array) == 0);
    for (size_t i = 0; i < json_object_array_length(array); i++)
        if (judge_json(judge, &member, json_object_array_get_idx(array, i)) == FINDING_MET)
            return FINDING_MET;
    return FINDING_NOT_MET;
}

enum finding judge_json(struct judge *judge, struct test *test, struct json_object *value)
{
    static const enum value_kind kinds[] = {
        [json_type_boolean] = VALUE_BOOLEAN,
        [json_type_double] = VALUE_NUMBER,
        [json_type_int] = VALUE_NUMBER,
        [json_type_string] = VALUE_TEXT,
    };
    enum json_type type = json_object_get_type(value);

    if (type == json_type_null)
        return judge_emptiness(test, true);
    if (type == json_type_object)
        return judge_emptiness(test, json_object_object_length(value) == 0);
    if (type == json_type_array)
        return judge_json_array(judge, test, value);
    struct slice text = exact_json_text(value);
    return text.data ? judge_text(judge, test, kinds[type], text) : FINDING_IN_DOUBT;
}

struct form judge_form(const struct judge *judge, uint32_t type, bool binary)
{
    return (struct form){
        .type = type,
        .kind = value_kind_of(type),
        .binary = binary,
        .printed = binary && !type_is_text(type) && type_name(type),
        .rounded = !binary && judge->reading.rounded_floats &&
                   (type == TYPE_FLOAT4 || type == TYPE_FLOAT8),
    };
}

/* A NULL slice if the cell is malformed. */
static struct slice print(struct judge *judge, uint32_t type, struct slice cell)
{
    struct error ignored;

    buffer_reset(&judge->text);
    return codec_to_text(&judge->text, type, cell, &ignored) ? buffer_slice(&judge->text)
                                                             : (struct slice){0};
}

static struct slice cell_text(struct judge *judge, const struct form *form, struct slice cell)
{
    return form->printed ? print(judge, form->type, cell) : cell;
}

static bool is_legible(const struct judge *judge, struct slice text)
{
    return !judge->reading.legacy_encoding || slice_is_ascii(text);
}

bool judge_read_json(struct judge *judge, const struct form *form, struct slice cell,
                     struct json_object **value)
{
    struct slice text = cell_text(judge, form, cell);
    struct error ignored;

    *value = NULL;
    return text.data && is_legible(judge, text) && exact_json_parse(text, value, &ignored);
}

static enum finding judge_json_cell(struct judge *judge, struct test *test, const struct form *form,
                                    struct slice cell)
{
    struct json_object *value = NULL;

    if (!judge_read_json(judge, form, cell, &value))
        return FINDING_IN_DOUBT;
    enum finding finding = judge_json(judge, test, value);
    json_object_put(value);
    return finding;
}

static enum finding judge_array(struct judge *judge, struct test *test, const struct form *form,
                                struct slice cell)
{
    struct form of_elements = judge_form(judge, type_element(form->type), form->binary);
    struct test member = membership(test);
    struct slice element;
    struct array array;

    if (!array_open(&array, cell, form->binary))
        return FINDING_IN_DOUBT;
    if (test->operation != OPERATION_CONTAINS)
        return judge_emptiness(test, cursor_finished(&array.cursor));
    while (array_next(&array, &judge->element, &element))
        if (judge_cell(judge, &member, &of_elements, element) == FINDING_MET)
            return FINDING_MET;
    return cursor_finished(&array.cursor) ? FINDING_NOT_MET : FINDING_IN_DOUBT;
}

enum finding judge_cell(struct judge *judge, struct test *test, const struct form *form,
                        struct slice cell)
{
    if (!cell.data)
        return judge_emptiness(test, true);
    if (form->type == TYPE_JSON || form->type == TYPE_JSONB)
        return judge_json_cell(judge, test, form, cell);
    if (form->kind == VALUE_OPAQUE && type_element(form->type))
        return judge_array(judge, test, form, cell);
    struct slice text = cell_text(judge, form, cell);
    if (!text.data || form->rounded ||
        (!is_legible(judge, text) && operations[test->operation].relate))
        return FINDING_IN_DOUBT;
    return judge_text(judge, test, form->kind, text);
}

void judge_clear(struct judge *judge)
{
    buffer_clear(&judge->text);
    buffer_clear(&judge->element);
    buffer_clear(&judge->packed);
}
