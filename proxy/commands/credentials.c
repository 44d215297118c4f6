/* The commands that make what logins need: verifiers and certificates. */
#include "certs/authority.h"
#include "policy/document/text.h"
#include "protocol/login/scram.h"
#include "proxy/commands/command.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PASSWORD_BYTES = 1024,
    /* With a byte order mark, a line ending, one byte too many and a NUL. */
    PASSWORD_ROOM = PASSWORD_BYTES + 7,
};

static bool read_password(char *room, struct slice *password, struct error *error)
{
    if (isatty(STDIN_FILENO)) {
        if (EVP_read_pw_string(room, PASSWORD_ROOM - 1, "Password: ", 1) != 0)
            return error_set(error, SQLSTATE_BAD_PASSWORD, "the password was not confirmed");
        *password = slice_of(room);
        return true;
    }
    struct slice line = text_skip_mark((struct slice){room, fread(room, 1, PASSWORD_ROOM, stdin)});
    while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    if (line.size > PASSWORD_BYTES || memchr(line.data, '\n', line.size) ||
        memchr(line.data, '\0', line.size))
        return error_set(error, SQLSTATE_CONFIGURATION,
                         "a password must be one line of text, of at most %d bytes",
                         PASSWORD_BYTES);
    *password = line;
    return true;
}

enum status command_passwd(const struct invocation *)
{
    char room[PASSWORD_ROOM] = "";
    struct slice password = {};
    struct error error = {};
    struct scram_secret *secret = nullptr;
    if (read_password(room, &password, &error))
        secret = scram_secret_new(password, &error);
    explicit_bzero(room, sizeof(room));
    if (!secret)
        return report_error(&error);
    struct buffer verifier = {};
    scram_secret_print(secret, &verifier);
    scram_secret_free(secret);
    bool ok = !verifier.failed || error_no_memory(&error);
    if (ok)
        printf("%.*s\n", SLICE_ARGS(buffer_slice(&verifier)));
    buffer_clear(&verifier);
    return ok ? STATUS_SUCCESS : report_error(&error);
}

static bool add_name(struct strings *names, const char *name)
{
    return strings_contain(names, slice_of(name)) || strings_add(names, slice_of(name));
}

static bool gather_names(const struct invocation *invocation, struct strings *names)
{
    if (!invocation->operand_count && !invocation->options[OPTION_RENEW])
        return add_name(names, "localhost") && add_name(names, "127.0.0.1") &&
               add_name(names, "::1");
    for (int i = 0; i < invocation->operand_count; i++)
        if (!add_name(names, invocation->operands[i]))
            return false;
    return true;
}

static bool make_directory(const char *directory, struct error *error)
{
    return mkdir(directory, 0755) == 0 || errno == EEXIST ||
           error_set(error, SQLSTATE_INTERNAL, "could not create directory \"%s\": %s", directory,
                     strerror(errno));
}

static void print_names(const char *deed, const struct strings *names)
{
    printf("%s for", deed);
    for (size_t i = 0; i < names->count; i++)
        printf("%s %s", i ? "," : "", names->items[i]);
    puts(".\n");
}

static bool create(const char *directory, const struct strings *names, struct error *error)
{
    if (!make_directory(directory, error) || !authority_create(directory, names, error))
        return false;
    print_names("Made a CA, and a server certificate", names);
    printf("Under [proxy]:\n  tls_cert = %s/" AUTHORITY_SERVER_CERT
           "\n  tls_key = %s/" AUTHORITY_SERVER_KEY "\n\n"
           "For clients:\n  sslmode=verify-full sslrootcert=%s/" AUTHORITY_CA_CERT "\n\n"
           "The proxy does not need %s/" AUTHORITY_CA_KEY ". Keep it somewhere safe.\n",
           directory, directory, directory, directory);
    return true;
}

static bool renew(const char *directory, struct strings *names, struct error *error)
{
    if (!authority_renew(directory, names, error))
        return false;
    print_names("Renewed the server certificate", names);
    puts("Reload the proxy to use it. Clients need no change.");
    return true;
}

enum status command_cert(const struct invocation *invocation)
{
    const char *given = invocation->options[OPTION_DIRECTORY];
    const char *directory = given ? given : ".";
    struct strings names = {};
    struct error error = {};
    bool ok = (gather_names(invocation, &names) || error_no_memory(&error)) &&
              (invocation->options[OPTION_RENEW] ? renew(directory, &names, &error)
                                                 : create(directory, &names, &error));
    strings_clear(&names);
    return ok ? STATUS_SUCCESS : report_error(&error);
}
