/* A whole configuration. It never changes once loaded, and threads share it by reference count. */
#pragma once

#include "adapters/adapter.h"
#include "policy/rules/rules.h"

#include <openssl/types.h>

/* The database that has no Source behind it. */
#define CONFIG_OWN_DATABASE "groundwire"

enum auth_method {
    AUTH_SCRAM,
    AUTH_CERT,
    AUTH_PASSWORD,
    AUTH_TRUST,
};

struct user {
    char *name;
    char *password;
    struct scram_secret *secret; /* made from `password`; NULL if there is none */
    int auth;                    /* an enum auth_method */
    struct strings sources;
    bool sql;
    char *match;
    struct pairs context;
    bool require_match;
    int max_rows; /* 0 for no limit */
    bool admin;
};

struct config {
    struct strings listen;
    struct strings grounding;
    char *tls_cert;
    char *tls_key;
    char *tls_ca;
    int workers;
    int max_clients;
    int login_timeout_ms;
    int hold_timeout_ms; /* how long an idle transaction may keep an upstream connection */

    SSL_CTX *tls; /* NULL without a certificate */
    struct user *users;
    size_t user_count;
    struct source **sources;
    size_t source_count;
    struct rules *rules;

    atomic_int references;
};

/* NULL if there are faults. The caller has one reference. */
struct config *config_load(const char *path, struct faults *faults);

/* Likewise, from the texts of the two files. Paths are relative to the working directory. */
struct config *config_from_text(struct slice ini, struct slice yaml, struct faults *faults);

struct config *config_retain(struct config *config);
void config_release(struct config *config);

/* Borrowed from the configuration; NULL if there is none of that name. */
const struct user *config_user(const struct config *config, struct slice name);
struct source *config_source(const struct config *config, struct slice name);

/* Finds every Source of the configuration, which it borrows. */
struct rule_sources config_rule_sources(const struct config *config);

/* The settings of [proxy], of [user NAME], and of every Source. */
extern const struct field proxy_fields[];
extern const struct field user_fields[];
extern const struct field source_fields[];

bool source_name_is_valid(struct slice name);

/* A Source outlives its configuration while a pool refers to it. */
struct source *source_retain(struct source *source);
void source_release(struct source *source);
