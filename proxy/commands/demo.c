#include "proxy/commands/tour.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ANY_PORT "127.0.0.1:0"

enum {
    CONSOLE_PORT = 6480,
    FILE_NAME_BYTES = 16,
};

struct demo {
    char folder[PATH_MAX];
    char database[PATH_MAX + FILE_NAME_BYTES];
    char rules[PATH_MAX + FILE_NAME_BYTES]; /* the console's file, so that they can be edited */
    struct single single;
};

static bool cannot_create(const char *path, struct error *error)
{
    return error_set(error, SQLSTATE_INTERNAL, "could not create \"%s\": %s", path,
                     strerror(errno));
}

static bool make_folder(struct demo *demo, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    snprintf(demo->folder, sizeof(demo->folder), "%s/groundwire-demo-XXXXXX",
             parent && *parent ? parent : "/tmp");
    if (!mkdtemp(demo->folder))
        return cannot_create(demo->folder, error);
    snprintf(demo->database, sizeof(demo->database), "%s/billing.db", demo->folder);
    snprintf(demo->rules, sizeof(demo->rules), "%s/console.yaml", demo->folder);
    return true;
}

static bool make_database(const char *path, struct error *error)
{
    sqlite3 *database = nullptr;
    bool ok = sqlite3_open(path, &database) == SQLITE_OK &&
              sqlite3_exec(database, tour_database, nullptr, nullptr, nullptr) == SQLITE_OK;
    if (!ok)
        error_set(error, SQLSTATE_INTERNAL, "could not make the sample database: %s",
                  sqlite3_errmsg(database));
    sqlite3_close(database);
    return ok;
}

static bool make_rules(const char *path, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return cannot_create(path, error);
    bool written = fputs(tour_rules, file) >= 0;
    return (fclose(file) == 0 && written) || cannot_create(path, error);
}

/* The console shows the audit log's entries, which would only clutter the tour. */
static struct config *configure(struct demo *demo, const char *listen, int console_port)
{
    buffer_reset(&demo->single.console);
    buffer_printf(&demo->single.console,
                  "http_listen = 127.0.0.1:%d\nconsole_file = \"%s\"\n"
                  "audit_log = off\naudit_statements = true\n",
                  console_port, demo->rules);
    return single_configure(&demo->single, listen);
}

/* Each on its usual port or, if that is taken, on any. NULL once it has said why not. */
static struct server *start(struct demo *demo)
{
    static const struct {
        const char *listen;
        int console_port;
    } attempts[] = {{nullptr, CONSOLE_PORT}, {nullptr, 0}, {ANY_PORT, CONSOLE_PORT}, {ANY_PORT, 0}};
    struct server *server = nullptr;
    struct error error = {};
    for (size_t i = 0; !server && i < COUNT_OF(attempts); i++) {
        struct config *config = configure(demo, attempts[i].listen, attempts[i].console_port);
        if (!config)
            return nullptr;
        server = server_new(config, &error);
        config_release(config);
    }
    if (!server)
        report_error(&error);
    return server;
}

static bool show(const struct demo *demo, struct server *server, bool once)
{
    if (!tour_run(&demo->single, server_address(server, 0)))
        return false;
    if (once) {
        printf("\nWithout --once the demo keeps serving, with a console, and shows how to "
               "connect.\n");
        return true;
    }
    struct buffer url = {};
    single_put_url(&demo->single, server, &url);
    tour_invite(buffer_slice(&url));
    buffer_clear(&url);
    printf("In a browser, to watch what happens and to edit the rule:\n\n"
           "%s    user: " SINGLE_ADMIN "    password: %s\n\n"
           "Serving until Ctrl-C.\n",
           server_http_url(server), demo->single.admin_password);
    (void)fflush(stdout);
    server_run(server);
    return true;
}

static bool run(struct demo *demo, bool once)
{
    struct single *single = &demo->single;
    buffer_put(&single->grounding, SLICE("sources: {" TOUR_SOURCE ": {"));
    single_put_setting(&single->grounding, "path", slice_of(demo->database));
    buffer_put(&single->grounding, SLICE("adapter: sqlite, statement_timeout_ms: 1000}}"));
    struct server *server = start(demo);
    buffer_clear(&single->grounding);
    buffer_clear(&single->console);

    bool ok = server && show(demo, server, once);
    (void)fflush(stdout);
    server_free(server);
    return ok;
}

enum status command_demo(const struct invocation *invocation)
{
    struct demo demo = {.single = {.source = TOUR_SOURCE}};
    struct error error = {};
    if (!make_folder(&demo, &error))
        return report_error(&error);

    enum status status;
    if (make_database(demo.database, &error) && make_rules(demo.rules, &error))
        status = run(&demo, invocation->options[OPTION_ONCE] != nullptr) ? STATUS_SUCCESS
                                                                         : STATUS_FAILURE;
    else
        status = report_error(&error);
    unlink(demo.database);
    unlink(demo.rules);
    rmdir(demo.folder);
    return status;
}
