#include "certs/tls.h"
#include "proxy/config/fingerprint.h"
#include "proxy/config/ini.h"
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"
#include "proxy/http/office.h"
#include "proxy/login/method.h"
#include "proxy/server/server.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <sched.h>
#include <stdlib.h>

#define AT(member) offsetof(struct config, member)

enum {
    MOST_DEFAULT_WORKERS = 16,
    DAY_MS = 24 * 60 * 60 * 1000,
};

const struct field proxy_fields[] = {
    {"listen", FIELD_LIST, AT(listen), "127.0.0.1:6433", "Addresses, or Unix socket directories.",
     .required = true},
    {"grounding", FIELD_LIST, AT(grounding), NULL, "YAML files with Sources and rules."},
    {"tls_cert", FIELD_FILE, AT(tls_cert), NULL, "The server's certificate, with its chain."},
    {"tls_key", FIELD_FILE, AT(tls_key), NULL, "The certificate's key."},
    {"tls_ca", FIELD_FILE, AT(tls_ca), NULL, "The authority that signs clients' certificates."},
    {"salt_secret", FIELD_SECRET, AT(salt_secret), NULL,
     "What logins' salts are made from, in place of tls_key."},
    {"workers", FIELD_INTEGER, AT(workers), NULL, "Event-loop threads.", .least = 1, .most = 256},
    {"max_clients", FIELD_INTEGER, AT(max_clients), "10000", "The most clients at one time.",
     .least = 1, .most = 1000000},
    {"login_timeout", FIELD_SECONDS, AT(login_timeout_ms), "10", "The time allowed for a login.",
     .least = 1, .most = DAY_MS},
    {"hold_timeout", FIELD_SECONDS, AT(hold_timeout_ms), "60",
     "How long an idle transaction may keep an upstream connection.", .least = 1, .most = DAY_MS},
    {"trusted_proxies", FIELD_LIST, AT(trusted_proxies), NULL,
     "Addresses or networks of balancers that may send a PROXY header."},
    {"http_listen", FIELD_TEXT, AT(http_listen), "off",
     "The address of /healthz, /metrics and the console."},
    {"audit_log", FIELD_TEXT, AT(audit_log), "stderr", "The file of the audit log.",
     .required = true},
    {"audit_statements", FIELD_BOOLEAN, AT(audit_statements), "false",
     "Whether the audit log has every statement."},
    {"console_file", FIELD_PATH, AT(console_file), NULL, "The YAML file that the console writes."},
    {0},
};

static const struct form form = {{proxy_fields}};

/* Half the cores, which leaves the rest to helper threads, and to a database on the same host. */
static int default_workers(void)
{
    cpu_set_t cores;
    int half = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) / 2 : 1;
    if (half > MOST_DEFAULT_WORKERS)
        return MOST_DEFAULT_WORKERS;
    return half > 0 ? half : 1;
}

static void make_absolute(char **path, struct faults *faults)
{
    char *absolute = origin_path(faults, *path);
    if (!absolute)
        return;
    free(*path);
    *path = absolute;
}

static void check_listen(struct config *config, const struct node *section, struct faults *faults)
{
    bool has_tls = config->tls_cert || config->tls_key;
    for (size_t i = 0; i < config->listen.count; i++) {
        char **address = &config->listen.items[i];
        if (**address == '.')
            make_absolute(address, faults);
        struct error error = {0};
        if (!server_check_address(*address, has_tls, &error))
            form_refuse(section, "listen", &error, faults);
    }
}

static void check_tls(const struct config *config, const struct node *section,
                      struct faults *faults)
{
    if (config->tls_cert && !config->tls_key)
        faults_add(faults, form_line(section, "tls_cert"), "\"tls_cert\" needs \"tls_key\"");
    else if (config->tls_key && !config->tls_cert)
        faults_add(faults, form_line(section, "tls_key"), "\"tls_key\" needs \"tls_cert\"");
    else if (config->tls_ca && !config->tls_cert)
        faults_add(faults, form_line(section, "tls_ca"),
                   "\"tls_ca\" needs \"tls_cert\" and \"tls_key\"");
}

/* For a key whose default is a word that stands for no value. */
static bool is_set(char **value, const char *word)
{
    if (slice_is_folded(slice_of(*value), word)) {
        free(*value);
        *value = NULL;
    }
    return *value != NULL;
}

