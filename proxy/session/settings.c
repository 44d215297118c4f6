#include "proxy/session/settings.h"

#include "protocol/buffer.h"
#include "protocol/cursor.h"
#include "protocol/limits.h"

#include <stdlib.h>

static struct cursor cursor_over(const struct settings *settings)
{
    return cursor_on(settings ? (struct slice){settings->text, settings->size} : SLICE(""));
}

const char *settings_get(const struct settings *settings, const char *name)
{
    for (struct cursor cursor = cursor_over(settings); cursor.rest.size;) {
        struct slice found = cursor_string(&cursor);
        struct slice value = cursor_string(&cursor);
        if (slice_is_folded(found, name))
            return value.data;
    }
    return nullptr;
}

void settings_assign(struct settings **place, struct settings *settings)
{
    if (settings)
        settings->references++;
    if (*place && --(*place)->references == 0)
        free(*place);
    *place = settings;
}

/* Appends one scope's part of the new set. Returns how many settings that is. */
static size_t put_scope(struct buffer *out, enum setting_scope scope, const struct settings *old,
                        const char *name, const char *value)
{
    size_t count = 0;

    for (struct cursor cursor = cursor_over(old); cursor.rest.size;) {
        struct slice old_name = cursor_string(&cursor);
        struct slice old_value = cursor_string(&cursor);
        if (setting_find(old_name.data)->scope == scope && !slice_is_folded(old_name, name)) {
            buffer_put_string(out, old_name);
            buffer_put_string(out, old_value);
            count++;
        }
    }
    if (value && setting_find(name)->scope == scope) {
        buffer_put_string(out, slice_of(name));
        buffer_put_string(out, slice_of(value));
        count++;
    }
    return count;
}

static struct settings *new_settings(const struct settings *header, const struct buffer *text)
{
    struct settings *settings = text->failed ? nullptr : malloc(sizeof *settings + header->size);

    if (!settings)
        return nullptr;
    *settings = *header;
    memcpy(settings->text, buffer_slice(text).data, header->size);

    const char *timeout = settings_get(settings, "statement_timeout");
    const char *isolation = settings_get(settings, "default_transaction_isolation");
    const char *deferrable = settings_get(settings, "default_transaction_deferrable");
    settings->isolation = isolation ? setting_isolation(isolation) : ISOLATION_UNSTATED;
    settings->deferrable = deferrable && strcmp(deferrable, "on") == 0;
    settings->timeout_ms = timeout ? setting_milliseconds(timeout) : 0;
    settings->legacy_encoding = settings_get(settings, "client_encoding") != nullptr;
    return settings;
}

bool settings_put(struct settings **settings, const char *name, const char *value,
                  struct error *error)
{
    struct settings header = {};
    struct buffer text = {};

    /* The usual encoding is the upstream connection's own, and need not be sent. */
    if (value && strcasecmp(name, "client_encoding") == 0 && strcmp(value, "UTF8") == 0)
        value = nullptr;
    if (!value && !settings_get(*settings, name))
        return true;

    size_t count = put_scope(&text, SCOPE_SOURCE, *settings, name, value);
    count += put_scope(&text, SCOPE_ENCODING, *settings, name, value);
    header.source_size = (uint32_t)buffer_size(&text);
    count += put_scope(&text, SCOPE_PROXY, *settings, name, value);
    header.visible_size = (uint32_t)buffer_size(&text);
    count += put_scope(&text, SCOPE_NOBODY, *settings, name, value);
    header.size = (uint32_t)buffer_size(&text);

    bool fits = count <= LIMIT_SETTINGS && header.size <= LIMIT_SETTINGS_BYTES;
    struct settings *fresh = fits ? new_settings(&header, &text) : nullptr;
    buffer_clear(&text);
    if (!fits)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "a client may have at most %d settings, of %d bytes in all",
                         LIMIT_SETTINGS, LIMIT_SETTINGS_BYTES);
    if (!fresh)
        return error_no_memory(error);
    settings_assign(settings, fresh);
    return true;
}
