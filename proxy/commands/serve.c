#include "proxy/commands/single.h"
#include "runtime/log.h"

#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>

/* Takes the configuration. For a `single` one, it prints how to connect. */
static enum status serve(struct config *config, const struct single *single)
{
    if (!config->user_count)
        log_line(LOG_LEVEL_WARNING, "there is no [user NAME] section, so nobody can log in");
    struct error error = {};
    struct server *server = server_new(config, &error);
    config_release(config);
    if (!server)
        return report_error(&error);
    if (single) {
        struct buffer url = {};
        single_put_url(single, server, &url);
        printf("%.*s\n", SLICE_ARGS(buffer_slice(&url)));
        (void)fflush(stdout);
        buffer_clear(&url);
    }
    server_run(server);
    server_free(server);
    return STATUS_SUCCESS;
}

static void name_source(struct single *single, struct slice name)
{
    if (!source_name_is_valid(name))
        name = SLICE("source");
    (void)snprintf(single->source, sizeof(single->source), "%.*s", SLICE_ARGS(name));
    buffer_printf(&single->grounding, "sources: {\"%s\": {", single->source);
}

static void describe_file(struct single *single, const char *path)
{
    const char *name = basename(path);
    name_source(single, (struct slice){name, strcspn(name, ".")});
    single_put_setting(&single->grounding, "adapter", SLICE("sqlite"));
    single_put_setting(&single->grounding, "path", slice_of(path));
}

static const char *url_part(const PQconninfoOption *parts, const char *keyword)
{
    while (parts->keyword && strcmp(parts->keyword, keyword) != 0)
        parts++;
    return parts->val;
}

/* A URL has a port for each of its hosts, and a Source has one for them all. */
static struct slice shared_port(const char *ports)
{
    struct slice first = {ports, strcspn(ports, ",")};
    for (const char *comma = strchr(ports, ','); comma; comma = strchr(comma + 1, ','))
        if (!slice_equal(first, (struct slice){comma + 1, strcspn(comma + 1, ",")}))
            return slice_of(ports);
    return first;
}

/* The postgres adapter's fields have libpq's names. libpq's errors would quote the password. */
static bool describe_url(struct single *single, const char *url)
{
    PQconninfoOption *parts = PQconninfoParse(url, nullptr);
    if (!parts)
        return false;
    struct buffer *out = &single->grounding;
    name_source(single, slice_of(url_part(parts, "dbname")));
    single_put_setting(out, "adapter", SLICE("postgres"));
    for (const PQconninfoOption *part = parts; part->keyword; part++) {
        bool port = part->val && strcmp(part->keyword, "port") == 0;
        struct slice value = port ? shared_port(part->val) : slice_of(part->val);
        if (value.size && !strstr(part->keyword, "application_name"))
            single_put_setting(out, part->keyword, value);
    }
    if (!url_part(parts, "password") && getenv("PGPASSWORD"))
        single_put_setting(out, "password", SLICE("${env:PGPASSWORD}"));
    PQconninfoFree(parts);
    return true;
}

/* libpq gives a failed login no SQLSTATE, only words. */
static bool may_clear(const struct error *error)
{
    static const char *const passing[] = {
        "Connection refused", "timeout expired",   "timed out",           "unreachable",
        "No route to host",   "Temporary failure", "the database system", "too many",
    };
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        if (strstr(error->message, passing[i]))
            return true;
    return strstr(error->message, "on socket") && strstr(error->message, "No such file");
}

/* False if the Source will never do. One that is only unreachable may yet come up. */
static bool try_source(struct source *source)
{
    struct error error = {};
    struct link *link = source->adapter->connect(source, &error);
    if (link) {
        source->adapter->close(link);
        return true;
    }
    report_error(&error);
    if (strstr(error.hint, "allow_privileged_role") ||
        strstr(error.detail, "allow_privileged_role"))
        (void)fputs("On the command line, that setting is --allow-privileged-role.\n", stderr);
    return may_clear(&error);
}

/* NULL, or else what is wrong, in words that quote none of the target. */
static const char *describe(struct single *single, const char *target)
{
    struct slice text = slice_of(target);
    if (!report_may_be_secret(target)) {
        describe_file(single, target);
        return nullptr;
    }
    if (slice_starts_folded(text, "sqlite:") || slice_starts_folded(text, "file:"))
        return "name a SQLite file by its path alone, as in: groundwire serve billing.db";
    if (slice_starts_folded(text, "mysql") || slice_starts_folded(text, "mariadb") ||
        slice_starts_folded(text, "http:") || slice_starts_folded(text, "https:"))
        return "a MySQL, HTTP or MCP source needs a configuration: groundwire serve -c FILE";
    if (describe_url(single, target))
        return nullptr;
    return "invalid URL, and no such file: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
           "with any special character percent-encoded, or \"host=HOST dbname=DATABASE user=USER\"";
}

static enum status serve_single(const struct invocation *invocation, const char *target)
{
    struct single single = {};
    const char *fault = describe(&single, target);
    if (fault)
        return report_misuse(invocation->command, "%s", fault);
    if (invocation->options[OPTION_PRIVILEGED])
        single_put_setting(&single.grounding, "allow_privileged_role", SLICE("true"));
    buffer_put(&single.grounding, SLICE("}}"));
    struct config *config = single_configure(&single, invocation->options[OPTION_LISTEN]);
    buffer_clear(&single.grounding);
    if (!config)
        return STATUS_MISUSE;
    if (try_source(config->sources[0]))
        return serve(config, &single);
    config_release(config);
    return STATUS_FAILURE;
}

enum status command_serve(const struct invocation *invocation)
{
    const char *const *options = invocation->options;
    const char *target = invocation->operand_count ? invocation->operands[0] : nullptr;
    if (!target == !options[OPTION_CONFIG])
        return report_misuse(invocation->command,
                             "serve takes one of -c FILE, a postgresql:// URL and a SQLite file");
    struct slice suffix =
        slice_of(target && !report_may_be_secret(target) ? strrchr(target, '.') : nullptr);
    if (slice_is_folded(suffix, ".ini"))
        return report_misuse(invocation->command, "name a configuration with -c, as in -c %s",
                             target);
    if (slice_is_folded(suffix, ".yaml") || slice_is_folded(suffix, ".yml"))
        return report_misuse(invocation->command,
                             "name an INI file with -c, and \"%s\" as grounding under its [proxy]",
                             target);
    if (target)
        return serve_single(invocation, target);
    if (options[OPTION_LISTEN] || options[OPTION_PRIVILEGED])
        return report_misuse(invocation->command, "with -c, every setting belongs in the files");
    struct config *config = report_load(invocation);
    return config ? serve(config, nullptr) : STATUS_MISUSE;
}
