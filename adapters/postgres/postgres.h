/* The PostgreSQL adapter, and its settings. */
#pragma once

#include "adapters/adapter.h"

struct postgres_source {
    struct source source;
    struct strings hosts;
    int port;
    char *user;
    char *password;
    int sslmode;
    char *sslrootcert;
    char *sslcert;
    char *sslkey;
    int target_session_attrs;
    int connect_timeout_ms;
    struct strings allow_functions;
    struct strings deny_functions;
    bool allow_privileged_role;

    /* How late this server's answers have lately been with no slow statement to blame. */
    atomic_int jitter_us;
};

extern const struct adapter postgres_adapter;

extern const char *const postgres_sslmodes[];
extern const char *const postgres_targets[];

static inline const struct postgres_source *postgres_source_of(const struct source *source)
{
    return (const struct postgres_source *)source;
}
