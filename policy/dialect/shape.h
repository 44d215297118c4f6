/* What is known of a value's type before the statement runs. */
#pragma once

#include "protocol/values/type.h"

enum {
    SCALE_ANY = -1
};

struct shape {
    uint32_t type; /* TYPE_VOID for a bare NULL */
    int scale;     /* of a numeric */
    bool guess;    /* the type was not found: it is one that every value fits */
    bool steered;  /* a parameter or a "::" decides it, which the Source cannot see */
};

#define SHAPE_UNKNOWN ((struct shape){TYPE_TEXT, .guess = true})
#define SHAPE_SOME_NUMBER ((struct shape){TYPE_NUMERIC, SCALE_ANY, .guess = true})

struct shape shape_of(uint32_t type);
bool shape_is_number(struct shape shape);

/* The narrowest shape that holds the values of both. */
struct shape shape_join(struct shape a, struct shape b);

/* Of a column that SQLite declares with this text, such as "numeric(12,2)". It may be NULL. */
struct shape shape_declared(struct slice declaration);
