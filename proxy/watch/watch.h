/*
 * What workers tell the operator's instruments: health, metrics, the audit log and the console.
 * Each is called on the worker's thread, never blocks, and borrows its arguments for the call.
 */
#pragma once

#include "policy/rules/trial.h"
#include "proxy/login/caller.h"
#include "proxy/server/worker.h"
#include "proxy/watch/readings.h"

/* An attempt to connect to a Source; `error` is NULL if it succeeded. */
void watch_connect(struct worker *worker, struct source *source, const struct error *error);

/* Why such an attempt failed. */
enum trouble connection_trouble(const struct error *error);

/* A request that a pool has seen to its end. */
struct request_outcome {
    const char *sqlstate; /* "" for success */
    bool reached;         /* it had a connection, so the outcome may say something of the Source */
    bool own_limit;       /* the asker had set a timeout below the Source's, or stopped reading */
    int64_t waited_us;    /* for a connection */
    int64_t took_us;      /* after that */
};

void watch_request(struct worker *worker, struct source *source,
                   const struct request_outcome *outcome);

/* A client's statement that has run, failed or been refused. */
struct statement_outcome {
    struct slice text; /* with its literals; a NULL slice if the message had none */
    enum dialect dialect;
    const char *sqlstate; /* "" for success */
    bool matched;         /* ground.match judged its rows */
    bool is_rule;         /* a ground.check or ground.require, which reports its own verdict */
    int64_t took_us;
};

void watch_statement(struct worker *worker, const struct caller *caller,
                     const struct statement_outcome *outcome);

/* A login that has been accepted or refused; not a connection that left before it named a user. */
struct login_outcome {
    const char *user; /* as the client gave them; either may be NULL */
    const char *database;
    const char *address;
    const char *sqlstate; /* "" for success */
};

void watch_login(struct worker *worker, const struct login_outcome *outcome);

/* A trial that has come to its verdict. */
void watch_verdict(struct worker *worker, const struct caller *caller, const struct trial *trial,
                   int64_t took_us);

/* An admin has sent RELOAD. */
void watch_reload_request(struct worker *worker, const struct caller *caller);

/* The last two are called on the main thread instead. */

/* A reload has been tried. The faults are left out, since they may quote a file. */
void watch_configuration(struct staff *staff, bool applied, struct slice reason);

/* Something done in the console. `action` is a few words, such as "login" or "save source NAME". */
void watch_console(struct staff *staff, const char *user, const char *address, const char *action,
                   bool succeeded);
