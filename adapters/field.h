/* One setting, declared once. Its row drives parsing, validation, defaults and the reference. */
#pragma once

#include "protocol/pairs.h"

/* Each names the C type that is stored at `offset`. */
enum field_type {
    FIELD_TEXT,       /* char *; NULL if unset */
    FIELD_SECRET,     /* char *, never shown */
    FIELD_PATH,       /* char *, made absolute from the file that names it */
    FIELD_FILE,       /* a FIELD_PATH that must be readable */
    FIELD_BOOLEAN,    /* bool */
    FIELD_INTEGER,    /* int */
    FIELD_SECONDS,    /* int, in milliseconds, as is its range; written as 5 or 0.25 */
    FIELD_CHOICE,     /* int, an index into `choices` */
    FIELD_LIST,       /* struct strings; a YAML list, or comma-separated */
    FIELD_SECRET_MAP, /* struct pairs, whose values are never shown */
    FIELD_JSON,       /* char *: any YAML value, as JSON text */
};

/* A table of them ends with a row that has no name. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    const char *fallback; /* the default, as a user would write it; or NULL */
    const char *help;     /* one sentence */
    bool required;
    int least;
    int most;
    const char *const *choices; /* NULL-terminated */
};
