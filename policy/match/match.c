/* Turns conditions into a match, by putting a literal in the place of each reference. */
#include "policy/match/json.h"
#include "policy/match/tester.h"

#include <stdlib.h>

struct binder {
    struct match *match;
    struct scope *scope;
    struct buffer terms; /* of the test being made */
    struct error *error;
};

static bool add_term(struct binder *binder, const struct term *term)
{
    buffer_put(&binder->terms, (struct slice){(const char *)term, sizeof *term});
    return !binder->terms.failed || error_no_memory(binder->error);
}

/* It is read only when a column's type says how. */
static bool add_literal(struct binder *binder, struct slice text)
{
    return text.data ? add_term(binder, &(struct term){.kind = TERM_LITERAL, .value.text = text})
                     : error_no_memory(binder->error);
}

/* Takes the list, whose items will be borrowed. */
static bool keep_list(struct match *match, struct json_object *list)
{
    if (!match->lists)
        match->lists = json_object_new_array();
    if (match->lists && json_object_array_add(match->lists, list) == 0)
        return true;
    json_object_put(list);
    return false;
}

static bool add_items(struct binder *binder, struct json_object *list)
{
    size_t count = json_object_array_length(list);

    if (!keep_list(binder->match, list))
        return error_no_memory(binder->error);
    for (size_t i = 0; i < count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        if (item && !add_literal(binder, exact_json_text(item)))
            return false;
    }
    return true;
}

static bool add_choices(struct binder *binder, struct slice text)
{
    size_t *found = &binder->scope->list_items;
    /* No lists or objects within it: they equal nothing, and would be kept for each reference. */
    struct exact_json_limits room = {.containers = 1, .items = MATCH_LIST_ITEMS - *found};
    struct json_object *list = nullptr;

    if (!slice_starts(slice_trim(text), "["))
        return add_literal(binder, text);
    if (exact_json_parse_within(text, room, &list, binder->error)) {
        *found += json_object_array_length(list);
        return add_items(binder, list);
    }
    if (strcmp(binder->error->sqlstate, SQLSTATE_BAD_TEXT) == 0)
        return add_literal(binder, text);
    if (strcmp(binder->error->sqlstate, SQLSTATE_PAST_LIMIT) == 0)
        error_set(binder->error, SQLSTATE_PAST_LIMIT,
                  "the lists for \"in\" must hold single values, and at most %d in all",
                  MATCH_LIST_ITEMS);
    return false;
}

static bool is_reference(const struct term *term)
{
    return term->kind == TERM_CONTEXT || term->kind == TERM_ARGUMENT;
}

static bool bind_term(struct binder *binder, const struct condition *condition,
                      const struct term *term)
{
    const struct scope *scope = binder->scope;
    struct slice text;

    if (!is_reference(term))
        return add_term(binder, term);
    if (!scope->find(scope->values, condition, term, &text, binder->error))
        return false;
    return condition->operation == OPERATION_IN ? add_choices(binder, text)
                                                : add_literal(binder, text);
}

/* Even on failure, the test owns whatever was made. */
static bool bind_test(struct binder *binder, const struct condition *condition, struct test *test)
{
    bool ok = true;

    *test = (struct test){condition->column, condition->operation, condition->terms,
                          condition->term_count};
    for (size_t i = 0; i < condition->term_count; i++)
        test->owns_terms |= is_reference(&condition->terms[i]);
    if (!test->owns_terms)
        return true;
    binder->terms = (struct buffer){};
    for (size_t i = 0; ok && i < condition->term_count; i++)
        ok = bind_term(binder, condition, &condition->terms[i]);
    test->terms = (void *)binder->terms.data;
    test->count = buffer_size(&binder->terms) / sizeof *test->terms;
    return ok;
}

struct match *match_bind(const struct conditions *conditions, enum expectation expect,
                         struct scope *scope, struct error *error)
{
    struct match *match = malloc(sizeof *match + conditions->count * sizeof(struct test));
    struct binder binder = {.match = match, .scope = scope, .error = error};
    bool ok = true;

    if (!match) {
        error_no_memory(error);
        return nullptr;
    }
    *match = (struct match){.expect = expect};
    for (; ok && match->count < conditions->count; match->count++)
        ok = bind_test(&binder, &conditions->items[match->count], &match->tests[match->count]);
    if (ok)
        return match;
    match_free(match);
    return nullptr;
}

struct parameters {
    const struct pairs *context;
    const struct pairs *arguments;
};

static bool find_parameter(const void *values, const struct condition *condition,
                           const struct term *term, struct slice *text, struct error *error)
{
    const struct parameters *parameters = values;
    bool context = term->kind == TERM_CONTEXT;
    const struct pairs *pairs = context ? parameters->context : parameters->arguments;

    *text = slice_of(pairs ? pairs_get(pairs, slice_of(term->text)) : nullptr);
    if (text->data)
        return true;
    error_set(error, SQLSTATE_BAD_PARAMETER,
              "condition on \"%s\" needs the %s \"%s\", which is missing", condition->column,
              context ? "context field" : "argument", term->text);
    return error_hint(error, "Give a value for %s.%s.", context ? "ground.ctx" : "ground.arg",
                      term->text);
}

struct match *match_new(struct conditions *conditions, enum expectation expect,
                        const struct pairs *context, const struct pairs *arguments,
                        struct error *error)
{
    struct scope scope = {find_parameter, &(struct parameters){context, arguments}};
    struct match *match = match_bind(conditions, expect, &scope, error);

    if (match) {
        match->conditions = *conditions;
        *conditions = (struct conditions){};
    }
    return match;
}

size_t match_size(const struct match *match)
{
    return match ? match->count : 0;
}

void match_free(struct match *match)
{
    if (!match)
        return;
    for (struct test *test = match->tests; test < match->tests + match->count; test++) {
        choices_clear(&test->choices);
        if (test->owns_terms)
            free(test->terms);
    }
    json_object_put(match->lists);
    conditions_clear(&match->conditions);
    free(match);
}
