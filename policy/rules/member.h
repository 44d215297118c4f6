/* Reading the maps of rules and of cases. Each function reports what it finds wrong. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"

/* Whether `node` is a map. Keys outside `keys` (NULL-terminated, or NULL for any) are faults. */
bool member_map(const struct node *node, const char *what, const char *const *keys,
                struct faults *faults);

/* A member that must be there, or NULL. */
const struct node *member_required(const struct node *map, const char *key, struct faults *faults);

/* These take NULL for a member that was left out. A fault gives the same result as that. */
const char *member_text(const struct node *member, struct faults *faults);
/* An index into the NULL-terminated `choices`, in any letter case; 0 by default. */
int member_choice(const struct node *member, const char *const *choices, struct faults *faults);
/* `least` by default. */
int member_integer(const struct node *node, const char *what, int least, int most,
                   struct faults *faults);

/* The items of a list. Anything else stands for a list of itself, and NULL for none. */
const struct node *member_items(const struct node *node, size_t *count);
