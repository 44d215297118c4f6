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
    OPTION_HELP,
    OPTION_COUNT,
};

struct invocation {
    const char *command;
    const char *options[OPTION_COUNT]; /* NULL if not given; "" for a flag that was */
    char **operands;
    int operand_count;
};

enum status command_serve(const struct invocation *invocation);
enum status command_demo(const struct invocation *invocation);
enum status command_check(const struct invocation *invocation);
enum status command_test(const struct invocation *invocation);
enum status command_passwd(const struct invocation *invocation);
enum status command_cert(const struct invocation *invocation);

/* These write to stderr, and return the status to exit with. `command` may be NULL. */
enum status report_misuse(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);
enum status report_error(const struct error *error);

/* Prints and clears the faults. */
void report_faults(struct faults *faults);
/* Loads the file that -c names. NULL once it has said why not. */
struct config *report_load(const struct invocation *invocation);
