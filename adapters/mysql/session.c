/* Gives each statement a fresh, read-only session. */
#include "adapters/mysql/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    /* The pool's deadline comes first. The server's own ends a statement if the proxy has died. */
    BACKSTOP_MS = 1000,
};

struct command {
    enum enum_server_command kind;
    const char *text;
};

/* The library's own test, since some servers and gateways lose a command that comes early. */
static bool takes_pipelines(MYSQL *server)
{
    unsigned long extended = 0;

    return !mariadb_get_infov(server, MARIADB_CONNECTION_EXTENDED_SERVER_CAPABILITIES, &extended) &&
           extended & MARIADB_CLIENT_STMT_BULK_OPERATIONS >> 32;
}

/* While corked, commands gather, and then wake the server once. */
static void cork(const struct mysql_link *link, int corked)
{
    if (link->pipelines)
        setsockopt(link->socket, IPPROTO_TCP, TCP_CORK, &corked, sizeof corked);
}

/* Only this way can a reset be sent without waiting for its reply. */
static bool send_command(MYSQL *server, struct command command)
{
    const my_bool skip_reply = 1;

    return server->methods->db_command(server, command.kind, command.text, strlen(command.text),
                                       skip_reply, nullptr) == 0;
}

static bool read_reply(MYSQL *server)
{
    return mysql_read_query_result(server) == 0 && mysql_field_count(server) == 0;
}

/*
 * The reset rolls back, and drops every lock, variable and setting that a hidden function has left.
 * The session's mode outlasts a statement that commits, and the transaction's outlasts a function
 * that changes the session's.
 */
bool mysql_link_renew(struct mysql_link *link)
{
    const struct command commands[] = {
        {COM_RESET_CONNECTION, ""},
        {COM_QUERY, link->settings},
        {COM_QUERY, "START TRANSACTION READ ONLY"},
    };
    bool renewed = true;

    cork(link, true);
    if (link->spent)
        mysql_stmt_close(link->spent);
    link->spent = nullptr;
    for (size_t i = 0; renewed && i < COUNT_OF(commands); i++)
        renewed = send_command(link->server, commands[i]) &&
                  (link->pipelines || read_reply(link->server));
    cork(link, false);
    for (size_t i = 0; renewed && link->pipelines && i < COUNT_OF(commands); i++)
        renewed = read_reply(link->server);

    /* The server then drops whatever the session held. */
    if (!renewed)
        shutdown(link->socket, SHUT_RDWR);
    link->confined = renewed;
    return renewed;
}

/* The two names in sql_mode are what policy/dialect scans by. */
bool mysql_link_confine(struct mysql_link *link, struct error *error)
{
    int limit_ms = link->source->source.timeout_ms + BACKSTOP_MS;
    bool mariadb = mariadb_connection(link->server);

    link->pipelines = takes_pipelines(link->server);
    (void)snprintf(link->settings, sizeof link->settings,
                   "SET NAMES utf8mb4, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', "
                   "time_zone = '+00:00', sql_notes = 0, "
                   "sql_select_limit = 18446744073709551615, group_concat_max_len = 16777216, "
                   "%s = 1, %s = %d%s",
                   mariadb ? "tx_read_only" : "transaction_read_only",
                   mariadb ? "max_statement_time" : "max_execution_time", limit_ms,
                   mariadb ? " / 1000, max_error_count = 65535" : "");
    return mysql_link_renew(link) || errors_translate(link->server, nullptr, error);
}
