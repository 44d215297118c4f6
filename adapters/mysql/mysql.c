#include "adapters/mysql/adapter.h"

#include "adapters/mysql/connection.h"

#include <errmsg.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_KILLS = 100,
    KILL_PAUSE_MICROSECONDS = 20 * 1000,
};

#define AT(member) offsetof(struct mysql_source, member)

static const char *const tls_modes[] = {
    "disabled", "preferred", "required", "verify-ca", "verify-identity", nullptr,
};

static const struct field fields[] = {
    {"host", FIELD_TEXT, AT(host), nullptr, "The server's name or address.", .required = true},
    {"port", FIELD_INTEGER, AT(port), "3306", "The server's port.", .least = 1, .most = 65535},
    {"database", FIELD_TEXT, AT(source.database), nullptr, "The database.", .required = true},
    {"user", FIELD_TEXT, AT(user), nullptr, "The login, which should only be able to read."},
    {"password", FIELD_SECRET, AT(password), nullptr, "The login's password."},
    {"ssl_mode", FIELD_CHOICE, AT(ssl_mode), "required",
     "Whether to use TLS, and how far to verify the server.", .choices = tls_modes},
    {"ssl_ca", FIELD_FILE, AT(ssl_ca), nullptr, "The certificate authorities to trust."},
    {"connect_timeout", FIELD_SECONDS, AT(connect_timeout_ms), "5",
     "The longest wait for a connection, in seconds.", .least = 1000, .most = 300000},
    {"query_timeout", FIELD_SECONDS, AT(source.timeout_ms), "5",
     "The longest that a statement may take, in seconds.", .least = 1, .most = 300000},
    {"allow_privileged_role", FIELD_BOOLEAN, AT(allow_privileged_role), "false",
     "Accept a login that can administer the server or write its files."},
    {nullptr},
};

static const struct mysql_source *source_of(const struct source *source)
{
    return CONTAINER_OF(source, struct mysql_source, source);
}

static bool prepare(struct source *source, struct error *error)
{
    if (source_of(source)->ssl_mode != TLS_MODE_VERIFY_CA || source_of(source)->ssl_ca)
        return true;
    error_set(error, SQLSTATE_CONFIGURATION, "ssl_mode \"verify-ca\" needs \"ssl_ca\"");
    return error_hint(error,
                      "Name the file of the authority that signed the server's certificate.");
}

static void start_library()
{
    mysql_library_init(0, nullptr, nullptr);
}

static unsigned whole_seconds(int milliseconds)
{
    return (unsigned)(milliseconds + 999) / 1000;
}

static bool set_options(MYSQL *server, const struct mysql_source *source, enum tls_mode mode)
{
    /* Not mysql_clear_password or dialog, which would hand the password to whoever asks. */
    static const char logins[] =
        "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec";
    unsigned connecting = whole_seconds(source->connect_timeout_ms);
    unsigned waiting = whole_seconds(source->source.timeout_ms) + connecting;
    unsigned protocol = MYSQL_PROTOCOL_TCP;
    unsigned local_files = 0;
    my_bool encrypt = (my_bool)(mode != TLS_MODE_DISABLED);
    my_bool verify = (my_bool)(mode == TLS_MODE_VERIFY_IDENTITY);

    return !mysql_options(server, MYSQL_OPT_PROTOCOL, &protocol) &&
           !mysql_options(server, MYSQL_OPT_CONNECT_TIMEOUT, &connecting) &&
           !mysql_options(server, MYSQL_OPT_READ_TIMEOUT, &waiting) &&
           !mysql_options(server, MYSQL_OPT_WRITE_TIMEOUT, &waiting) &&
           !mysql_options(server, MYSQL_OPT_LOCAL_INFILE, &local_files) &&
           !mysql_options(server, MYSQL_SET_CHARSET_NAME, "utf8mb4") &&
           !mysql_options(server, MARIADB_OPT_RESTRICTED_AUTH, logins) &&
           !mysql_options(server, MYSQL_OPT_SSL_ENFORCE, &encrypt) &&
           !mysql_options(server, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify) &&
           (!encrypt || !source->ssl_ca ||
            !mysql_options(server, MYSQL_OPT_SSL_CA, source->ssl_ca));
}

static bool refuse_plaintext(const struct mysql_source *source, struct error *error)
{
    error_set(error, SQLSTATE_CANNOT_CONNECT,
              "could not connect to source \"%s\": the server does not offer TLS",
              source->source.name);
    return error_hint(error, "Turn TLS on at the server, or set ssl_mode to \"disabled\".");
}

static bool log_in(MYSQL *server, const struct mysql_source *source, enum tls_mode mode,
                   struct error *error)
{
    if (!server || !set_options(server, source, mode))
        return error_no_memory(error);
    /* Given no password, the library would take one from the environment. */
    if (mysql_real_connect(server, source->host, source->user,
                           source->password ? source->password : "", source->source.database,
                           (unsigned)source->port, nullptr, 0))
        return mode == TLS_MODE_DISABLED || mysql_get_ssl_cipher(server) ||
               refuse_plaintext(source, error);
    errors_translate(server, nullptr, error);
    bool unreachable = slice_starts(slice_of(error->sqlstate), "08");
    return error_set(error, unreachable ? SQLSTATE_CANNOT_CONNECT : error->sqlstate,
                     "could not connect to source \"%s\": %s", source->source.name, error->message);
}

