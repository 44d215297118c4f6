#include "policy/rules/rule.h"
#include "protocol/grow.h"
#include "proxy/config/fingerprint.h"
#include "proxy/config/loading.h"
#include "proxy/config/reference.h"
#include "proxy/pool/pool.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    SOURCE_NAME_BYTES = 100,
    /* Finding the nearest name means reading them all, which many faults would make slow. */
    ADVISED_FAULTS = 20,
};

/* A Source's place in one configuration, which holds a reference to it. */
struct listing {
    struct table_entry entry;
    struct source *source;
    struct fingerprint fingerprint;
    struct dependants dependants; /* it owns the arrays, but not the names */
};

static const struct field source_fields[] = {
    {"require_read_only", FIELD_BOOLEAN, offsetof(struct source, require_read_only), "true",
     "Always true: nothing that passes through Groundwire can write."},
    {"pool_size", FIELD_INTEGER, offsetof(struct source, pool_size), "10",
     "The most connections to the Source, across all workers.", .least = 1, .most = 10000},
    {},
};

struct form source_form(const struct adapter *adapter)
{
    return (struct form){{adapter->fields, source_fields}, .selector = "adapter"};
}

const struct adapter *source_adapter_named(struct slice name)
{
    const struct adapter *const *each = adapters;
    while (*each && !slice_is_folded(name, (*each)->name))
        each++;
    return *each;
}

bool source_name_is_valid(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        if (!isalnum((unsigned char)c) && (i == 0 || (c != '-' && c != '_')))
            return false;
    }
    return name.size > 0 && name.size <= SOURCE_NAME_BYTES && !slice_is(name, CONFIG_OWN_DATABASE);
}

static void check_name(struct loading *loading, const struct node *map)
{
    if (!source_name_is_valid(slice_of(map->key)))
        faults_add(loading->faults, map->line,
                   "invalid source name \"%s\": use up to %d letters, digits, - or _, start with a "
                   "letter or digit, and avoid \"" CONFIG_OWN_DATABASE "\"",
                   map->key, SOURCE_NAME_BYTES);
    else if (config_source(loading->config, slice_of(map->key)))
        faults_add(loading->faults, map->line, "source \"%s\" is already defined in another file",
                   map->key);
}

static const struct adapter *adapter_of(const struct node *map, struct faults *faults)
{
    const struct node *member = form_member(map, "adapter");
    if (!member || member->kind != NODE_SCALAR) {
        faults_add(faults, map->line, "source \"%s\" must be a map that names its \"adapter\"",
                   map->key);
        return nullptr;
    }
    char *name = reference_expand(faults, member->line, slice_of(member->text), buffer_put);
    if (!name)
        return nullptr;
    const struct adapter *adapter = source_adapter_named(slice_of(name));
    free(name);
    if (adapter)
        return adapter;
    struct buffer names = {};
    for (const struct adapter *const *each = adapters; *each; each++)
        names_add(&names, (*each)->name);
    names_refuse(&names, faults, member->line, "adapter", member->text);
    return nullptr;
}

static struct source *source_new(const struct adapter *adapter, const char *name)
{
    struct source *source = calloc(1, adapter->source_size);
    char *copy = source ? strdup(name) : nullptr;
    if (!copy) {
        free(source);
        return nullptr;
    }
    source->adapter = adapter;
    source->name = copy;
    source->require_read_only = true;
    atomic_init(&source->references, 1);
    return source;
}

/* A name or an address, with or without a port, or a directory. */
static bool is_host(const char *text)
{
    const char *colon = strchr(text, ':');
    if (*text == '/')
        return !colon || !strchr(colon, '@');
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_.:[]%", *c))
            return false;
    if (!colon || !colon[1 + strspn(colon + 1, "0123456789")])
        return true;
    char after_address = text[strspn(text, "0123456789abcdefABCDEF.:[]")];
    return colon != strrchr(text, ':') && (!after_address || after_address == '%');
}

static bool holds_only_hosts(const struct field *field, const void *slot)
{
    if (field->type == FIELD_TEXT)
        return !*(char *const *)slot || is_host(*(char *const *)slot);
    const struct strings *hosts = slot;
    for (size_t i = 0; i < hosts->count; i++)
        if (!is_host(hosts->items[i]))
            return false;
    return true;
}

