#include "proxy/commands/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool report_is_styled(int descriptor)
{
    return isatty(descriptor) && !getenv("NO_COLOR") && !slice_is(slice_of(getenv("TERM")), "dumb");
}

enum status report_misuse(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("groundwire: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "\nTry \"groundwire %s%s--help\".\n", command ? command : "",
                  command ? " " : "");
    return STATUS_MISUSE;
}

enum status report_error(const struct error *error)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "groundwire: %s\n", error->message);
    if (*error->detail)
        (void)fprintf(stderr, "DETAIL: %s\n", error->detail);
    if (*error->hint)
        (void)fprintf(stderr, "HINT: %s\n", error->hint);
    bool misuse = strcmp(error->sqlstate, SQLSTATE_CONFIGURATION) == 0 ||
                  strcmp(error->sqlstate, SQLSTATE_BAD_PARAMETER) == 0;
    return misuse ? STATUS_MISUSE : STATUS_FAILURE;
}

void report_faults(struct faults *faults)
{
    if (faults->count)
        (void)fprintf(stderr, "%.*sgroundwire: the configuration has %zu fault%s\n",
                      SLICE_ARGS(buffer_slice(&faults->text)), faults->count,
                      faults->count == 1 ? "" : "s");
    faults_clear(faults);
}

bool report_may_be_secret(const char *word)
{
    return strpbrk(word, "=@:") && access(word, F_OK) != 0;
}

struct config *report_load(const struct invocation *invocation)
{
    const char *path = invocation->options[OPTION_CONFIG];
    const char *suffix = path ? strrchr(path, '.') : nullptr;
    if (!path) {
        report_misuse(invocation->command, "name the configuration with -c FILE");
        return nullptr;
    }
    if (report_may_be_secret(path)) {
        report_misuse(invocation->command, "-c takes the path of an INI file that exists");
        return nullptr;
    }
    if (slice_is_folded(slice_of(suffix), ".yaml") || slice_is_folded(slice_of(suffix), ".yml")) {
        report_misuse(invocation->command,
                      "-c takes the INI file, which names \"%s\" as grounding under [proxy]", path);
        return nullptr;
    }
    struct faults faults = {};
    struct config *config = config_load(path, &faults);
    report_faults(&faults);
    return config;
}
