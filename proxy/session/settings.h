/*
 * The values that one client has set. A set never changes once it is made, so a transaction or a
 * savepoint remembers one by keeping a reference. NULL is the empty set.
 */
#pragma once

#include "proxy/session/setting.h"

struct settings {
    uint32_t references;
    uint32_t size;
    uint32_t source_size;     /* the part for every statement */
    uint32_t visible_size;    /* the part for a statement that looks at settings */
    int timeout_ms;           /* 0 if unset */
    enum isolation isolation; /* the defaults for a transaction */
    bool deferrable;
    bool legacy_encoding;
    char text[]; /* names and values, each NUL-terminated, in order of scope */
};

static inline int settings_timeout_ms(const struct settings *settings)
{
    return settings ? settings->timeout_ms : 0;
}

static inline bool settings_have_legacy_encoding(const struct settings *settings)
{
    return settings && settings->legacy_encoding;
}

/* The value, borrowed from the set, or NULL. */
const char *settings_get(const struct settings *settings, const char *name);

/* Replaces `*settings` by a set with that value, or without the name if the value is NULL. */
[[nodiscard]] bool settings_put(struct settings **settings, const char *name, const char *value,
                                struct error *error);

/* Makes `*place` refer to `settings`, and releases what it referred to. */
void settings_assign(struct settings **place, struct settings *settings);
