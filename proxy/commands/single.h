/* A proxy with no configuration file: one Source, and one user with a generated password. */
#pragma once

#include "proxy/commands/command.h"
#include "proxy/server/server.h"

#define SINGLE_USER "agent"
#define SINGLE_ADMIN "admin"

enum {
    SINGLE_PASSWORD_BYTES = 25
};

/* Zero it, name the Source, and write its `grounding` document. */
struct single {
    char source[128];
    struct buffer grounding;
    /* Optional: further lines for [proxy], which also bring an admin for the console. */
    struct buffer console;
    char password[SINGLE_PASSWORD_BYTES];
    char admin_password[SINGLE_PASSWORD_BYTES];
};

/* NULL once it has said why not. A NULL `listen` is the default address. */
struct config *single_configure(struct single *single, const char *listen);

/* Appends the URL that reaches the Source through the server. */
void single_put_url(const struct single *single, const struct server *server, struct buffer *out);

/* Appends `"key": "value", ` for a flow map of YAML. */
void single_put_setting(struct buffer *out, const char *key, struct slice value);