static void check_audit_log(struct config *config, const struct node *section,
                            struct faults *faults)
{
    static const char *const not_files[] = {
        "false",   "true",     "no", "yes",    "on",     "0",       "1",        "none",    "null",
        "enabled", "disabled", "-",  "stdout", "syslog", "journal", "journald", "console",
    };
    unsigned line = form_line(section, "audit_log");
    for (size_t i = 0; i < COUNT_OF(not_files); i++)
        if (slice_is_folded(slice_of(config->audit_log), not_files[i]))
            faults_add(faults, line,
                       "\"audit_log\" must be a file, stderr or off; for a file of that very name, "
                       "put ./ before it");
    if (!is_set(&config->audit_log, "off") && !(config->audit_log = strdup("/dev/null")))
        faults_no_memory(faults);
    if (!is_set(&config->audit_log, "stderr"))
        return;
    make_absolute(&config->audit_log, faults);
    if (!origin_can_append(config->audit_log))
        faults_add(faults, line, "could not open audit log \"%s\": %s",
                   origin_shown(form_member(section, "audit_log"), config->audit_log),
                   strerror(errno));
}

static void check_console_file(const struct config *config, const struct node *section,
                               struct faults *faults)
{
    unsigned line = form_line(section, "console_file");
    if (strings_contain(&config->grounding, slice_of(config->console_file)))
        faults_add(faults, line,
                   "\"console_file\" is loaded anyway, so leave it out of \"grounding\"");
    else if (!origin_can_replace(config->console_file))
        faults_add(faults, line, "could not write console_file \"%s\": %s",
                   origin_shown(form_member(section, "console_file"), config->console_file),
                   strerror(errno));
}

static void check_instruments(struct config *config, const struct node *section,
                              struct faults *faults)
{
    struct error error = {0};
    if (is_set(&config->http_listen, "off") && !office_check_address(config->http_listen, &error))
        form_refuse(section, "http_listen", &error, faults);
    check_audit_log(config, section, faults);
    if (config->console_file)
        check_console_file(config, section, faults);
}

static void load_balancers(struct config *config, const struct node *written, struct faults *faults)
{
    const struct strings *texts = &config->trusted_proxies;
    config->balancers = calloc(texts->count + 1, sizeof(*config->balancers));
    if (!config->balancers)
        faults_no_memory(faults);
    for (size_t i = 0; config->balancers && i < texts->count; i++)
        if (!network_parse(slice_of(texts->items[i]), &config->balancers[i]))
            faults_add(
                faults, written->line,
                "invalid trusted proxy \"%s\": write a numeric address, or the first address "
                "of a network and its length, as in 10.0.0.0/24",
                origin_shown(written, texts->items[i]));
}

bool config_trusts(const struct config *config, const struct ip *peer)
{
    for (size_t i = 0; i < config->trusted_proxies.count; i++)
        if (network_contains(&config->balancers[i], peer))
            return true;
    return false;
}

static const char *tls_culprit(const struct config *config, const struct error *error)
{
    if (strstr(error->message, config->tls_cert))
        return "tls_cert";
    return config->tls_ca && strstr(error->message, config->tls_ca) ? "tls_ca" : "tls_key";
}

static void load_proxy(struct config *config, const struct node *section, struct faults *faults)
{
    config->workers = default_workers();
    bool ok = form_load(&form, config, section, faults);
    for (size_t i = 0; i < config->grounding.count; i++)
        make_absolute(&config->grounding.items[i], faults);
    check_listen(config, section, faults);
    check_tls(config, section, faults);
    check_instruments(config, section, faults);
    load_balancers(config, form_member(section, "trusted_proxies"), faults);
    if (!ok || !config->tls_cert || !config->tls_key)
        return;
    struct error error = {0};
    config->tls = tls_server_new(config->tls_cert, config->tls_key, config->tls_ca, &error);
    if (!config->tls)
        form_refuse(section, tls_culprit(config, &error), &error, faults);
}

/* Sockets and threads are made once, and so is the key of the salts. */
static void inherit(const struct loading *loading, const struct node *section)
{
    static const char *const fixed[] = {"listen", "workers", "http_listen", "salt_secret"};
    struct config *config = loading->config;
    if (!loading->previous) {
        if (!method_make_salt_key(config))
            faults_add(loading->faults, 0, "could not generate a key: %s", tls_failure());
        return;
    }
    memcpy(config->salt_key, loading->previous->salt_key, sizeof(config->salt_key));
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (field_differs(form_row_named(&form, fixed[i]), config, loading->previous))
            faults_add(loading->faults, form_line(section, fixed[i]),
                       "\"%s\" cannot be changed without a restart", fixed[i]);
}

