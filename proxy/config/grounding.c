/* The YAML files, with their Sources and rules. */
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void check_parts(const struct node *root, struct faults *faults)
{
    static const char *const parts[] = {"sources", "rules", nullptr};
    for (size_t i = 0; i < root->count; i++) {
        const struct node *member = &root->children[i];
        struct slice key = slice_of(member->key);
        if (slice_is_folded(key, "sources") || slice_is_folded(key, "rules"))
            form_repeats(form_member(root, member->key), member, faults);
        else if (!node_is_extension(member))
            faults_unknown(faults, member->line, "key", member->key, parts);
    }
}

static const struct node *part_of(const struct node *root, const char *key)
{
    const struct node *part = form_member(root, key);
    return part && part->kind != NODE_NULL ? part : nullptr;
}

/* Takes the document of faults->file, which is NULL after a fault, and loads its Sources. */
static bool add_document(struct loading *loading, struct node *root)
{
    struct config *config = loading->config;
    struct faults *faults = loading->faults;
    if (!root)
        return false;
    struct config_file *file = &config->files[config->file_count++];
    *file =
        (struct config_file){faults->file, root, part_of(root, "sources"), part_of(root, "rules")};
    if (root->kind != NODE_MAP && root->kind != NODE_NULL)
        return faults_add(faults, root->line, "expected a map with \"sources\" and \"rules\"");
    check_parts(root, faults);
    return !file->sources || sources_load(loading, file->sources);
}

/* A NULL text means that of the file, which `written` names. */
static void add_file(struct loading *loading, const struct node *written, const char *path,
                     struct slice text)
{
    struct faults *faults = loading->faults;
    const char *ini_file = faults->file;
    struct node *root = nullptr;
    if (text.data || form_check_file(written, path, faults)) {
        faults->file = path;
        root = text.data ? origin_parse(faults, text) : origin_read_document(faults);
    }
    loading->sources_missing |= !add_document(loading, root);
    faults->file = ini_file;
}

static void load_rules(struct config *config, struct faults *faults)
{
    const char *ini_file = faults->file;
    struct rule_sources sources = config_rule_sources(config);
    for (size_t i = 0; i < config->file_count; i++) {
        faults->file = config->files[i].path;
        if (config->files[i].rules)
            rules_load(config->rules, config->files[i].rules, &sources, faults);
    }
    faults->file = ini_file;
}

/* Every file's Sources come first, so that a rule may name one from any file. */
void grounding_files_load(struct loading *loading, const struct node *proxy)
{
    struct config *config = loading->config;
    const char *own = config->console_file;
    config->files = calloc(config->grounding.count + 2, sizeof(*config->files));
    if (!config->files) {
        faults_no_memory(loading->faults);
        return;
    }
    if (buffer_size(&config->recipe.yaml))
        add_file(loading, nullptr, nullptr, buffer_slice(&config->recipe.yaml));
    for (size_t i = 0; i < config->grounding.count; i++)
        add_file(loading, form_member(proxy, "grounding"), config->grounding.items[i],
                 (struct slice){});
    if (own && (loading->draft.data || access(own, F_OK) == 0 || errno != ENOENT))
        add_file(loading, form_member(proxy, "console_file"), own, loading->draft);
    if (!loading->sources_missing)
        load_rules(config, loading->faults);
}

void grounding_files_clear(struct config *config)
{
    for (size_t i = 0; i < config->file_count; i++)
        document_free(config->files[i].root);
    free(config->files);
}
