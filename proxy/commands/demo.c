#include "proxy/commands/tour.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool make_database(char *path, struct error *error)
{
    int file = mkstemps(path, (int)strlen(".db"));
    if (file < 0)
        return error_set(error, SQLSTATE_INTERNAL, "could not create \"%s\": %s", path,
                         strerror(errno));
    close(file);
    sqlite3 *database = NULL;
    bool ok = sqlite3_open(path, &database) == SQLITE_OK &&
              sqlite3_exec(database, tour_database, NULL, NULL, NULL) == SQLITE_OK;
    if (!ok) {
        error_set(error, SQLSTATE_INTERNAL, "could not make the sample database: %s",
                  sqlite3_errmsg(database));
        unlink(path);
    }
    sqlite3_close(database);
    return ok;
}

/* On the usual port or, if that is taken, on any. NULL once it has said why not. */
static struct server *start(struct single *single)
{
    static const char *const addresses[] = {NULL, "127.0.0.1:0"};
    struct server *server = NULL;
    struct error error = {0};
    for (size_t i = 0; !server && i < COUNT_OF(addresses); i++) {
        struct config *config = single_configure(single, addresses[i]);
        if (!config)
            return NULL;
        server = server_new(config, &error);
        config_release(config);
    }
    if (!server)
        report_error(&error);
    return server;
}

static bool show(const struct single *single, struct server *server, bool once)
{
    if (!tour_run(single, server_address(server, 0)))
        return false;
    if (once) {
        printf("\nWithout --once the demo keeps serving, and shows how to connect.\n");
        return true;
    }
    struct buffer url = {0};
    single_put_url(single, server, &url);
    tour_invite(buffer_slice(&url));
    buffer_clear(&url);
    printf("Serving until Ctrl-C.\n");
    (void)fflush(stdout);
    server_run(server);
    return true;
}

enum status command_demo(const struct invocation *invocation)
{
    const char *directory = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s/groundwire-demo-XXXXXX.db",
                   directory && *directory ? directory : "/tmp");
    struct error error = {0};
    if (!make_database(path, &error))
        return report_error(&error);

    struct single single = {.source = TOUR_SOURCE};
    buffer_printf(&single.grounding, "%ssources: {" TOUR_SOURCE ": {", tour_rules);
    single_put_setting(&single.grounding, "path", slice_of(path));
    buffer_put(&single.grounding, SLICE("adapter: sqlite, statement_timeout_ms: 1000}}"));
    struct server *server = start(&single);
    buffer_clear(&single.grounding);

    bool ok = server && show(&single, server, invocation->options[OPTION_ONCE] != NULL);
    (void)fflush(stdout);
    server_free(server);
    unlink(path);
    return ok ? STATUS_SUCCESS : STATUS_FAILURE;
}
