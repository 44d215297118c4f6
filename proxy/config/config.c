#include "proxy/config/ini.h"
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"

#include <stdlib.h>

static void load_section(struct loading *loading, const struct node *proxy,
                         const struct node *section)
{
    static const char *const kinds[] = {"proxy", "user NAME", nullptr};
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
    deployment_load(loading, proxy);
    grounding_files_load(loading, proxy);
    for (size_t i = 0; i < root->count; i++)
        load_section(loading, proxy, &root->children[i]);
}

static void load_text(struct loading *loading, struct slice ini)
{
    struct faults *faults = loading->faults;
    size_t known = faults->count;
    struct node root = {};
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
    struct buffer text = {};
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
        return nullptr;
    atomic_init(&config->references, 1);
    struct config_recipe *recipe = &config->recipe;
    recipe->path = path ? strdup(path) : nullptr;
    buffer_put(&recipe->ini, ini);
    buffer_put(&recipe->yaml, yaml);
    if ((recipe->path || !path) && !recipe->ini.failed && !recipe->yaml.failed)
        return config;
    config_release(config);
    return nullptr;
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
    if (loading.faults->count == known &&
        (sources_find_dependants(config) || faults_no_memory(loading.faults)))
        return config;
    config_release(config);
    return nullptr;
}

struct config *config_load(const char *path, struct faults *faults)
{
    return build((struct loading){config_new(path, SLICE(""), SLICE("")), faults});
}

struct config *config_from_text(struct slice ini, struct slice yaml, struct faults *faults)
{
    return build((struct loading){config_new(nullptr, ini, yaml), faults});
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
    return config_draft(previous, (struct slice){}, faults);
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
    users_clear(config);
    deployment_clear(config);
    free(config);
}
