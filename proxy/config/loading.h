/* What the parts of the loader share while a configuration is being put together. */
#pragma once

#include "proxy/config/config.h"

struct loading {
    struct config *config;
    struct faults *faults;
    const struct config *previous; /* the one that it is to replace, or NULL */
    struct slice draft;            /* stands in for `console_file`, unless it is a NULL slice */
    /* Some Source could not be read, so a name that is not found may not be wrong. */
    bool sources_missing;
};

void deployment_load(struct loading *loading, const struct node *section);
void deployment_clear(struct config *config);

/* Adds the Sources and rules of every YAML file, once [proxy] is loaded. */
void grounding_files_load(struct loading *loading, const struct node *proxy);
void grounding_files_clear(struct config *config);

/*
 * Adds the Sources of a `sources:` map. Faulty ones are kept too, so that their names are known.
 * False if some name is not.
 */
bool sources_load(struct loading *loading, const struct node *map);
/* Once all is loaded, with no fault. Fails only without memory. */
[[nodiscard]] bool sources_find_dependants(struct config *config);
void sources_clear(struct config *config);

/* Adds a user, once [proxy] and every Source are loaded. config->users has room for it. */
void user_load(struct loading *loading, struct slice name, const struct node *section);
void users_clear(struct config *config);
