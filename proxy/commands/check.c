/* The commands that examine a configuration without serving it. */
#include "adapters/conceal.h"
#include "policy/document/text.h"
#include "policy/rules/rule.h"
#include "proxy/commands/command.h"
#include "proxy/ground/cases.h"
#include "proxy/ground/proofread.h"

#include <stdio.h>

static void print_indented(struct slice text)
{
    while (text.size) {
        struct slice line = text_take_line(&text);
        printf("  %.*s\n", SLICE_ARGS(line));
    }
}

static bool inspect(struct source *source)
{
    struct buffer report = {};
    struct error error = {};
    printf("source \"%s\" (%s): ", source->name, source->adapter->name);
    (void)fflush(stdout);
    bool ok = source->adapter->inspect(source, &report, &error) &&
              (!report.failed || error_no_memory(&error));
    puts(ok ? "ok" : "failed");
    if (!ok) {
        conceal_settings(source, &error);
        print_indented(slice_of(error.message));
        print_indented(slice_of(error.detail));
        print_indented(slice_of(error.hint));
    }
    print_indented(buffer_slice(&report));
    buffer_clear(&report);
    return ok;
}

static bool inspect_rules(struct config *config, const struct strings *failed)
{
    struct faults faults = {};
    proofread_rules(config, failed, &faults);
    bool ok = faults.count == 0;
    printf("queries of rules%s: %s\n", failed->count ? ", on the sources that answer" : "",
           ok ? "ok" : "failed");
    print_indented(buffer_slice(&faults.text));
    faults_clear(&faults);
    return ok;
}

static bool inspect_all(struct config *config)
{
    struct strings failed = {};
    bool ok = true;
    for (size_t i = 0; i < config->source_count; i++)
        if (!inspect(config->sources[i]))
            ok &= strings_add(&failed, slice_of(config->sources[i]->name));
    ok = ok && (!rules_first(config->rules) || inspect_rules(config, &failed)) && !failed.count;
    strings_clear(&failed);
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
    bool ok = !invocation->options[OPTION_CONNECT] || inspect_all(config);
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
    bool live = invocation->options[OPTION_LIVE_SOURCES] != nullptr;
    struct faults faults = {.file = invocation->operands[0]};
    enum status status = cases_run(config, live, stdout, &faults) ? STATUS_SUCCESS : STATUS_FAILURE;
    if (faults.count)
        status = STATUS_MISUSE;
    (void)fprintf(stderr, "%.*s", SLICE_ARGS(buffer_slice(&faults.text)));
    faults_clear(&faults);
    config_release(config);
    return status;
}
