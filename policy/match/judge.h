/* One condition against one value: a field of a row, or part of a JSON record. */
#pragma once

#include "policy/match/condition.h"
#include "policy/match/value.h"

/* A term with its reference resolved. */
struct operand {
    struct value value; /* owns its text; has none if it is relative to now */
    int64_t offset;     /* from now, in microseconds */
};

struct test {
    char *column;
    enum operation operation;
    struct operand *operands;
    size_t count;
};

/* The definition that match.c and matcher.c share. */
struct match {
    enum expectation expect;
    size_t count;
    struct test tests[];
};

enum finding {
    FINDING_MET,
    FINDING_NOT_MET,
    FINDING_IN_DOUBT,
};

/* Set `reading` on a zeroed judge. It keeps its memory from one value to the next. */
struct judge {
    struct reading reading;
    struct buffer text;    /* a binary value, printed */
    struct buffer element; /* an element of an array, unquoted */
    struct buffer packed;
};

struct cell {
    struct slice value;
    uint32_t type;
    bool binary;
};

enum finding judge_cell(struct judge *judge, const struct test *test, struct cell cell);
enum finding judge_json(struct judge *judge, const struct test *test, struct json_object *value);

/* Parses a json or jsonb cell. Release `value` with json_object_put(). */
MUST_CHECK bool judge_read_json(struct judge *judge, struct cell cell, struct json_object **value);

void judge_clear(struct judge *judge);
