/* What to ask of a Source that serves records and speaks no SQL. Everything is borrowed. */
#pragma once

#include "protocol/base.h"

/* An HTTP 404 that is not among `absent_statuses`. */
#define SQLSTATE_NO_RECORD "P0002"

struct json_object;

struct lookup {
    const char *path; /* a template with {name}; NULL for none */
    bool post;
    const char *body;           /* JSON whose strings are templates; NULL for none */
    const char *select;         /* a dotted path; NULL for the Source's own, or the whole reply */
    struct json_object *values; /* an object with what each {name} stands for */
    /* Statuses that mean "no such record". Any other failure is an error. */
    const int *absent_statuses;
    size_t absent_status_count;
};
