/* The configuration in force, as it was written, and the forms that adapters take. */
#include "proxy/console/emit.h"
#include "proxy/console/secrecy.h"
#include "proxy/console/visit.h"

/* The control that the page makes for each. */
static const char *const controls[] = {
    [FIELD_TEXT] = "text",       [FIELD_SECRET] = "secret",
    [FIELD_PATH] = "text",       [FIELD_FILE] = "text",
    [FIELD_BOOLEAN] = "boolean", [FIELD_INTEGER] = "number",
    [FIELD_SECONDS] = "number",  [FIELD_CHOICE] = "choice",
    [FIELD_LIST] = "list",       [FIELD_SECRET_MAP] = "secret_map",
    [FIELD_JSON] = "json",
};

static void put_field(struct buffer *out, const struct field *field)
{
    emit_raw(out, nullptr, "{");
    emit_text(out, "name", field->name);
    emit_text(out, "type", controls[field->type]);
    emit_text(out, "default", field->fallback);
    emit_text(out, "help", field->help);
    emit_flag(out, "required", field->required);
    emit_raw(out, "choices", "[");
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        emit_text(out, nullptr, *choice);
    buffer_put(out, SLICE("]}"));
}

static void put_adapter(struct buffer *out, const struct adapter *adapter)
{
    struct form form = source_form(adapter);

    emit_raw(out, nullptr, "{");
    emit_text(out, "name", adapter->name);
    emit_raw(out, "fields", "[");
    /* One setting is left out, since it can only be true. */
    for (size_t i = 0; form_row(&form, i); i++)
        if (strcmp(form_row(&form, i)->name, "require_read_only") != 0)
            put_field(out, form_row(&form, i));
    buffer_put(out, SLICE("]}"));
}

static void put_source(struct visit *visit, const struct node *entry, bool own)
{
    const struct source *source = config_source(visit->config, slice_of(entry->key));
    struct buffer *out = &visit->out;
    const struct dependants *dependants = config_dependants(visit->config, source->name);

    emit_text(out, "adapter", source->adapter->name);
    emit_flag(out, "records", source->adapter->capabilities & ADAPTER_RECORDS);
    emit_strings(out, "users", &dependants->users);
    emit_strings(out, "rules", &dependants->rules);
    emit_key(out, "body");
    secrecy_put_settings(out, source->adapter, entry, own);
}

static void put_rule(struct visit *visit, const struct node *entry, bool)
{
    emit_key(&visit->out, "body");
    node_put_json(&visit->out, entry);
}

static void put_entries(struct visit *visit, const char *path, const struct node *map,
                        void (*put)(struct visit *visit, const struct node *entry, bool own))
{
    struct buffer *out = &visit->out;
    bool own = path && path == visit->config->console_file;
    char revision[REVISION_BYTES];

    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *entry = &map->children[i];
        out->failed |= !emit_revision(revision, entry, visit->console->key);
        emit_raw(out, nullptr, "{");
        emit_text(out, "name", entry->key);
        emit_text(out, "file", path ? basename(path) : nullptr);
        emit_flag(out, "editable", own);
        emit_text(out, "revision", revision);
        put(visit, entry, own);
        buffer_put_u8(out, '}');
    }
}

void catalog_answer(struct visit *visit)
{
    const struct config *config = visit->config;
    struct buffer *out = &visit->out;

    buffer_put_u8(out, '{');
    emit_text(out, "user", visit->admin->name);
    emit_text(out, "file", config->console_file ? basename(config->console_file) : nullptr);
    emit_raw(out, "adapters", "[");
    for (const struct adapter *const *adapter = adapters; *adapter; adapter++)
        put_adapter(out, *adapter);
    buffer_put(out, SLICE("],\"sources\":["));
    for (size_t i = 0; i < config->file_count; i++)
        put_entries(visit, config->files[i].path, config->files[i].sources, put_source);
    buffer_put(out, SLICE("],\"rules\":["));
    for (size_t i = 0; i < config->file_count; i++)
        put_entries(visit, config->files[i].path, config->files[i].rules, put_rule);
    buffer_put(out, SLICE("]}"));
    visit_answer(visit, HTTP_OK);
}
