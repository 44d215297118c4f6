#include "proxy/commands/single.h"

#include "policy/document/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/random.h>

static bool generate_password(char password[SINGLE_PASSWORD_BYTES])
{
    static const char alphabet[] = "abcdefghijkmnpqrstuvwxyz23456789";
    unsigned char bytes[SINGLE_PASSWORD_BYTES - 1];
    if (getentropy(bytes, sizeof(bytes)) != 0)
        return false;
    for (size_t i = 0; i < sizeof(bytes); i++)
        password[i] = alphabet[bytes[i] % (sizeof(alphabet) - 1)];
    password[sizeof(bytes)] = '\0';
    return true;
}

/* The texts are ours, so their line numbers would only mislead. */
static void drop_line_numbers(struct faults *faults)
{
    struct buffer bare = {};
    for (struct slice rest = buffer_slice(&faults->text); rest.size;) {
        struct slice line = text_take_line(&rest);
        if (slice_starts(line, "line "))
            line = slice_after(line, strcspn(line.data, ":") + strlen(": "));
        buffer_printf(&bare, "%.*s\n", SLICE_ARGS(line));
    }
    buffer_clear(&faults->text);
    faults->text = bare;
}

struct config *single_configure(struct single *single, const char *listen)
{
    struct faults faults = {};
    if (!generate_password(single->password) || !generate_password(single->admin_password))
        faults_add(&faults, 0, "could not generate a password");
    if (listen && strpbrk(listen, "\r\n\""))
        faults_add(&faults, 0, "an address cannot hold a quote or a line break");
    struct buffer ini = {};
    buffer_printf(&ini, "[user " SINGLE_USER "]\npassword = %s\nsources = %s\n", single->password,
                  single->source);
    if (buffer_size(&single->console))
        buffer_printf(&ini, "[user " SINGLE_ADMIN "]\npassword = %s\nadmin = true\n",
                      single->admin_password);
    buffer_printf(&ini, "[proxy]\n%.*s", SLICE_ARGS(buffer_slice(&single->console)));
    if (listen)
        buffer_printf(&ini, "listen = \"%s\"\n", listen);
    if (ini.failed || single->console.failed || single->grounding.failed)
        faults_no_memory(&faults);
    struct config *config = nullptr;
    if (!faults.count)
        config = config_from_text(buffer_slice(&ini), buffer_slice(&single->grounding), &faults);
    buffer_clear(&ini);
    drop_line_numbers(&faults);
    report_faults(&faults);
    return config;
}

/* The directory of a Unix socket is escaped, and an IPv6 address is bracketed. */
static void put_host(struct buffer *out, const char *host)
{
    if (*host != '/') {
        buffer_printf(out, strchr(host, ':') ? "[%s]" : "%s", host);
        return;
    }
    for (const unsigned char *c = (const unsigned char *)host; *c; c++)
        buffer_printf(out, isalnum(*c) ? "%c" : "%%%02X", *c);
}

void single_put_url(const struct single *single, const struct server *server, struct buffer *out)
{
    const struct server_address *address = server_address(server, 0);
    buffer_printf(out, "postgresql://" SINGLE_USER ":%s@", single->password);
    put_host(out, address->host);
    buffer_printf(out, ":%u/%s", address->port, single->source);
}

void single_put_setting(struct buffer *out, const char *key, struct slice value)
{
    buffer_printf(out, "\"%s\": ", key);
    node_put_string(out, value);
    buffer_put(out, SLICE(", "));
}
