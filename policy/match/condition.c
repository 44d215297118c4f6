#include "policy/match/condition.h"

#include "policy/match/spelling.h"
#include "protocol/grow.h"
#include "protocol/values/scan.h"

#include <stdlib.h>

#define ORDER_HINT                                                                               \
    "Write a bare number such as 1200.50, an ISO time such as 2026-03-01, now-30d, ctx.NAME or " \
    "arg.NAME."

enum {
    OFFSET_DIGITS = 12,
    /* Some 100,000 years: an offset can be added to the clock without overflow. */
    MOST_OFFSET_DAYS = 36500000,
};

/* The first name is the one that messages use. */
static const char *const operations[][5] = {
    [OPERATION_EQ] = {"eq", "=", "=="},
    [OPERATION_NE] = {"ne", "!=", "<>", "neq"},
    [OPERATION_GT] = {"gt", ">"},
    [OPERATION_GTE] = {"gte", ">=", "ge"},
    [OPERATION_LT] = {"lt", "<"},
    [OPERATION_LTE] = {"lte", "<=", "le"},
    [OPERATION_CONTAINS] = {"contains"},
    [OPERATION_IN] = {"in"},
    [OPERATION_IS_SET] = {"is_set", "is set", "is-set"},
    [OPERATION_IS_EMPTY] = {"is_empty", "is empty", "is-empty"},
};

const char *operation_name(enum operation operation)
{
    return operations[operation][0];
}

bool operation_parse(struct slice text, enum operation *operation)
{
    for (*operation = 0; *operation < COUNT_OF(operations); ++*operation)
        if (slice_index(slice_trim(text), operations[*operation]) >= 0)
            return true;
    return false;
}

bool operation_has_terms(enum operation operation)
{
    return operation != OPERATION_IS_SET && operation != OPERATION_IS_EMPTY;
}

bool expectation_parse(struct slice text, enum expectation *expect, struct error *error)
{
    static const char *const names[] = {
        [EXPECT_ROW] = "row", [EXPECT_ABSENT] = "absent", [EXPECT_ANY] = "any", nullptr};

    int known = slice_index(slice_trim(text), names);
    if (known >= 0) {
        *expect = (enum expectation)known;
        return true;
    }
    return error_set(error, SQLSTATE_BAD_PARAMETER,
                     "the expectation must be \"row\", \"absent\" or \"any\", not \"%.*s\"",
                     SLICE_ARGS(text));
}

bool condition_refuse(struct slice column, const char *problem, const char *hint,
                      struct error *error)
{
    error_set(error, SQLSTATE_BAD_PARAMETER, "condition on \"%.*s\" %s", SLICE_ARGS(column),
              problem);
    return error_hint(error, "%s", hint);
}

struct condition *conditions_add(struct conditions *conditions, struct slice column,
                                 enum operation operation, struct error *error)
{
    if (conditions->count == CONDITIONS_MOST) {
        error_set(error, SQLSTATE_PAST_LIMIT, "there are more than %d conditions", CONDITIONS_MOST);
        return nullptr;
    }
    char *name = slice_copy(column);
    struct condition *items =
        name ? grow_by_one(conditions->items, conditions->count, sizeof *items) : nullptr;

    if (!items) {
        free(name);
        error_no_memory(error);
        return nullptr;
    }
    conditions->items = items;
    items[conditions->count] = (struct condition){.column = name, .operation = operation};
    return &items[conditions->count++];
}

/* The term is valid until the next is added. */
static struct term *add_term(struct condition *condition, enum term_kind kind, struct slice text,
                             struct error *error)
{
    char *copy = slice_copy(text);
    struct term *terms =
        copy ? grow_by_one(condition->terms, condition->term_count, sizeof *terms) : nullptr;

    if (!terms) {
        free(copy);
        error_no_memory(error);
        return nullptr;
    }
    condition->terms = terms;
    terms[condition->term_count] = (struct term){.kind = kind, .text = copy};
    return &terms[condition->term_count++];
}

