#include "certs/tls.h"
#include "proxy/config/ini.h"
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"
#include "proxy/server/server.h"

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
    {"workers", FIELD_INTEGER, AT(workers), NULL, "Event-loop threads.", .least = 1, .most = 256},
    {"max_clients", FIELD_INTEGER, AT(max_clients), "10000", "The most clients at one time.",
     .least = 1, .most = 1000000},
    {"login_timeout", FIELD_SECONDS, AT(login_timeout_ms), "10", "The time allowed for a login.",
     .least = 1, .most = DAY_MS},
    {"hold_timeout", FIELD_SECONDS, AT(hold_timeout_ms), "60",
     "How long an idle transaction may keep an upstream connection.", .least = 1, .most = DAY_MS},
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
            faults_add_error(faults, form_line(section, "listen"), &error);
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

static void load_proxy(struct config *config, const struct node *section, struct faults *faults)
{
    config->workers = default_workers();
    bool ok = form_load(&form, config, section, faults);
    for (size_t i = 0; i < config->grounding.count; i++)
        make_absolute(&config->grounding.items[i], faults);
    check_listen(config, section, faults);
    check_tls(config, section, faults);
    if (!ok || !config->tls_cert || !config->tls_key)
        return;
    struct error error = {0};
    config->tls = tls_server_new(config->tls_cert, config->tls_key, config->tls_ca, &error);
    if (!config->tls)
        faults_add_error(faults, form_line(section, "tls_cert"), &error);
}

/* Keys that start with "x-" are free, as a home for anchors. */
static void check_parts(const struct node *root, struct faults *faults)
{
    static const char *const parts[] = {"sources", "rules", NULL};
    for (size_t i = 0; i < root->count; i++) {
        const struct node *member = &root->children[i];
        struct slice key = slice_of(member->key);
        if (slice_is_folded(key, "sources") || slice_is_folded(key, "rules"))
            form_repeats(root, member, faults);
        else if (!slice_starts(key, "x-"))
            faults_unknown(faults, member->line, "key", member->key, parts);
    }
}

/* Loads a document's Sources, and returns it for its rules. NULL if it is of no use. */
static struct node *open_document(struct loading *loading, struct slice text)
{
    unsigned line = 0;
    struct error error = {0};
    struct node *root = document_parse(text, &line, &error);
    if (root && (root->kind == NODE_MAP || root->kind == NODE_NULL)) {
        check_parts(root, loading->faults);
        sources_load(loading, form_member(root, "sources"));
        return root;
    }
    if (root)
        faults_add(loading->faults, root->line, "expected a map with \"sources\" and \"rules\"");
    else
        faults_add_error(loading->faults, line, &error);
    document_free(root);
    return NULL;
}

static struct node *open_file(struct loading *loading)
{
    struct buffer text = {0};
    struct node *root = NULL;
    if (origin_read(loading->faults, &text))
        root = open_document(loading, buffer_slice(&text));
    buffer_clear(&text);
    return root;
}

static void load_rules(struct loading *loading, const struct node *root)
{
    const struct node *map = root ? form_member(root, "rules") : NULL;
    struct rule_sources sources = config_rule_sources(loading->config);
    if (map && map->kind != NODE_NULL && !loading->sources_missing)
        rules_load(loading->config->rules, map, &sources, loading->faults);
}

/* Every file's Sources come first, so that a rule may name one from any file. */
static void load_grounding(struct loading *loading, struct slice extra_text)
{
    const struct strings *paths = &loading->config->grounding;
    struct faults *faults = loading->faults;
    struct node **roots = calloc(paths->count + 1, sizeof(struct node *));
    if (!roots) {
        faults_no_memory(faults);
        return;
    }
    const char *ini_file = faults->file;
    for (size_t i = 0; i <= paths->count; i++) {
        faults->file = i < paths->count ? paths->items[i] : ini_file;
        roots[i] = i < paths->count ? open_file(loading) : open_document(loading, extra_text);
        loading->sources_missing |= !roots[i];
    }
    for (size_t i = 0; i <= paths->count; i++) {
        faults->file = i < paths->count ? paths->items[i] : ini_file;
        load_rules(loading, roots[i]);
        document_free(roots[i]);
    }
    free((void *)roots);
}

static void load_section(struct loading *loading, const struct node *root,
                         const struct node *section)
{
    static const char *const kinds[] = {"proxy", "user NAME", NULL};
    struct slice kind = {section->key, strcspn(section->key, " \t")};
    struct slice name = slice_trim(slice_after(slice_of(section->key), kind.size));
    if (slice_is_folded(kind, "user") && name.size)
        user_load(loading, name, section);
    else if (slice_is_folded(kind, "proxy") && !name.size)
        form_repeats(root, section, loading->faults);
    else
        faults_unknown(loading->faults, section->line, "section", section->key, kinds);
}

static void load(struct loading *loading, const struct node *root, struct slice yaml)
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
    load_proxy(config, proxy ? proxy : &no_settings, loading->faults);
    load_grounding(loading, yaml);
    for (size_t i = 0; i < root->count; i++)
        load_section(loading, root, &root->children[i]);
}

struct config *config_from_text(struct slice ini, struct slice yaml, struct faults *faults)
{
    struct config *config = calloc(1, sizeof(*config));
    if (!config) {
        faults_no_memory(faults);
        return NULL;
    }
    atomic_init(&config->references, 1);
    size_t known = faults->count;
    struct node root = {0};
    ini_read(&root, ini, faults);
    if (!root.count && faults->count == known)
        faults_add(faults, 0, "the file has no [proxy] or [user NAME] section");
    load(&(struct loading){config, faults}, &root, yaml);
    ini_clear(&root);
    if (faults->count == known)
        return config;
    config_release(config);
    return NULL;
}

struct config *config_load(const char *path, struct faults *faults)
{
    const char *outer = faults->file;
    struct buffer text = {0};
    struct config *config = NULL;
    faults->file = path;
    if (origin_read(faults, &text))
        config = config_from_text(buffer_slice(&text), SLICE(""), faults);
    faults->file = outer;
    buffer_clear(&text);
    return config;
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
    for (size_t i = 0; i < config->source_count; i++)
        source_release(config->sources[i]);
    free((void *)config->sources);
    for (size_t i = 0; i < config->user_count; i++)
        user_clear(&config->users[i]);
    free(config->users);
    SSL_CTX_free(config->tls);
    form_clear(&form, config);
    free(config);
}
