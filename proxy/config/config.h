/* A whole configuration. It never changes once loaded, and threads share it by reference count. */
#pragma once

#include "adapters/adapter.h"
#include "policy/rules/rules.h"
#include "protocol/login/network.h"
#include "protocol/login/scram.h"
#include "protocol/table.h"
#include "proxy/config/fields.h"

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
    struct table_entry entry;
};

/* A YAML file as it was written: no ${env:NAME} is resolved, but a literal secret is there. */
struct config_file {
    const char *path; /* is `console_file` itself for that one; NULL for config_from_text()'s */
    struct node *root;
    const struct node *sources; /* a map by name, or NULL; as is `rules` */
    const struct node *rules;
};

/* What a configuration was made from: the path of an INI file, or else two texts. */
struct config_recipe {
    char *path;
    struct buffer ini;
    struct buffer yaml;
};

struct config {
    struct strings listen;
    struct strings grounding;
    char *tls_cert;
    char *tls_key;
    char *tls_ca;
    char *salt_secret;
    int workers;
    int max_clients;
    int login_timeout_ms;
    int hold_timeout_ms; /* how long an idle transaction may keep an upstream connection */
    struct strings trusted_proxies;
    char *http_listen; /* NULL for off */
    char *audit_log;   /* an absolute path; NULL for stderr */
    bool audit_statements;
    char *console_file; /* an absolute path, where there may be no file yet; or NULL */

    SSL_CTX *tls;              /* NULL without a certificate */
    struct network *balancers; /* one for each of `trusted_proxies` */
    /* Salts come from it, for known and unknown users alike. It lasts through reloads. */
    unsigned char salt_key[SCRAM_KEY_BYTES];
    struct user *users;
    size_t user_count;
    struct table users_by_name;
    struct source **sources;
    size_t source_count;
    struct table sources_by_name;
    struct rules *rules;
    struct config_file *files; /* where each Source and rule came from */
    size_t file_count;

    struct config_recipe recipe;

    atomic_int references;
};

/* NULL if there are faults. The caller has one reference. */
struct config *config_load(const char *path, struct faults *faults);

/* Likewise, from the texts of the two files. Paths are relative to the working directory. */
struct config *config_from_text(struct slice ini, struct slice yaml, struct faults *faults);

/*
 * Likewise, from whatever `previous` was made from. Sources that have not changed are shared with
 * it. A change to a key that needs a restart is a fault.
 */
struct config *config_reload(const struct config *previous, struct faults *faults);

/* What config_reload() would give if `console_file` held this text. */
struct config *config_draft(const struct config *previous, struct slice text,
                            struct faults *faults);

struct config *config_retain(struct config *config);
void config_release(struct config *config);
/* Makes a reference, which may be NULL, refer to another configuration. */
void config_assign(struct config **reference, struct config *config);

/* Borrowed from the configuration; NULL if there is none of that name. */
const struct user *config_user(const struct config *config, struct slice name);
struct source *config_source(const struct config *config, struct slice name);
/* Reports that there is no such Source, and names the nearest. So it is not for clients. */
void config_refuse_source(const struct config *config, const char *name, unsigned line,
                          struct faults *faults);

/* The users and rules that name a Source, each in the order of the files. */
struct dependants {
    struct strings users;
    struct strings rules;
};

/* Borrowed from the configuration, which must have a Source of that name. */
const struct dependants *config_dependants(const struct config *config, const char *source);
/* Whether the address is in `trusted_proxies`. */
bool config_trusts(const struct config *config, const struct ip *peer);

/* Finds every Source of the configuration, which it borrows. */
struct rule_sources config_rule_sources(const struct config *config);

/* The settings of [proxy]. */
extern const struct form deployment_form;
/* Those of a Source: its adapter's, and then the ones that every Source has. */
struct form source_form(const struct adapter *adapter);
/* In any letter case; NULL if there is none. */
const struct adapter *source_adapter_named(struct slice name);

bool source_name_is_valid(struct slice name);

/* A Source outlives its configuration while a pool refers to it. */
struct source *source_retain(struct source *source);
void source_release(struct source *source);