static bool orders(const struct condition *condition)
{
    return condition->operation >= OPERATION_GT && condition->operation <= OPERATION_LTE;
}

static bool refuse_order(const struct condition *condition, const char *hint, struct error *error)
{
    return condition_refuse(slice_of(condition->column),
                            "can never be met: nothing is above or below its value", hint, error);
}

static bool add_literal(struct condition *condition, struct slice text, struct error *error)
{
    struct term *term = add_term(condition, TERM_LITERAL, text, error);

    if (!term)
        return false;
    value_init(&term->value, (struct slice){term->text, text.size});
    if (!value_read_fully(&term->value))
        return error_no_memory(error);
    return !orders(condition) || value_has_order(&term->value) ||
           refuse_order(condition, ORDER_HINT, error);
}

bool condition_add_term(struct condition *condition, enum term_kind kind, struct slice text,
                        struct error *error)
{
    if (kind == TERM_LITERAL)
        return add_literal(condition, text, error);
    if (text.size == 0 || memchr(text.data, ' ', text.size))
        return condition_refuse(
            slice_of(condition->column), "has a reference whose name is empty or has a space",
            "A reference is one name, as in ctx.customer_id or arg.amount.", error);
    return add_term(condition, kind, text, error) != nullptr;
}

bool condition_vet_for_json(const struct condition *condition, struct error *error)
{
    struct term *term = condition->terms;

    return !orders(condition) || term->kind != TERM_LITERAL || value_orders_text(&term->value) ||
           refuse_order(condition, "JSON has no intervals and no infinity. " ORDER_HINT, error);
}

/* "M" is left out, since it is months to some and minutes to others. */
static int64_t unit_seconds(struct slice unit)
{
    static const struct {
        const char *letters;
        int seconds;
    } units[] = {{"sS", 1},
                 {"m", SECONDS_PER_MINUTE},
                 {"hH", SECONDS_PER_HOUR},
                 {"dD", SECONDS_PER_DAY},
                 {"wW", 7 * SECONDS_PER_DAY}};

    for (size_t i = 0; i < COUNT_OF(units) && unit.size == 1; i++)
        if (scan_while(&unit, units[i].letters).size)
            return units[i].seconds;
    return 0;
}

static bool parse_offset(struct slice text, int64_t *micros)
{
    int sign = scan_sign(&text);
    int64_t count = 0;

    scan_while(&text, " ");
    if (!scan_number(&text, 1, OFFSET_DIGITS, &count))
        return false;
    int64_t unit = count == 0 && text.size == 0 ? 1 : unit_seconds(slice_trim(text));
    if (unit == 0 || count * unit / SECONDS_PER_DAY > MOST_OFFSET_DAYS)
        return false;
    *micros = sign * count * unit * MICROS_PER_SECOND;
    return true;
}

bool condition_add_now(struct condition *condition, struct slice offset, struct error *error)
{
    int64_t micros = 0;

    offset = slice_trim(offset);
    if (offset.size && !parse_offset(offset, &micros))
        return condition_refuse(slice_of(condition->column), "has an invalid offset from now",
                                "An offset is a whole number of s, m, h, d or w, as in -30d.",
                                error);
    struct term *term = add_term(condition, TERM_NOW, offset, error);
    if (term)
        term->offset = micros;
    return term != nullptr;
}

void conditions_truncate(struct conditions *conditions, size_t count)
{
    while (conditions->count > count) {
        struct condition *condition = &conditions->items[--conditions->count];
        for (size_t i = 0; i < condition->term_count; i++)
            free(condition->terms[i].text);
        free(condition->terms);
        free(condition->column);
    }
    if (conditions->count == 0) {
        free(conditions->items);
        conditions->items = nullptr;
    }
}

void conditions_clear(struct conditions *conditions)
{
    conditions_truncate(conditions, 0);
}
