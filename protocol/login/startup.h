/* What a startup packet asks for, whether bare or in `options`. */
#pragma once

#include "protocol/error.h"
#include "protocol/pairs.h"

enum {
    STARTUP_MOST_PARAMETERS = 500
};

/*
 * Names are in lower case, with '_' for '-'. The NAME of a ground.KIND.NAME stays as it was
 * written, since rules and conditions spell it as they please.
 */
struct startup {
    char *user;
    char *database;        /* the user's name, if none was given */
    struct pairs ground;   /* ground.*, by their whole names */
    struct pairs settings; /* the rest */
};

/* Reads a greeting's parameters into a zeroed struct, to be cleared also on failure. */
[[nodiscard]] bool startup_read(struct startup *startup, struct slice parameters,
                                struct error *error);
void startup_clear(struct startup *startup);

/* Whether the list has this name, in any letter case. */
bool startup_names(const struct pairs *pairs, struct slice name);