static void load_section(struct loading *loading, const struct node *proxy,
                         const struct node *section)
{
    static const char *const kinds[] = {"proxy", "user NAME", NULL};
    struct slice kind = {section->key, strcspn(section->key, " \t")};
    struct slice name = slice_trim(slice_after(slice_of(section->key), kind.size));
    if (slice_is_folded(kind, "user") && name.size)
        user_load(loading, name, section);
    else if (slice_is_folded(kind, "proxy") && !name.size)
        form_repeats(proxy, section, loading->faults);
    else
        faults_unknown(loading->faults, section->line, "section", section->key, kinds);
}

static void load(struct loading *loading, const struct node *root)
{
    static const struct node no_settings = {.kind = NODE_MAP, .key = "proxy"};
    struct config *config = loading->config;
    config->rules = rules_new();
    config->users = calloc(root->count + 1, sizeof(*config->users));
    if (!config->rules || !config->users) {
        faults_no_memory(loading->faults);
        return;
    }
    const struct node *proxy = form_member(root, "proxy");
    if (!proxy)
        proxy = &no_settings;
    load_proxy(config, proxy, loading->faults);
    inherit(loading, proxy);
    grounding_files_load(loading, proxy);
    for (size_t i = 0; i < root->count; i++)
        load_section(loading, proxy, &root->children[i]);
}

static void load_text(struct loading *loading, struct slice ini)
{
    struct faults *faults = loading->faults;
    size_t known = faults->count;
    struct node root = {0};
    if (ini_read(&root, ini, faults))
        load(loading, &root);
    if (!root.count && faults->count == known)
        faults_add(faults, 0, "the file has no [proxy] or [user NAME] section");
    ini_clear(&root);
}

static void load_file(struct loading *loading, const char *path)
{
    struct faults *faults = loading->faults;
    const char *outer = faults->file;
    struct buffer text = {0};
    faults->file = path;
    if (origin_read(faults, &text))
        load_text(loading, buffer_slice(&text));
    faults->file = outer;
    buffer_clear(&text);
}

static struct config *config_new(const char *path, struct slice ini, struct slice yaml)
{
    struct config *config = calloc(1, sizeof(*config));
    if (!config)
        return NULL;
    atomic_init(&config->references, 1);
    struct config_recipe *recipe = &config->recipe;
    recipe->path = path ? strdup(path) : NULL;
    buffer_put(&recipe->ini, ini);
    buffer_put(&recipe->yaml, yaml);
    if ((recipe->path || !path) && !recipe->ini.failed && !recipe->yaml.failed)
        return config;
    config_release(config);
    return NULL;
}

/* Follows the recipe of a new configuration, which may be NULL. */
static struct config *build(struct loading loading)
{
    struct config *config = loading.config;
    size_t known = loading.faults->count;
    if (!config)
        faults_no_memory(loading.faults);
    else if (config->recipe.path)
        load_file(&loading, config->recipe.path);
    else
        load_text(&loading, buffer_slice(&config->recipe.ini));
    if (loading.faults->count == known)
        return config;
    config_release(config);
    return NULL;
}

struct config *config_load(const char *path, struct faults *faults)
{
    return build((struct loading){config_new(path, SLICE(""), SLICE("")), faults});
}

struct config *config_from_text(struct slice ini, struct slice yaml, struct faults *faults)
{
    return build((struct loading){config_new(NULL, ini, yaml), faults});
}

struct config *config_draft(const struct config *previous, struct slice text, struct faults *faults)
{
    const struct config_recipe *recipe = &previous->recipe;
    struct config *config =
        config_new(recipe->path, buffer_slice(&recipe->ini), buffer_slice(&recipe->yaml));
    return build((struct loading){config, faults, previous, text});
}

struct config *config_reload(const struct config *previous, struct faults *faults)
{
    return config_draft(previous, (struct slice){0}, faults);
}

void config_assign(struct config **reference, struct config *config)
{
    struct config *old = *reference;
    *reference = config_retain(config);
    config_release(old);
}

struct config *config_retain(struct config *config)
{
    atomic_fetch_add(&config->references, 1);
    return config;
}

void config_release(struct config *config)
{
    if (!config || atomic_fetch_sub(&config->references, 1) > 1)
        return;
    rules_free(config->rules);
    grounding_files_clear(config);
    free(config->recipe.path);
    buffer_clear(&config->recipe.ini);
    buffer_clear(&config->recipe.yaml);
    sources_clear(config);
    free(config->balancers);
    users_clear(config);
    SSL_CTX_free(config->tls);
    form_clear(&form, config);
    free(config);
}
