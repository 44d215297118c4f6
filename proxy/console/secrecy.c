#include "proxy/console/secrecy.h"

#include "proxy/config/config.h"
#include "proxy/config/reference.h"
#include "proxy/console/emit.h"

static bool is_reference(const char *text)
{
    return text && strrchr(text, '$') == text && reference_ends(slice_of(text));
}

static bool has_reference(const struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        if (has_reference(&node->children[i]) ||
            (node->kind == NODE_MAP && strcasestr(node->children[i].key, "${env:")))
            return true;
    return reference_within(node);
}

/* Any other text beside a reference could be half of a secret. */
static bool is_scheme_and_reference(const char *text)
{
    static const char *const schemes[] = {"", "Bearer ", "Basic ", "Token "};

    for (size_t i = 0; text && i < COUNT_OF(schemes); i++)
        if (slice_starts_folded(slice_of(text), schemes[i]) &&
            is_reference(text + strlen(schemes[i])))
            return true;
    return false;
}

static bool is_secret(const struct field *field)
{
    return field && (field->type == FIELD_SECRET || field->type == FIELD_SECRET_MAP);
}

static const struct field *field_of(const struct adapter *adapter, const struct node *setting)
{
    struct form form = source_form(adapter);
    return form_row_named(&form, setting->key);
}

const struct adapter *secrecy_adapter_of(const struct node *source)
{
    const struct node *member = form_member(source, "adapter");
    return member ? source_adapter_named(slice_of(member->text)) : nullptr;
}

static bool is_literal(const struct field *field, const struct node *setting)
{
    if (field->type == FIELD_SECRET)
        return !is_reference(setting->text);
    for (size_t i = 0; i < setting->count; i++)
        if (!has_reference(&setting->children[i]))
            return true;
    return false;
}

const struct field *secrecy_find_literal(const struct adapter *adapter, const struct node *source)
{
    for (const struct field *field = adapter->fields; field->name; field++) {
        const struct node *setting = form_member(source, field->name);
        if (setting && is_secret(field) && is_literal(field, setting))
            return field;
    }
    return nullptr;
}

static void put_secret_map(struct buffer *out, const struct node *map, bool own)
{
    buffer_put_u8(out, '{');
    for (const struct node *pair = map->children; pair < map->children + map->count; pair++) {
        bool shown = own ? has_reference(pair) : is_scheme_and_reference(pair->text);
        emit_text(out, pair->key, shown ? pair->text : nullptr);
    }
    buffer_put_u8(out, '}');
}

/* Some services put a key in the path or the query. */
static void put_without_tail(struct buffer *out, const char *text)
{
    const char *scheme_end = strstr(text, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : text;
    const char *tail = authority + strcspn(authority, "/?");

    buffer_put_u8(out, '"');
    node_put_escaped(out, (struct slice){text, (size_t)(tail - text)});
    buffer_put(out, *tail ? SLICE("/…\"") : SLICE("\""));
}

static void put_setting(struct buffer *out, const struct field *field, const struct node *setting,
                        bool own)
{
    emit_key(out, field->name);
    if (field->type == FIELD_SECRET_MAP)
        put_secret_map(out, setting, own);
    else if (field->type == FIELD_SECRET)
        emit_text(out, nullptr, is_reference(setting->text) ? setting->text : nullptr);
    else if (field->type == FIELD_JSON && !own)
        emit_text(out, nullptr, nullptr);
    else if (field->type == FIELD_TEXT && !own && setting->text)
        put_without_tail(out, setting->text);
    else
        node_put_json(out, setting);
}

void secrecy_put_settings(struct buffer *out, const struct adapter *adapter,
                          const struct node *source, bool own)
{
    buffer_put_u8(out, '{');
    for (size_t i = 0; i < source->count; i++) {
        const struct node *setting = &source->children[i];
        const struct field *field = field_of(adapter, setting);
        if (field && setting->kind != NODE_NULL)
            put_setting(out, field, setting, own);
    }
    buffer_put_u8(out, '}');
}

/* No fault quotes a setting that is declared secret. */
bool secrecy_is_at_risk(const struct node *source, const struct node *part)
{
    const struct adapter *adapter = secrecy_adapter_of(source);

    for (size_t i = 0; source->kind == NODE_MAP && i < source->count; i++) {
        const struct node *setting = &source->children[i];
        if ((part == source || part == setting) && has_reference(setting) &&
            !(adapter && is_secret(field_of(adapter, setting))))
            return true;
    }
    return false;
}
