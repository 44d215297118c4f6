/* The commands that examine a configuration without serving it. */
#include "policy/rules/rule.h"
#include "proxy/commands/command.h"
#include "proxy/ground/cases.h"
#include "proxy/ground/proofread.h"

#include <stdio.h>

static void print_indented(struct slice text)
{
    while (text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        size_t size = end ? (size_t)(end - text.data) : text.size;
        printf("  %.*s\n", (int)size, text.data);
        text = slice_after(text, size + 1);
    }
}

static bool inspect(struct source *source)
{
    struct buffer report = {0};
    struct error error = {0};
    printf("source \"%s\" (%s): ", source->name, source->adapter->name);
    (void)fflush(stdout);
    bool ok = source->adapter->inspect(source, &report, &error) &&
              (!report.failed || error_no_memory(&error));
    puts(ok ? "ok" : "failed");
    if (!ok) {
        print_indented(slice_of(error.message));
        print_indented(slice_of(error.detail));
        print_indented(slice_of(error.hint));
    }
    print_indented(buffer_slice(&report));
    buffer_clear(&report);
    return ok;
}

static bool inspect_rules(struct config *config)
{
    struct faults faults = {0};
    proofread_rules(config, &faults);
    bool ok = faults.count == 0;
    printf("queries of rules: %s\n", ok ? "ok" : "failed");
    print_indented(buffer_slice(&faults.text));
    faults_clear(&faults);
    return ok;
}

enum status command_check(const struct invocation *invocation)
{
    struct config *config = report_load(invocation);
    if (!config)
        return STATUS_MISUSE;
    printf("%s: ok, with %zu source%s and %zu user%s\n", invocation->options[OPTION_CONFIG],
           config->source_count, config->source_count == 1 ? "" : "s", config->user_count,
           config->user_count == 1 ? "" : "s");
    bool ok = true;
    for (size_t i = 0; invocation->options[OPTION_CONNECT] && i < config->source_count; i++)
        ok &= inspect(config->sources[i]);
    if (ok && invocation->options[OPTION_CONNECT] && rules_first(config->rules))
        ok = inspect_rules(config);
    config_release(config);
    return ok ? STATUS_SUCCESS : STATUS_FAILURE;
}

enum status command_test(const struct invocation *invocation)
{
    if (!invocation->operand_count)
        return report_misuse(invocation->command, "name the file of cases, such as CASES.yaml");
    struct config *config = report_load(invocation);
    if (!config)
        return STATUS_MISUSE;
    bool live = invocation->options[OPTION_LIVE_SOURCES] != NULL;
    int status = cases_run(config, invocation->operands[0], live);
    config_release(config);
    return (enum status)status;
}
