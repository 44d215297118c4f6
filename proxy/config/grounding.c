/* The YAML files, with their Sources and rules. */
#include "proxy/config/loading.h"
#include "proxy/config/origin.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Keys that start with "x-" are free, as a home for anchors. */
static void check_parts(const struct node *root, struct faults *faults)
{
    static const char *const parts[] = {"sources", "rules", NULL};
    for (size_t i = 0; i < root->count; i++) {
        const struct node *member = &root->children[i];
        struct slice key = slice_of(member->key);
        if (slice_is_folded(key, "sources") || slice_is_folded(key, "rules"))
            form_repeats(form_member(root, member->key), member, faults);
        else if (!slice_starts(key, "x-"))
            faults_unknown(faults, member->line, "key", member->key, parts);
    }
}

static const struct node *part_of(const struct node *root, const char *key)
{
    const struct node *part = form_member(root, key);
    return part && part->kind != NODE_NULL ? part : NULL;
}

/* NULL if it is of no use. */
static struct node *parse(struct slice text, struct faults *faults)
{
    unsigned line = 0;
    struct error error = {0};
    struct node *root = document_parse(text, &line, &error);
    if (root && (root->kind == NODE_MAP || root->kind == NODE_NULL))
        return root;
    if (root)
        faults_add(faults, root->line, "expected a map with \"sources\" and \"rules\"");
    else
        faults_add_error(faults, line, &error);
    document_free(root);
    return NULL;
}

/* Keeps a document, and loads its Sources. */
static void add_text(struct loading *loading, const char *path, struct slice text)
{
    struct config *config = loading->config;
    loading->faults->file = path;
    struct node *root = parse(text, loading->faults);
    if (!root) {
        loading->sources_missing = true;
        return;
    }
    struct config_file *file = &config->files[config->file_count++];
    *file = (struct config_file){path, root, part_of(root, "sources"), part_of(root, "rules")};
    check_parts(root, loading->faults);
    if (file->sources && !sources_load(loading, file->sources))
        loading->sources_missing = true;
}

static void add_file(struct loading *loading, const char *path)
{
    struct buffer text = {0};
    loading->faults->file = path;
    if (origin_read(loading->faults, &text))
        add_text(loading, path, buffer_slice(&text));
    else
        loading->sources_missing = true;
    buffer_clear(&text);
}

static void add_console_file(struct loading *loading, const char *path)
{
    if (loading->draft.data)
        add_text(loading, path, loading->draft);
    else if (access(path, F_OK) == 0 || errno != ENOENT)
        add_file(loading, path);
}

/* Every file's Sources come first, so that a rule may name one from any file. */
void grounding_files_load(struct loading *loading)
{
    struct config *config = loading->config;
    struct faults *faults = loading->faults;
    const char *ini_file = faults->file;
    config->files = calloc(config->grounding.count + 2, sizeof(*config->files));
    if (!config->files) {
        faults_no_memory(faults);
        return;
    }
    if (buffer_size(&config->recipe.yaml))
        add_text(loading, NULL, buffer_slice(&config->recipe.yaml));
    for (size_t i = 0; i < config->grounding.count; i++)
        add_file(loading, config->grounding.items[i]);
    if (config->console_file)
        add_console_file(loading, config->console_file);

    struct rule_sources sources = config_rule_sources(config);
    for (size_t i = 0; i < config->file_count && !loading->sources_missing; i++) {
        faults->file = config->files[i].path;
        if (config->files[i].rules)
            rules_load(config->rules, config->files[i].rules, &sources, faults);
    }
    faults->file = ini_file;
}

void grounding_files_clear(struct config *config)
{
    for (size_t i = 0; i < config->file_count; i++)
        document_free(config->files[i].root);
    free(config->files);
}
