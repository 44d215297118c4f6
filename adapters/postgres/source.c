#include "adapters/postgres/link.h"

const char *const postgres_sslmodes[] = {
    "disable", "allow", "prefer", "require", "verify-ca", "verify-full", nullptr,
};

const char *const postgres_targets[] = {
    "any", "primary", "standby", "prefer-standby", "read-write", "read-only", nullptr,
};

#define AT(member) offsetof(struct postgres_source, member)

static const struct field fields[] = {
    {"host", FIELD_LIST, AT(hosts), nullptr,
     "Host names, addresses or socket directories, tried in order; each may end in :PORT.",
     .required = true},
    {"port", FIELD_INTEGER, AT(port), "5432", "The port of hosts that name none.", .least = 1,
     .most = 65535},
    {"dbname", FIELD_TEXT, AT(source.database), nullptr, "The database.", .required = true},
    {"user", FIELD_TEXT, AT(user), nullptr, "The login, which should be able only to SELECT."},
    {"password", FIELD_SECRET, AT(password), nullptr, "The login's password."},
    {"sslmode", FIELD_CHOICE, AT(sslmode), "require", "TLS, with libpq's meanings.",
     .choices = postgres_sslmodes},
    {"sslrootcert", FIELD_FILE, AT(sslrootcert), nullptr,
     "The authorities to trust; the system's if it is unset and sslmode verifies."},
    {"sslcert", FIELD_FILE, AT(sslcert), nullptr, "A client certificate."},
    {"sslkey", FIELD_FILE, AT(sslkey), nullptr, "The client certificate's key."},
    {"target_session_attrs", FIELD_CHOICE, AT(target_session_attrs), "any",
     "The kind of server to choose among the hosts.", .choices = postgres_targets},
    {"connect_timeout", FIELD_SECONDS, AT(connect_timeout_ms), "5",
     "Seconds to wait for each host.", .least = 1000, .most = 300000},
    {"statement_timeout_ms", FIELD_INTEGER, AT(source.timeout_ms), "5000",
     "The longest that a statement may take, waiting for a connection included.", .least = 1,
     .most = 300000},
    {"allow_functions", FIELD_LIST, AT(allow_functions), nullptr,
     "Functions to allow although the catalog says that they may have effects."},
    {"deny_functions", FIELD_LIST, AT(deny_functions), nullptr, "Further functions to refuse."},
    {"allow_privileged_role", FIELD_BOOLEAN, AT(allow_privileged_role), "false",
     "Accept a login that is a superuser, or can run programs or write server files."},
    {"forward_context", FIELD_BOOLEAN, AT(source.forward_context), "false",
     "Make each context field readable as current_setting('ground.ctx.NAME')."},
    {nullptr},
};

/* Calls are judged by name alone, so an entry with anything more would never apply. */
static bool check_names(const struct strings *names, const char *field, struct error *error)
{
    for (size_t i = 0; i < names->count; i++)
        if (strpbrk(names->items[i], ".(\"'*; \t\n"))
            return error_set(error, SQLSTATE_CONFIGURATION,
                             "item %zu of %s must be one bare name, with no schema, quotes, "
                             "arguments or wildcard; separate names with commas",
                             i + 1, field);
    return true;
}

static bool prepare(struct source *base, struct error *error)
{
    const struct postgres_source *source = postgres_source_of(base);

    if (source->hosts.count == 0)
        return error_set(error, SQLSTATE_CONFIGURATION, "host must name at least one server");
    if (!source->sslcert != !source->sslkey)
        return error_set(error, SQLSTATE_CONFIGURATION, "sslcert and sslkey go together");
    return check_names(&source->allow_functions, "allow_functions", error) &&
           check_names(&source->deny_functions, "deny_functions", error);
}

const struct adapter postgres_adapter = {
    .name = "postgres",
    .dialect = DIALECT_POSTGRES,
    .capabilities = ADAPTER_SESSIONS | ADAPTER_PIPELINES,
    .source_size = sizeof(struct postgres_source),
    .fields = fields,
    .prepare = prepare,
    .connect = postgres_connect,
    .close = postgres_close,
    .inspect = postgres_inspect,
    .attach = postgres_attach,
    .detach = postgres_detach,
    .submit = postgres_submit,
    .flush = postgres_flush,
    .abandon = postgres_abandon,
    .resume = postgres_resume,
    .release = postgres_release,
};
