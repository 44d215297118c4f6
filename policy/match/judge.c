/* A binary value is printed and then read as text, so that the two formats cannot disagree. */
#include "policy/match/judge.h"

#include "policy/match/json.h"
#include "protocol/values/array.h"
#include "protocol/values/codec.h"

static const struct {
    enum relation (*relate)(const struct value *value, enum value_kind kind,
                            const struct value *operand);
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

static enum relation relate(const struct judge *judge, enum operation operation,
                            const struct value *value, enum value_kind kind,
                            const struct operand *operand)
{
    if (operand->value.text.data)
        return operations[operation].relate(value, kind, &operand->value);
    struct value then = value_of_instant(moment_from_micros(judge->reading.now + operand->offset));
    return operations[operation].relate(value, kind, &then);
}

static enum finding judge_text(struct judge *judge, const struct test *test, enum value_kind kind,
                               struct slice text)
{
    struct value value = {.text = text};
    enum finding finding = FINDING_NOT_MET;

    if (!value_read(&value, kind, &judge->packed))
        return FINDING_IN_DOUBT;
    if (!operations[test->operation].relate)
        return judge_emptiness(test, value_is_empty(&value, kind));
    for (size_t i = 0; i < test->count; i++) {
        enum relation relation = relate(judge, test->operation, &value, kind, &test->operands[i]);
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
    return (struct test){test->column, OPERATION_EQ, test->operands, test->count};
}

static enum finding judge_json_array(struct judge *judge, const struct test *test,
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

enum finding judge_json(struct judge *judge, const struct test *test, struct json_object *value)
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
    return judge_text(judge, test, kinds[type], exact_json_text(value));
}

static bool read_text(struct judge *judge, struct cell cell, struct slice *text)
{
    struct error ignored;

    *text = cell.value;
    if (!cell.binary)
        return !judge->reading.rounded_floats ||
               (cell.type != TYPE_FLOAT4 && cell.type != TYPE_FLOAT8);
    if (type_is_text(cell.type) || !type_name(cell.type))
        return true;
    buffer_reset(&judge->text);
    bool ok = codec_to_text(&judge->text, cell.type, cell.value, &ignored);
    *text = buffer_slice(&judge->text);
    return ok;
}

static bool is_legible(const struct judge *judge, struct slice text)
{
    return !judge->reading.legacy_encoding || slice_is_ascii(text);
}

bool judge_read_json(struct judge *judge, struct cell cell, struct json_object **value)
{
    struct error ignored;
    struct slice text;

    *value = NULL;
    return read_text(judge, cell, &text) && is_legible(judge, text) &&
           exact_json_parse(text, value, &ignored);
}

static enum finding judge_json_cell(struct judge *judge, const struct test *test, struct cell cell)
{
    struct json_object *value = NULL;

    if (!judge_read_json(judge, cell, &value))
        return FINDING_IN_DOUBT;
    enum finding finding = judge_json(judge, test, value);
    json_object_put(value);
    return finding;
}

static enum finding judge_array(struct judge *judge, const struct test *test, struct cell cell)
{
    struct test member = membership(test);
    struct cell element = {.type = type_element(cell.type), .binary = cell.binary};
    struct array array;

    if (!array_open(&array, cell.value, cell.binary))
        return FINDING_IN_DOUBT;
    if (test->operation != OPERATION_CONTAINS)
        return judge_emptiness(test, cursor_finished(&array.cursor));
    while (array_next(&array, &judge->element, &element.value))
        if (judge_cell(judge, &member, element) == FINDING_MET)
            return FINDING_MET;
    return cursor_finished(&array.cursor) ? FINDING_NOT_MET : FINDING_IN_DOUBT;
}

enum finding judge_cell(struct judge *judge, const struct test *test, struct cell cell)
{
    enum value_kind kind = value_kind_of(cell.type);
    struct slice text;

    if (!cell.value.data)
        return judge_emptiness(test, true);
    if (cell.type == TYPE_JSON || cell.type == TYPE_JSONB)
        return judge_json_cell(judge, test, cell);
    if (kind == VALUE_OPAQUE && type_element(cell.type))
        return judge_array(judge, test, cell);
    if (!read_text(judge, cell, &text))
        return FINDING_IN_DOUBT;
    if (!is_legible(judge, text) && operations[test->operation].relate)
        return FINDING_IN_DOUBT;
    return judge_text(judge, test, kind, text);
}

void judge_clear(struct judge *judge)
{
    buffer_clear(&judge->text);
    buffer_clear(&judge->element);
    buffer_clear(&judge->packed);
}
