/* No message says what a value was, or how many rows there were. */
#include "policy/match/matcher.h"

#include "policy/match/json.h"
#include "policy/match/tester.h"
#include "protocol/result.h"
#include "protocol/values/type.h"

#include <stdlib.h>

/* Where a test finds its cell, and how it reads it. */
struct place {
    size_t index;
    struct column_form form;
};

struct matcher_scratch {
    struct tester tester;
    struct buffer memory;   /* for the three arrays */
    struct column *columns; /* whose names are valid only in matcher_begin() */
    struct slice *cells;    /* of the current row */
    struct place *places;   /* by test */
    size_t width;
};

static bool block(const struct test *test, const char *noun, const char *problem,
                  struct error *error)
{
    return error_set(error, SQLSTATE_BLOCKED, "condition \"%s\" on %s \"%s\" %s",
                     operation_name(test->operation), noun, test->column, problem);
}

static bool block_malformed(struct error *error)
{
    return error_set(error, SQLSTATE_BLOCKED, "cannot match a result that is malformed");
}

static bool block_finding(const struct test *test, const char *noun, enum finding finding,
                          struct error *error)
{
    block(test, noun, "is not met", error);
    if (finding == FINDING_NOT_MET)
        return error_hint(error, "Every row must meet every condition. Check the values that the "
                                 "query was given, or narrow it.");
    error_detail(error, "The value is missing or cannot be compared in this way.");
    return error_hint(error, "Compare like with like: cast the column to text, numeric or "
                             "timestamptz, and keep DateStyle at ISO.");
}

static bool block_column(const struct test *test, const char *problem, struct error *error)
{
    block(test, "column", problem, error);
    return error_hint(error, "Return exactly one column named \"%s\".", test->column);
}

static bool test_record(struct tester *tester, struct match *match, struct json_object *record,
                        const char *noun, struct error *error)
{
    for (size_t i = 0; i < match->count; i++) {
        struct test *test = &match->tests[i];
        struct json_object *value = nullptr;

        if (!exact_json_find(record, test->column, &value))
            return block_column(test, "cannot be checked: the key is missing or ambiguous", error);
        enum finding finding = test_json(tester, test, value);
        if (finding != FINDING_MET)
            return block_finding(test, noun, finding, error);
    }
    return true;
}

bool match_record(struct match *match, struct json_object *record, int64_t now, struct error *error)
{
    struct tester tester = {.reading.now = now};
    bool ok = test_record(&tester, match, record, "argument", error);

    tester_clear(&tester);
    return ok;
}

static size_t count_columns(struct slice description, const char *name)
{
    struct cursor cursor = cursor_on(description);
    size_t found = 0;

    for (size_t left = cursor_u16(&cursor); left > 0; left--)
        found += slice_is(result_read_column(&cursor).name, name);
    return found;
}

bool match_concerns(const struct match *match, struct slice description)
{
    for (size_t i = 0; i < match->count; i++)
        if (count_columns(description, match->tests[i].column))
            return true;
    return false;
}

static struct matcher_scratch *make_room(struct matcher *matcher, size_t width)
{
    if (!matcher->scratch && (matcher->scratch = malloc(sizeof *matcher->scratch)))
        *matcher->scratch = (struct matcher_scratch){};
    struct matcher_scratch *scratch = matcher->scratch;
    if (!scratch)
        return nullptr;

    size_t size = width * (sizeof *scratch->columns + sizeof *scratch->cells) +
                  matcher->match->count * sizeof *scratch->places;
    buffer_reset(&scratch->memory);
    scratch->columns = (void *)buffer_reserve(&scratch->memory, size);
    if (!scratch->columns)
        return nullptr;
    scratch->cells = (void *)(scratch->columns + width);
    scratch->places = (void *)(scratch->cells + width);
    scratch->width = width;
    scratch->tester.reading = matcher->reading;
    return scratch;
}

static struct column_form form_at(const struct matcher_scratch *scratch, size_t index)
{
    return tester_form(&scratch->tester, scratch->columns[index].type,
                       scratch->columns[index].binary);
}

static bool is_one_column(const struct test *test, size_t found, struct error *error)
{
    return found == 1 || block_column(test,
                                      found ? "cannot be checked: the column is ambiguous"
                                            : "cannot be checked: the column is missing",
                                      error);
}

