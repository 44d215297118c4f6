/* What the guard knows of PostgreSQL's own names. A list is one string, with spaces in between. */
#pragma once

#include "policy/dialect/lexeme.h"
#include "policy/guard/statement.h"

enum {
    NAME_BYTES = 63 /* PostgreSQL cuts a longer name */
};

/* The name that a word or a quoted identifier stands for. */
void names_resolve(const struct lexeme *lexeme, char name[NAME_BYTES + 1]);

/* Letter case counts, since the name has been resolved. */
bool names_have(const char *list, const char *name);

/* Whether a name with this schema, or "" for none, is looked up in pg_catalog. */
bool names_are_system(const char *schema);

/* The statement flags that a use of the name brings. */
unsigned names_function_flags(const char *name, int arguments);
unsigned names_relation_flags(const char *name);
/* Whether a literal may be a time such as 'now' or 'today'. */
bool names_tell_time(struct slice literal);

/* What an exempt query may use. None of it holds or reaches user data. */
extern const char names_catalogs[];
extern const char names_information_views[];
extern const char names_catalog_columns[]; /* of those two, in PostgreSQL 15 to 18 */
extern const char names_harmless_functions[];
extern const char names_system_types[];
extern const char names_system_operators[];

/* What SHOW asks of the proxy, where the Source has a SHOW of its own. */
extern const char names_shown[];
