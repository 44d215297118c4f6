/* A Source's settings as libpq's connection string, with nothing taken from the environment. */
#include "adapters/postgres/link.h"

#include <openssl/x509.h>
#include <stdlib.h>

/* Keeps libpq from reading the files in the home directory of whoever runs the proxy. */
#define NO_FILE "/nonexistent"

struct conninfo {
    struct pairs options;
    bool failed;
};

static void set_option(struct conninfo *info, const char *keyword, const char *value)
{
    if (value && !pairs_set(&info->options, slice_of(keyword), slice_of(value)))
        info->failed = true;
}

static void set_built_option(struct conninfo *info, const char *keyword, struct buffer *value)
{
    char *text = buffer_take_string(value);

    info->failed |= !text;
    set_option(info, keyword, text);
    free(text);
}

/* libpq fills what is unset from PG* variables, which are meant for other programs. */
static void mask_environment(struct conninfo *info)
{
    PQconninfoOption *options = PQconninfoParse("", nullptr);

    info->failed |= !options;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->envvar && getenv(option->envvar) && strcmp(option->keyword, "service") != 0)
            set_option(info, option->keyword, option->compiled ? option->compiled : "");
    PQconninfoFree(options);
}

/* Splits "host:port" and "[address]:port". A bare IPv6 address or a directory has no port. */
static void add_host(struct buffer *hosts, struct buffer *ports, const char *entry, int fallback)
{
    struct slice host = slice_of(entry);
    const char *colon = strrchr(entry, ':');
    bool has_port = colon && colon != entry && entry[0] != '/' &&
                    (colon == strchr(entry, ':') || colon[-1] == ']');

    if (has_port) {
        host.size = (size_t)(colon - entry);
        buffer_put(ports, slice_of(colon + 1));
    } else {
        buffer_printf(ports, "%d", fallback);
    }
    if (host.size > 2 && host.data[0] == '[')
        host = (struct slice){host.data + 1, host.size - 2};
    buffer_put(hosts, host);
}

static void set_hosts(struct conninfo *info, const struct postgres_source *source)
{
    struct buffer hosts = {};
    struct buffer ports = {};

    for (size_t i = 0; i < source->hosts.count; i++) {
        buffer_put(&hosts, slice_of(i ? "," : ""));
        buffer_put(&ports, slice_of(i ? "," : ""));
        add_host(&hosts, &ports, source->hosts.items[i], source->port);
    }
    set_built_option(info, "host", &hosts);
    set_built_option(info, "port", &ports);
}

static void set_tls(struct conninfo *info, const struct postgres_source *source)
{
    const char *mode = postgres_sslmodes[source->sslmode];
    bool verifies = slice_starts(slice_of(mode), "verify");
    const char *authorities = verifies ? X509_get_default_cert_file() : NO_FILE;

    set_option(info, "sslmode", mode);
    set_option(info, "sslrootcert", source->sslrootcert ? source->sslrootcert : authorities);
    set_option(info, "sslcert", source->sslcert ? source->sslcert : NO_FILE);
    set_option(info, "sslkey", source->sslkey);
    set_option(info, "sslcrl", NO_FILE);
    set_option(info, "gssencmode", "disable");
}

/* Every session of ours is read-only, so libpq must tell servers apart by their role instead. */
static const char *target_of(const struct postgres_source *source)
{
    const char *target = postgres_targets[source->target_session_attrs];

    if (strcmp(target, "read-write") == 0)
        return "primary";
    return strcmp(target, "read-only") == 0 ? "standby" : target;
}

static void describe_source(struct conninfo *info, const struct postgres_source *source)
{
    struct buffer value = {};

    mask_environment(info);
    set_hosts(info, source);
    set_tls(info, source);
    set_option(info, "dbname", source->source.database);
    set_option(info, "user", source->user);
    set_option(info, "password", source->password);
    set_option(info, "passfile", NO_FILE);
    set_option(info, "target_session_attrs", target_of(source));
    set_option(info, "application_name", "groundwire");
    set_option(info, "client_encoding", "UTF8");
    set_option(info, "keepalives_idle", "30");
    set_option(info, "keepalives_interval", "5");
    set_option(info, "tcp_user_timeout", "20000");
    buffer_printf(&value, "%d", (source->connect_timeout_ms + 999) / 1000);
    set_built_option(info, "connect_timeout", &value);
    /* Given at startup, these are also what RESET returns to. The timeout is a backstop. */
    buffer_printf(&value,
                  "-c default_transaction_read_only=on -c standard_conforming_strings=on "
                  "-c extra_float_digits=1 -c statement_timeout=%d",
                  source->source.timeout_ms);
    set_built_option(info, "options", &value);
}

/* A string, because only there does an empty value hide the environment. */
static char *print_conninfo(const struct conninfo *info)
{
    struct buffer text = {.failed = info->failed};

    for (size_t i = 0; i < info->options.count; i++) {
        buffer_printf(&text, "%s='", info->options.items[i].name);
        for (const char *c = info->options.items[i].value; *c; c++)
            buffer_printf(&text, "%s%c", *c == '\'' || *c == '\\' ? "\\" : "", *c);
        buffer_put(&text, SLICE("' "));
    }
    return buffer_take_string(&text);
}

char *postgres_conninfo(const struct postgres_source *source, PGconn *beside)
{
    struct conninfo info = {};

    describe_source(&info, source);
    if (beside) {
        set_option(&info, "host", PQhost(beside));
        set_option(&info, "hostaddr", PQhostaddr(beside));
        set_option(&info, "port", PQport(beside));
        set_option(&info, "target_session_attrs", "any");
        set_option(&info, "options", "-c default_transaction_read_only=on -c statement_timeout=5s");
    }
    char *text = print_conninfo(&info);
    pairs_clear(&info.options);
    return text;
}