/* A pasted connection string has a password, which would then be saved, shown and logged. */
static void check_for_pastes(const struct source *source, const struct form *form,
                             const struct node *map, struct faults *faults)
{
    const struct field *host = form_row_named(form, "host");
    for (const struct field *field = source->adapter->fields; host && field->name; field++) {
        const void *slot = (const char *)source + field->offset;
        const char *text = field->type == FIELD_TEXT ? *(char *const *)slot : nullptr;
        if (field == host ? !holds_only_hosts(field, slot) : text && strstr(text, "://"))
            faults_add(faults, form_line(map, field->name),
                       "\"%s\" must be a name%s, not a URL or a connection string; the user, the "
                       "password and the database each have a key of their own",
                       field->name, field == host ? " or an address" : "");
    }
}

static bool note_concealed(struct source *source, const struct node *written, const char *value)
{
    return !value || !reference_within(written) ||
           pairs_set(&source->concealed, slice_of(value), slice_of(written->text));
}

/* Where items and their texts do not pair off, any may have come from the first reference. */
static bool note_items(struct source *source, const struct node *written,
                       const struct strings *list)
{
    const struct node *first = reference_within(written) ? written : nullptr;
    for (size_t i = 0; !first && i < written->count; i++)
        first = reference_within(&written->children[i]) ? &written->children[i] : nullptr;
    bool paired = list->count == written->count;
    for (size_t i = 0; first && i < list->count; i++)
        if (!note_concealed(source, paired ? &written->children[i] : first, list->items[i]))
            return false;
    return true;
}

/* Secrets are left out: no driver quotes one, and a gap in a known message would give it away. */
static bool note_variables(struct source *source, const struct field *field,
                           const struct node *written)
{
    const void *slot = (const char *)source + field->offset;
    if (field->type == FIELD_TEXT || field->type == FIELD_FILE)
        return note_concealed(source, written, *(char *const *)slot);
    return field->type != FIELD_LIST || !written || note_items(source, written, slot);
}

static bool fill(struct source *source, const struct node *map, struct faults *faults)
{
    struct form form = source_form(source->adapter);
    size_t known = faults->count;
    form_load(&form, source, map, faults);
    check_for_pastes(source, &form, map, faults);
    for (const struct field *field = source->adapter->fields; field->name; field++)
        if (!note_variables(source, field, form_member(map, field->name)))
            faults_no_memory(faults);
    bool ok = faults->count == known;
    if (!source->require_read_only)
        faults_add(faults, form_line(map, "require_read_only"),
                   "\"require_read_only\" cannot be false: Groundwire never writes to a source");
    return ok;
}

static struct listing *listing_of(const struct config *config, struct slice name)
{
    struct table_entry *entry = config ? table_find(&config->sources_by_name, name) : nullptr;
    return entry ? CONTAINER_OF(entry, struct listing, entry) : nullptr;
}

/* Prepares a new Source or, if nothing has changed, puts the old one with its connections there. */
static void settle(struct loading *loading, struct listing *listing, unsigned line)
{
    struct source *source = listing->source;
    struct form form = source_form(source->adapter);
    const struct listing *old = listing_of(loading->previous, slice_of(source->name));
    struct error error = {};
    if (!fingerprint_take(&form, source, &listing->fingerprint)) {
        faults_no_memory(loading->faults);
    } else if (old && old->source->adapter == source->adapter &&
               old->source->concealed.count == source->concealed.count &&
               memcmp(&old->fingerprint, &listing->fingerprint, sizeof(old->fingerprint)) == 0) {
        listing->source = source_retain(old->source);
        source_release(source);
    } else if (source->adapter->prepare && !source->adapter->prepare(source, &error)) {
        faults_add_error(loading->faults, line, &error);
    }
}

static void listing_free(struct table_entry *entry)
{
    struct listing *listing = CONTAINER_OF(entry, struct listing, entry);
    source_release(listing->source);
    free(listing->dependants.users.items);
    free(listing->dependants.rules.items);
    free(listing);
}

/* Takes the listing. A Source whose name is taken has been reported, and is dropped. */
static bool enlist(struct loading *loading, struct listing *listing)
{
    struct config *config = loading->config;
    struct slice name = slice_of(listing->source->name);
    bool taken = listing_of(config, name) != nullptr;
    if (taken || !table_add(&config->sources_by_name, &listing->entry, name)) {
        listing_free(&listing->entry);
        return taken || faults_no_memory(loading->faults);
    }
    config->sources[config->source_count++] = listing->source;
    return true;
}

