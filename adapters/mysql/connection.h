/* What the files of the MySQL adapter share. */
#pragma once

#include "adapters/threaded/link.h"
#include "adapters/threaded/plan.h"

#include <mysql.h>

enum tls_mode {
    TLS_MODE_DISABLED,
    TLS_MODE_PREFERRED,
    TLS_MODE_REQUIRED,
    TLS_MODE_VERIFY_CA,
    TLS_MODE_VERIFY_IDENTITY,
};

struct mysql_source {
    struct source source;
    char *host;
    int port;
    char *user;
    char *password;
    int ssl_mode; /* an enum tls_mode */
    char *ssl_ca;
    int connect_timeout_ms;
    bool allow_privileged_role;
};

struct mysql_link {
    struct threaded_link threaded;
    const struct mysql_source *source;
    MYSQL *server;
    unsigned long id;   /* the server's name for this connection */
    int socket;         /* a duplicate, because the library closes its own when it likes */
    atomic_bool cut;    /* the socket was shut, perhaps with a statement still running */
    bool pipelines;     /* the server takes a command before it has answered the last */
    bool confined;      /* the session is fresh, and inside a read-only transaction */
    char settings[512]; /* the SET that confines it */
    MYSQL_STMT *spent;  /* has been answered, and is closed with its session */

    struct plans plans;
    int64_t plans_since;

    struct buffer parameter_binds; /* MYSQL_BIND */
    struct buffer result_binds;
};

/* query.c: the driver's `run` and `rest`, and the catalog's `read`. */

bool mysql_link_run(struct threaded_link *threaded, struct chore *chore, struct error *error);
void mysql_link_rest(struct threaded_link *threaded);
catalog_reader mysql_link_read_table;

/* session.c */

/* Starts the first session. */
[[nodiscard]] bool mysql_link_confine(struct mysql_link *link, struct error *error);
/* Ends the session, and starts the next. */
bool mysql_link_renew(struct mysql_link *link);

/* column.c */

struct shape column_shape_of(const MYSQL_FIELD *field);
/* Has the statement's values fetched into the chore's cells. */
[[nodiscard]] bool columns_bind(struct mysql_link *link, MYSQL_STMT *statement,
                                struct error *error);
/* After a fetch, sets the chore's row. */
[[nodiscard]] bool columns_read(struct mysql_link *link, MYSQL_STMT *statement,
                                struct error *error);

/* errors.c */

/* Translates the last error of the statement, which may be NULL, or the server. Returns false. */
bool errors_translate(MYSQL *server, MYSQL_STMT *statement, struct error *error);
/* The statement's warnings, straight after the last fetch. */
unsigned errors_count_after_rows(const MYSQL *server);
/* Fails if any of the last `count` warnings says that the result may be wrong. */
[[nodiscard]] bool errors_check_warnings(MYSQL *server, unsigned count, struct error *error);

/* grants.c */

/* Refuses a privileged login, and appends to `report` a line for each grant that does not read. */
[[nodiscard]] bool grants_check(const struct mysql_source *source, MYSQL *server,
                                struct buffer *report, struct error *error);
