#include "policy/document/text.h"
#include "policy/match/condition.h"
#include "protocol/login/scram.h"
#include "proxy/config/loading.h"
#include "proxy/config/reference.h"

#include <stdlib.h>

#define AT(member) offsetof(struct user, member)

static const char *const auth_names[] = {
    [AUTH_SCRAM] = "scram-sha-256",
    [AUTH_CERT] = "cert",
    [AUTH_PASSWORD] = "password",
    [AUTH_TRUST] = "trust",
    nullptr,
};

static const struct field user_fields[] = {
    {"password", FIELD_SECRET, AT(password), nullptr, "A password, or a SCRAM-SHA-256 verifier."},
    {"auth", FIELD_CHOICE, AT(auth), "scram-sha-256", "How the user logs in.",
     .choices = auth_names},
    {"sources", FIELD_LIST, AT(sources), nullptr, "The Sources that the user may reach."},
    {"sql", FIELD_BOOLEAN, AT(sql), "true", "Whether the user may send SQL of its own."},
    {"match", FIELD_SECRET, AT(match), nullptr, "Conditions for every result."},
    {"ctx", FIELD_SECRET_MAP, AT(context), nullptr, "Context fields that clients cannot replace."},
    {"require_match", FIELD_BOOLEAN, AT(require_match), "false",
     "Whether a login must bring a ground.match."},
    {"max_rows", FIELD_INTEGER, AT(max_rows), nullptr, "The most rows in one result.", .least = 1},
    {"admin", FIELD_BOOLEAN, AT(admin), "false", "Whether the user may run admin statements."},
    {},
};

static const struct form form = {{user_fields}};

/* Asks the section, not the user, so that a faulty value is not reported as a missing one too. */
static void check_auth(const struct loading *loading, const struct user *user,
                       const struct node *section)
{
    const struct config *config = loading->config;
    struct faults *faults = loading->faults;
    const struct node *password = form_member(section, "password");
    const struct node *auth = form_member(section, "auth");
    unsigned line = form_line(section, "auth");
    bool takes_password = user->auth == AUTH_SCRAM || user->auth == AUTH_PASSWORD;
    if (takes_password && !password)
        faults_add(faults, section->line, "user \"%s\" needs a \"password\"%s", user->name,
                   auth ? "" : ", or another \"auth\"");
    if (!takes_password && password)
        faults_add(faults, password->line, "\"password\" would never be checked under auth = %s",
                   auth_names[user->auth]);
    if (user->auth == AUTH_PASSWORD && !config->tls_cert)
        faults_add(faults, line,
                   "auth = password works only inside TLS: set \"tls_cert\" and "
                   "\"tls_key\" in [proxy]");
    if (user->auth == AUTH_CERT && !config->tls_ca)
        faults_add(faults, line, "auth = cert needs \"tls_ca\" in [proxy]");
}

/* Deriving a secret takes milliseconds, so a reload copies those that it can. */
static struct scram_secret *inherited_secret(const struct config *previous, const struct user *user)
{
    const struct user *old = previous ? config_user(previous, slice_of(user->name)) : nullptr;
    if (!old || !old->secret || strcmp(old->password, user->password) != 0)
        return nullptr;
    struct scram_secret *secret = malloc(sizeof(*secret));
    if (secret)
        *secret = *old->secret;
    return secret;
}

static void make_secret(const struct loading *loading, struct user *user, unsigned line)
{
    struct error error = {};
    user->secret = inherited_secret(loading->previous, user);
    if (!user->secret)
        user->secret = scram_secret_of_user(slice_of(user->password), slice_of(user->name),
                                            loading->config->salt_key, &error);
    if (!user->secret)
        faults_add_error(loading->faults, line, &error);
}

static void check_sources(const struct loading *loading, const struct user *user,
                          const struct node *written)
{
    const struct config *config = loading->config;
    const char *reference = reference_shown(written, nullptr);
    for (size_t i = 0; i < user->sources.count; i++)
        if (!config_source(config, slice_of(user->sources.items[i])))
            config_refuse_source(config, reference ? reference : user->sources.items[i],
                                 written->line, loading->faults);
}

/* An empty match or context field is most likely an empty variable, and would confine nobody. */
static void check_match(const struct user *user, const struct node *map, struct faults *faults)
{
    struct conditions conditions = {};
    struct error error = {};
    if (!conditions_parse(&conditions, slice_of(user->match), &error))
        form_refuse(map, "match", &error, faults);
    else if (!conditions.count)
        faults_add(faults, form_line(map, "match"), "\"match\" has no conditions");
    conditions_clear(&conditions);
}

static void check_context(const struct user *user, const struct node *map, struct faults *faults)
{
    for (size_t i = 0; i < user->context.count; i++) {
        const struct pair *pair = &user->context.items[i];
        if (!*pair->name || !*pair->value)
            faults_add(faults, form_line(map, pair->name), "\"ctx.%s\" needs a %s", pair->name,
                       *pair->name ? "value" : "name");
    }
}

/* Taken as part of the name, quotes would make a user that nobody could log in as. */
static void check_name(struct slice name, unsigned line, struct faults *faults)
{
    struct error error;
    if (strchr("\"'", *name.data) || !text_check_unquoted(name, &error))
        faults_add(faults, line, "write the name of a user as it is, with no quotes");
}

/* The configuration owns the result. One whose name is taken is kept too, for its other faults. */
static struct user *add_user(struct config *config, struct slice name)
{
    struct user *user = &config->users[config->user_count++];
    user->name = slice_copy(name);
    bool added =
        user->name && (config_user(config, name) ||
                       table_add(&config->users_by_name, &user->entry, slice_of(user->name)));
    return added ? user : nullptr;
}

void user_load(struct loading *loading, struct slice name, const struct node *section)
{
    struct faults *faults = loading->faults;
    check_name(name, section->line, faults);
    if (config_user(loading->config, name))
        faults_add(faults, section->line, "user \"%.*s\" is defined twice", SLICE_ARGS(name));
    struct user *user = add_user(loading->config, name);
    if (!user) {
        faults_no_memory(faults);
        return;
    }
    form_load(&form, user, section, faults);
    check_auth(loading, user, section);
    if (user->password)
        make_secret(loading, user, form_line(section, "password"));
    if (!loading->sources_missing)
        check_sources(loading, user, form_member(section, "sources"));
    if (user->match)
        check_match(user, section, faults);
    check_context(user, form_member(section, "ctx"), faults);
}

void users_clear(struct config *config)
{
    for (size_t i = 0; i < config->user_count; i++) {
        struct user *user = &config->users[i];
        form_clear(&form, user);
        scram_secret_free(user->secret);
        free(user->name);
    }
    free(config->users);
    table_clear(&config->users_by_name, nullptr);
}

const struct user *config_user(const struct config *config, struct slice name)
{
    struct table_entry *entry = table_find(&config->users_by_name, name);
    return entry ? CONTAINER_OF(entry, struct user, entry) : nullptr;
}
