/* What the executable's commands are given, and how they report. */
#pragma once

#include "proxy/config/config.h"

enum status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1, /* also a failed check */
    STATUS_MISUSE = 2,  /* bad usage or configuration */
};

enum option_name {
    OPTION_CONFIG,
    OPTION_LISTEN,
    OPTION_PRIVILEGED,
    OPTION_CONNECT,
    OPTION_LIVE_SOURCES,
    OPTION_ONCE,
    OPTION_DIRECTORY,
    OPTION_RENEW,
    OPTION_QUERY,
    OPTION_PARAMETER,
    OPTION_LABEL,
    OPTION_CLIENTS,
    OPTION_RECONNECT,
    OPTION_AUTOCOMMIT,
    OPTION_RATE,
    OPTION_ROUNDS,
    OPTION_SECONDS,
    OPTION_WARMUP,
    OPTION_JSON,
    OPTION_SVG,
    OPTION_HELP,
    OPTION_COUNT,
};

enum {
    OPTION_MOST_REPEATS = 64,
};

struct option_values {
    const char *values[OPTION_MOST_REPEATS];
    size_t count;
};

struct invocation {
    const char *command;
    const char *options[OPTION_COUNT];           /* NULL if not given; "" for a flag that was */
    struct option_values repeated[OPTION_COUNT]; /* of those that may be given again */
    char **operands;
    int operand_count;
};

enum status command_serve(const struct invocation *invocation);
enum status command_demo(const struct invocation *invocation);
enum status command_check(const struct invocation *invocation);
enum status command_test(const struct invocation *invocation);
enum status command_bench(const struct invocation *invocation);
enum status command_passwd(const struct invocation *invocation);
enum status command_cert(const struct invocation *invocation);

/* The option's long name, without its dashes. */
const char *option_word(enum option_name option);

/* Whether a descriptor is a terminal that wants colour. */
bool report_is_styled(int descriptor);

/* These write to stderr, and return the status to exit with. `command` may be NULL. */
[[gnu::format(printf, 2, 3)]]
enum status report_misuse(const char *command, const char *format, ...);
enum status report_error(const struct error *error);

/* Whether an argument names no file and could be a connection string, and so is not to be shown. */
bool report_may_be_secret(const char *word);

/* Prints and clears the faults. */
void report_faults(struct faults *faults);
/* Loads the file that -c names. NULL once it has said why not. */
struct config *report_load(const struct invocation *invocation);
