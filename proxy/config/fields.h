/* The one loader of settings: it fills a struct from a map, as tables of `struct field` direct. */
#pragma once

#include "adapters/field.h"
#include "policy/document/document.h"
#include "policy/document/faults.h"

/* The most in a section, a Source, or a map of names and values. */
enum {
    FORM_KEYS = 256,
};

/* The keys that one map may have. They are matched in any letter case. */
struct form {
    const struct field *tables[2]; /* the second may be NULL */
    const char *selector;          /* a further key, which the caller has read; or NULL */
};

/* The form's rows are numbered through both its tables. NULL past the last, or for no such name. */
const struct field *form_row(const struct form *form, size_t index);
const struct field *form_row_named(const struct form *form, const char *name);

/* Fills a zeroed target, with defaults too, and reports every fault. Clear it even on failure. */
bool form_load(const struct form *form, void *target, const struct node *map,
               struct faults *faults);
void form_clear(const struct form *form, void *target);

/* The member with that key, in any letter case, or NULL. */
const struct node *form_member(const struct node *map, const char *key);
/* Where to report a fault in a key: its own line or, if it is not there, the map's. */
unsigned form_line(const struct node *map, const char *key);

/* Whether a member is not the `first` with its key, which is then reported. */
bool form_repeats(const struct node *first, const struct node *member, struct faults *faults);

/* A NULL-terminated array for faults_unknown() is built in a buffer, one name at a time. */
void names_add(struct buffer *names, const char *name);
/* Reports a name that is not among them, and clears the buffer. Returns false. */
bool names_refuse(struct buffer *names, struct faults *faults, unsigned line, const char *what,
                  const char *name);

/* Whether a file that a member names can be read. If not, that is reported. */
bool form_check_file(const struct node *member, const char *path, struct faults *faults);

/* Reports an error about a member's value, and shows nothing that came from the environment. */
void form_refuse(const struct node *map, const char *key, struct error *error,
                 struct faults *faults);