bool conditions_fit(const struct conditions *conditions, struct slice description,
                    struct error *error)
{
    for (size_t i = 0; i < conditions->count; i++) {
        struct test test = {conditions->items[i].column, conditions->items[i].operation};
        if (!is_one_column(&test, count_columns(description, test.column), error))
            return false;
    }
    return true;
}

static bool find_place(const struct matcher_scratch *scratch, const struct test *test,
                       struct place *place, struct error *error)
{
    struct slice name = slice_of(test->column);
    size_t found = 0;

    for (size_t i = 0; i < scratch->width; i++)
        if (slice_equal(scratch->columns[i].name, name) && found++ == 0)
            *place = (struct place){i, form_at(scratch, i)};
    return is_one_column(test, found, error);
}

static bool holds_records(const struct matcher_scratch *scratch)
{
    return scratch->width == 1 &&
           (scratch->columns[0].type == TYPE_JSONB || scratch->columns[0].type == TYPE_JSON);
}

bool matcher_begin(struct matcher *matcher, struct match *match, const struct reading *reading,
                   struct slice description, struct error *error)
{
    struct cursor cursor = cursor_on(description);

    *matcher = (struct matcher){.match = match, .reading = *reading, .scratch = matcher->scratch};
    struct matcher_scratch *scratch =
        make_room(matcher, description.data ? cursor_u16(&cursor) : 0);
    if (!scratch)
        return error_no_memory(error);
    for (size_t i = 0; i < scratch->width; i++)
        scratch->columns[i] = result_read_column(&cursor);
    if (!cursor_finished(&cursor) || (reading->records && !holds_records(scratch)))
        return block_malformed(error);
    for (size_t i = 0; i < match->count && !reading->records; i++)
        if (!find_place(scratch, &match->tests[i], &scratch->places[i], error))
            return false;
    return true;
}

static bool split_row(struct matcher_scratch *scratch, struct slice row)
{
    struct cursor cursor = cursor_on(row);

    if (cursor_u16(&cursor) != scratch->width)
        return false;
    for (size_t i = 0; i < scratch->width; i++)
        scratch->cells[i] = cursor_value(&cursor);
    return cursor_finished(&cursor);
}

static bool test_record_row(const struct matcher *matcher, struct error *error)
{
    struct matcher_scratch *scratch = matcher->scratch;
    struct column_form form = form_at(scratch, 0);
    struct json_object *record = nullptr;

    if (!tester_read_json(&scratch->tester, &form, scratch->cells[0], &record))
        return block_malformed(error);
    bool ok = test_record(&scratch->tester, matcher->match, record, "column", error);
    json_object_put(record);
    return ok;
}

bool matcher_row(struct matcher *matcher, struct slice row, struct error *error)
{
    struct match *match = matcher->match;
    struct matcher_scratch *scratch = matcher->scratch;

    matcher->rows++;
    if (match->expect == EXPECT_ABSENT) {
        error_set(error, SQLSTATE_BLOCKED, "a row was found where none is expected");
        return error_hint(error, "Only a query that finds nothing passes.");
    }
    if (!split_row(scratch, row))
        return block_malformed(error);
    if (matcher->reading.records)
        return match->count == 0 || test_record_row(matcher, error);
    for (size_t i = 0; i < match->count; i++) {
        const struct place *place = &scratch->places[i];
        enum finding finding = test_cell(&scratch->tester, &match->tests[i], &place->form,
                                         scratch->cells[place->index]);
        if (finding != FINDING_MET)
            return block_finding(&match->tests[i], "column", finding, error);
    }
    return true;
}

bool matcher_miss_row(struct error *error)
{
    error_set(error, SQLSTATE_BLOCKED, "no row was found where one is expected");
    return error_hint(error, "Check the values that the query was given.");
}

bool matcher_end(struct matcher *matcher, struct error *error)
{
    return matcher->rows || matcher->match->expect != EXPECT_ROW || matcher_miss_row(error);
}

void matcher_clear(struct matcher *matcher)
{
    if (matcher->scratch) {
        tester_clear(&matcher->scratch->tester);
        buffer_clear(&matcher->scratch->memory);
        free(matcher->scratch);
    }
    *matcher = (struct matcher){};
}
