/* One condition against one value: a field of a row, or part of a JSON record. */
#pragma once

#include "policy/match/choices.h"
#include "policy/match/matcher.h"

/* A condition whose terms are all literals or times. */
struct test {
    const char *column;
    enum operation operation;
    struct term *terms; /* the condition's own, unless it has references */
    size_t count;
    bool owns_terms;
    struct choices choices;
};

/* The definition that match.c and matcher.c share. */
struct match {
    enum expectation expect;
    struct conditions conditions; /* if it has taken them */
    struct json_object *lists;    /* that references stood for; or NULL */
    size_t count;
    struct test tests[];
};

enum finding {
    FINDING_MET,
    FINDING_NOT_MET,
    FINDING_IN_DOUBT,
};

/* Set `reading` on a zeroed tester. It keeps its memory from one value to the next. */
struct tester {
    struct reading reading;
    struct buffer text;    /* a binary value, printed */
    struct buffer element; /* an element of an array, unquoted */
    struct buffer packed;
};

/* How the values of one column are read. */
struct column_form {
    uint32_t type;
    enum value_kind kind;
    bool binary;
    bool printed; /* it is not its own text */
    bool rounded; /* its text has lost digits */
};

struct column_form tester_form(const struct tester *tester, uint32_t type, bool binary);

/* A cell is a NULL slice for NULL. */
enum finding test_cell(struct tester *tester, struct test *test, const struct column_form *form,
                       struct slice cell);
enum finding test_json(struct tester *tester, struct test *test, struct json_object *value);

/* Parses a json or jsonb cell. Release `value` with json_object_put(). */
[[nodiscard]] bool tester_read_json(struct tester *tester, const struct column_form *form,
                                    struct slice cell, struct json_object **value);

void tester_clear(struct tester *tester);
