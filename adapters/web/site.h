/* The settings that HTTP and MCP Sources share. */
#pragma once

#include "adapters/adapter.h"

struct site {
    struct source source;
    char *url;
    struct pairs headers;
    char *ca_file;
};

struct site_rules {
    const char *url_field;       /* its name, for errors */
    bool takes_query;            /* in the URL */
    const char *const *reserved; /* headers that the adapter sets itself; NULL-terminated */
};

[[nodiscard]] bool site_check(const struct site *site, const struct site_rules *rules,
                              struct error *error);
