/* The [proxy] section. */
#include "certs/tls.h"
#include "proxy/config/fingerprint.h"
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"
#include "proxy/config/reference.h"
#include "proxy/login/method.h"
#include "proxy/server/address.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <sched.h>
#include <stdlib.h>

#define AT(member) offsetof(struct config, member)

enum {
    MOST_DEFAULT_WORKERS = 16,
    DAY_MS = 24 * 60 * 60 * 1000,
};

static const struct field proxy_fields[] = {
    {"listen", FIELD_LIST, AT(listen), "127.0.0.1:6433", "Addresses, or Unix socket directories.",
     .required = true},
    {"grounding", FIELD_LIST, AT(grounding), nullptr, "YAML files with Sources and rules."},
    {"tls_cert", FIELD_FILE, AT(tls_cert), nullptr, "The server's certificate, with its chain."},
    {"tls_key", FIELD_FILE, AT(tls_key), nullptr, "The certificate's key."},
    {"tls_ca", FIELD_FILE, AT(tls_ca), nullptr, "The authority that signs clients' certificates."},
    {"salt_secret", FIELD_SECRET, AT(salt_secret), nullptr,
     "What logins' salts are made from, in place of tls_key."},
    {"workers", FIELD_INTEGER, AT(workers), nullptr, "Event-loop threads.", .least = 1,
     .most = 256},
    {"max_clients", FIELD_INTEGER, AT(max_clients), "10000", "The most clients at one time.",
     .least = 1, .most = 1000000},
    {"login_timeout", FIELD_SECONDS, AT(login_timeout_ms), "10", "The time allowed for a login.",
     .least = 1, .most = DAY_MS},
    {"hold_timeout", FIELD_SECONDS, AT(hold_timeout_ms), "60",
     "How long an idle transaction may keep an upstream connection.", .least = 1, .most = DAY_MS},
    {"trusted_proxies", FIELD_LIST, AT(trusted_proxies), nullptr,
     "Addresses or networks of balancers that may send a PROXY header."},
    {"http_listen", FIELD_TEXT, AT(http_listen), "off",
     "The address of /healthz, /metrics and the console."},
    {"audit_log", FIELD_TEXT, AT(audit_log), "stderr", "The file of the audit log.",
     .required = true},
    {"audit_statements", FIELD_BOOLEAN, AT(audit_statements), "false",
     "Whether the audit log has every statement."},
    {"console_file", FIELD_PATH, AT(console_file), nullptr,
     "The YAML file that the console writes."},
    {},
};

const struct form deployment_form = {{proxy_fields}};

/* Half the cores, which leaves the rest to helper threads, and to a database on the same host. */
static int default_workers()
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
        struct error error = {};
        if (!address_check(*address, has_tls, &error))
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
        *value = nullptr;
    }
    return *value != nullptr;
}

static void check_audit_log(struct config *config, const struct node *section,
                            struct faults *faults)
{
    static const char *const not_files[] = {
        "false",   "true",     "no", "yes",    "on",     "0",       "1",        "none",    "null",
        "enabled", "disabled", "-",  "stdout", "syslog", "journal", "journald", "console", nullptr,
    };
    unsigned line = form_line(section, "audit_log");
    if (slice_index(slice_of(config->audit_log), not_files) >= 0)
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
                   reference_shown(form_member(section, "audit_log"), config->audit_log),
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
                   reference_shown(form_member(section, "console_file"), config->console_file),
                   strerror(errno));
}

static bool check_http_listen(const char *text, struct error *error)
{
    struct address address;

    if (address_parse(text, &address, error) && !address_is_directory(&address) &&
        address.port >= 0)
        return address_check(text, true, error);
    return error_set(error, SQLSTATE_CONFIGURATION,
                     "\"http_listen\" needs a host and a port, such as 127.0.0.1:6480");
}

static void check_instruments(struct config *config, const struct node *section,
                              struct faults *faults)
{
    struct error error = {};
    if (is_set(&config->http_listen, "off") && !check_http_listen(config->http_listen, &error))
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
                reference_shown(written, texts->items[i]));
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
    bool ok = form_load(&deployment_form, config, section, faults);
    for (size_t i = 0; i < config->grounding.count; i++)
        make_absolute(&config->grounding.items[i], faults);
    check_listen(config, section, faults);
    check_tls(config, section, faults);
    check_instruments(config, section, faults);
    load_balancers(config, form_member(section, "trusted_proxies"), faults);
    if (!ok || !config->tls_cert || !config->tls_key)
        return;
    struct error error = {};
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
        if (field_differs(form_row_named(&deployment_form, fixed[i]), config, loading->previous))
            faults_add(loading->faults, form_line(section, fixed[i]),
                       "\"%s\" cannot be changed without a restart", fixed[i]);
}

void deployment_load(struct loading *loading, const struct node *section)
{
    load_proxy(loading->config, section, loading->faults);
    inherit(loading, section);
}

void deployment_clear(struct config *config)
{
    free(config->balancers);
    SSL_CTX_free(config->tls);
    form_clear(&deployment_form, config);
}