/* False if the name stays unknown. */
static bool load_source(struct loading *loading, const struct node *map)
{
    check_name(loading, map);
    const struct adapter *adapter = adapter_of(map, loading->faults);
    if (!adapter)
        return false;
    struct listing *listing = calloc(1, sizeof(*listing));
    if (!listing || !(listing->source = source_new(adapter, map->key))) {
        free(listing);
        return faults_no_memory(loading->faults);
    }
    if (fill(listing->source, map, loading->faults))
        settle(loading, listing, map->line);
    return enlist(loading, listing);
}

bool sources_load(struct loading *loading, const struct node *map)
{
    struct config *config = loading->config;
    if (map->kind != NODE_MAP)
        return faults_add(loading->faults, map->line,
                          "\"sources\" must be a map of names and settings");
    struct source **sources = (struct source **)reallocarray(
        (void *)config->sources, config->source_count + map->count + 1, sizeof(struct source *));
    if (!sources)
        return faults_no_memory(loading->faults);
    config->sources = sources;
    bool named = true;
    for (size_t i = 0; i < map->count; i++)
        named &= load_source(loading, &map->children[i]);
    return named;
}

/* Each is taken in its turn, so one that names a Source twice is the last on its list. */
static bool add_dependant(struct strings *names, char *name)
{
    if (names->count && names->items[names->count - 1] == name)
        return true;
    char **items = grow_by_one(names->items, names->count, sizeof *items);
    if (!items)
        return false;
    items[names->count++] = name;
    names->items = items;
    return true;
}

static struct dependants *dependants_of(const struct config *config, const char *source)
{
    return &listing_of(config, slice_of(source))->dependants;
}

bool sources_find_dependants(struct config *config)
{
    for (const struct user *user = config->users; user < config->users + config->user_count; user++)
        for (size_t i = 0; i < user->sources.count; i++)
            if (!add_dependant(&dependants_of(config, user->sources.items[i])->users, user->name))
                return false;
    for (const struct rule *rule = rules_first(config->rules); rule; rule = rule->next)
        for (size_t i = 0; i < rule->check_count; i++)
            if (!add_dependant(&dependants_of(config, rule->checks[i].source)->rules, rule->name))
                return false;
    return true;
}

const struct dependants *config_dependants(const struct config *config, const char *source)
{
    return dependants_of(config, source);
}

void sources_clear(struct config *config)
{
    table_clear(&config->sources_by_name, listing_free);
    free((void *)config->sources);
}

struct source *config_source(const struct config *config, struct slice name)
{
    const struct listing *listing = listing_of(config, name);
    return listing ? listing->source : nullptr;
}

void config_refuse_source(const struct config *config, const char *name, unsigned line,
                          struct faults *faults)
{
    struct buffer names = {};
    if (!config->file_count && !config->console_file) {
        faults_add(faults, line, "unknown source \"%s\": [proxy] names no \"grounding\" file",
                   name);
        return;
    }
    for (size_t i = 0; i < config->source_count && faults->count < ADVISED_FAULTS; i++)
        names_add(&names, config->sources[i]->name);
    names_refuse(&names, faults, line, "source", name);
}

static void refuse_for_rule(void *config, const char *name, unsigned line, struct faults *faults)
{
    config_refuse_source(config, name, line, faults);
}

static bool find_for_rule(void *config, struct slice name, struct rule_source *found)
{
    const struct source *source = config_source(config, name);
    if (source)
        *found = (struct rule_source){source->adapter->dialect,
                                      source->adapter->capabilities & ADAPTER_RECORDS,
                                      source->adapter->vet, source};
    return source != nullptr;
}

struct rule_sources config_rule_sources(const struct config *config)
{
    return (struct rule_sources){find_for_rule, (void *)config, refuse_for_rule};
}

struct source *source_retain(struct source *source)
{
    atomic_fetch_add(&source->references, 1);
    return source;
}

void source_release(struct source *source)
{
    if (!source || atomic_fetch_sub(&source->references, 1) > 1)
        return;
    if (source->share)
        source_share_free(source->share);
    if (source->adapter->dispose)
        source->adapter->dispose(source);
    struct form form = source_form(source->adapter);
    form_clear(&form, source);
    pairs_clear(&source->concealed);
    free(source->name);
    free(source);
}