/*
 * Unless it is to verify the name, the library logs in to a server without TLS as if there were
 * TLS, and may send the password in clear. So the first attempt always verifies. If that fails it
 * has sent nothing, and has learnt what the server offers.
 */
static MYSQL *open_server(const struct mysql_source *source, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    enum tls_mode wanted = (enum tls_mode)source->ssl_mode;
    enum tls_mode first = wanted == TLS_MODE_DISABLED ? wanted : TLS_MODE_VERIFY_IDENTITY;

    pthread_once(&once, start_library);
    MYSQL *server = mysql_init(nullptr);
    if (log_in(server, source, first, error))
        return server;
    bool again = server && first != wanted && mysql_errno(server) == CR_SSL_CONNECTION_ERROR;
    bool offered = again && (server->server_capabilities & CLIENT_SSL);

    mysql_close(server);
    if (!again || !(offered || wanted == TLS_MODE_PREFERRED || refuse_plaintext(source, error)))
        return nullptr;
    server = mysql_init(nullptr);
    if (log_in(server, source, offered ? wanted : TLS_MODE_DISABLED, error))
        return server;
    mysql_close(server);
    return nullptr;
}

/* A connection that was cut is never used again, so no KILL can meet a later statement. */
static void interrupt(struct threaded_link *threaded)
{
    struct mysql_link *link = CONTAINER_OF(threaded, struct mysql_link, threaded);

    link->cut = true;
    threaded->dead = true;
    shutdown(link->socket, SHUT_RDWR);
}

/* A KILL is lost on a statement that has yet to start, so repeat it until its thread has gone. */
static void kill_statement(const struct mysql_link *link)
{
    struct error unused; /* the server's own timeout remains */
    MYSQL *server = open_server(link->source, &unused);
    char command[64];

    if (!server)
        return;
    (void)snprintf(command, sizeof command, "KILL QUERY %lu", link->id);
    /* Numbers only grow, unless the server has restarted and this one is now somebody else's. */
    bool same_server = mysql_thread_id(server) > link->id;
    for (int kills = 0; same_server && kills < MOST_KILLS && !mysql_query(server, command); kills++)
        usleep(KILL_PAUSE_MICROSECONDS);
    mysql_close(server);
}

static void close_link(struct link *base)
{
    struct mysql_link *link = CONTAINER_OF(base, struct mysql_link, threaded.link);

    threaded_stop(&link->threaded);
    mysql_close(link->server);
    if (link->socket >= 0)
        close(link->socket);
    if (link->cut)
        kill_statement(link);
    plans_clear(&link->plans);
    buffer_clear(&link->parameter_binds);
    buffer_clear(&link->result_binds);
    free(link);
}

static bool start_link(struct mysql_link *link, struct buffer *report, struct error *error)
{
    static const struct driver driver = {mysql_link_run, mysql_link_rest, interrupt};

    link->server = open_server(link->source, error);
    if (!link->server || !grants_check(link->source, link->server, report, error))
        return false;
    link->id = mysql_thread_id(link->server);
    link->socket = fcntl(mysql_get_socket(link->server), F_DUPFD_CLOEXEC, 0);
    if (link->socket < 0)
        return error_set(error, SQLSTATE_CANNOT_CONNECT, "out of file descriptors");
    return mysql_link_confine(link, error) && threaded_start(&link->threaded, &driver, error);
}

static struct link *open_link(struct source *source, struct buffer *report, struct error *error)
{
    struct mysql_link *link = calloc(1, sizeof *link);

    if (!link) {
        error_no_memory(error);
        return nullptr;
    }
    link->source = source_of(source);
    link->socket = -1;
    plans_init(&link->plans, mysql_link_read_table, nullptr);
    if (start_link(link, report, error))
        return &link->threaded.link;
    close_link(&link->threaded.link);
    return nullptr;
}

static struct link *connect_link(struct source *source, struct error *error)
{
    struct buffer report = {};
    struct link *link = open_link(source, &report, error);

    buffer_clear(&report);
    return link;
}

static bool inspect(struct source *source, struct buffer *report, struct error *error)
{
    size_t before = buffer_size(report);
    struct link *link = open_link(source, report, error);

    if (!link)
        return false;
    close_link(link);
    if (buffer_size(report) == before)
        buffer_put(report, SLICE("its login can only read\n"));
    return true;
}

const struct adapter mysql_adapter = {
    .name = "mysql",
    .dialect = DIALECT_MYSQL,
    .source_size = sizeof(struct mysql_source),
    .fields = fields,
    .prepare = prepare,
    .connect = connect_link,
    .close = close_link,
    .inspect = inspect,
    THREADED_OPERATIONS,
};
