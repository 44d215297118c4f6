/* Turns conditions into a match: references are resolved, and every operand is read once. */
#include "policy/match/json.h"
#include "policy/match/judge.h"

#include <stdlib.h>

struct resolver {
    const struct pairs *context;
    const struct pairs *arguments;
    struct buffer operands; /* of the test being made */
    struct buffer scratch;
    struct error *error;
};

static bool add_operand(struct resolver *resolver, struct operand operand)
{
    buffer_put(&resolver->operands, (struct slice){(const char *)&operand, sizeof operand});
    return !resolver->operands.failed || error_no_memory(resolver->error);
}

static bool add_text(struct resolver *resolver, struct slice text)
{
    char *copy = slice_copy(text);
    struct operand operand = {.value.text = {copy, text.size}};

    if (!copy)
        return error_no_memory(resolver->error);
    for (enum value_kind kind = 0; kind < VALUE_KINDS; kind++)
        value_read(&operand.value, kind, &resolver->scratch);
    if (add_operand(resolver, operand))
        return true;
    free(copy);
    return false;
}

static bool add_choices(struct resolver *resolver, struct slice text)
{
    struct json_object *list = NULL;
    struct error not_a_list;
    bool ok = true;

    if (!slice_starts(slice_trim(text), "[") || !exact_json_parse(text, &list, &not_a_list))
        return add_text(resolver, text);
    for (size_t i = 0; ok && i < json_object_array_length(list); i++) {
        struct slice item = exact_json_text(json_object_array_get_idx(list, i));
        ok = !item.data || add_text(resolver, item);
    }
    json_object_put(list);
    return ok;
}

static bool add_reference(struct resolver *resolver, const struct condition *condition,
                          const struct term *term)
{
    bool context = term->kind == TERM_CONTEXT;
    const struct pairs *values = context ? resolver->context : resolver->arguments;
    struct slice text = slice_of(values ? pairs_get(values, slice_of(term->text)) : NULL);

    if (!text.data) {
        error_set(resolver->error, SQLSTATE_BAD_PARAMETER,
                  "condition on \"%s\" needs the %s \"%s\", which is missing", condition->column,
                  context ? "context field" : "argument", term->text);
        return error_hint(resolver->error, "Give a value for %s.%s.",
                          context ? "ground.ctx" : "ground.arg", term->text);
    }
    return condition->operation == OPERATION_IN ? add_choices(resolver, text)
                                                : add_text(resolver, text);
}

static bool add_term(struct resolver *resolver, const struct condition *condition,
                     const struct term *term)
{
    if (term->kind == TERM_LITERAL)
        return add_text(resolver, slice_of(term->text));
    if (term->kind == TERM_NOW)
        return add_operand(resolver, (struct operand){.offset = term->offset});
    return add_reference(resolver, condition, term);
}

/* Even on failure, the test owns whatever was made. */
static bool resolve(struct resolver *resolver, const struct condition *condition, struct test *test)
{
    bool ok = true;

    resolver->operands = (struct buffer){0};
    for (size_t i = 0; ok && i < condition->term_count; i++)
        ok = add_term(resolver, condition, &condition->terms[i]);
    *test = (struct test){
        .column = strdup(condition->column),
        .operation = condition->operation,
        .operands = (void *)resolver->operands.data,
        .count = buffer_size(&resolver->operands) / sizeof(struct operand),
    };
    return ok && (test->column || error_no_memory(resolver->error));
}

struct match *match_new(const struct conditions *conditions, enum expectation expect,
                        const struct pairs *context, const struct pairs *arguments,
                        struct error *error)
{
    struct resolver resolver = {.context = context, .arguments = arguments, .error = error};
    struct match *match = calloc(1, sizeof *match + conditions->count * sizeof(struct test));
    bool ok = true;

    if (!match) {
        error_no_memory(error);
        return NULL;
    }
    match->expect = expect;
    for (; ok && match->count < conditions->count; match->count++)
        ok = resolve(&resolver, &conditions->items[match->count], &match->tests[match->count]);
    buffer_clear(&resolver.scratch);
    if (ok)
        return match;
    match_free(match);
    return NULL;
}

size_t match_size(const struct match *match)
{
    return match ? match->count : 0;
}

void match_free(struct match *match)
{
    for (size_t i = 0; i < match_size(match); i++) {
        struct test *test = &match->tests[i];
        for (size_t k = 0; k < test->count; k++)
            free((void *)test->operands[k].value.text.data);
        free(test->operands);
        free(test->column);
    }
    free(match);
}
