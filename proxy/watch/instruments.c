#include "proxy/watch/instruments.h"

#include "proxy/watch/internal.h"
#include "runtime/log.h"

#include <stdlib.h>

static bool open_accounts(struct instruments *instruments, const struct config *config)
{
    for (const struct rule *rule = rules_first(config->rules); rule; rule = rule->next)
        if (!book_open(&instruments->rules, rule->name))
            return false;
    for (size_t i = 0; i < config->source_count; i++)
        if (!book_open(&instruments->sources, config->sources[i]->name))
            return false;
    return true;
}

/* A name keeps its counts, but nothing is known of the health of a Source that has changed. */
static void assign_sources(struct instruments *instruments, const struct config *config)
{
    for (struct account *account = instruments->sources.newest; account; account = account->older) {
        const struct source *source = config_source(config, slice_of(account->name));
        if (atomic_exchange(&account->subject, source) != source)
            account->state = FOUND_NOTHING;
    }
}

bool instruments_adopt(struct staff *staff, const struct config *config, struct error *error)
{
    struct instruments *instruments = staff->instruments;

    if (!open_accounts(instruments, config))
        return error_no_memory(error);
    if (!audit_open(instruments->audit, config->audit_log, error))
        return false;
    assign_sources(instruments, config);
    return true;
}

bool instruments_start(struct staff *staff, const struct config *config, struct error *error)
{
    struct instruments *instruments = calloc(1, sizeof *instruments);
    unsigned workers = (unsigned)config->workers;

    if (!instruments)
        return error_no_memory(error);
    staff->instruments = instruments;
    instruments->home = workers;
    book_init(&instruments->sources, workers, SOURCE_COUNTERS);
    book_init(&instruments->rules, workers, VERDICT_BLOCK + 1);
    book_init(&instruments->proxy, workers + 1, TALLY_COUNT);
    instruments->tallies = book_open(&instruments->proxy, "");
    instruments->audit = audit_new(workers + 1);
    if (!instruments->tallies || !instruments->audit || !book_open(&instruments->rules, ""))
        return error_no_memory(error);
    return instruments_adopt(staff, config, error);
}

void instruments_reopen(struct staff *staff)
{
    struct error error;

    if (!audit_open(staff->instruments->audit, staff->config->audit_log, &error))
        log_line(LOG_LEVEL_ERROR, "%s; still writing to the old file", error.message);
}

void instruments_stop(struct staff *staff)
{
    struct instruments *instruments = staff->instruments;

    if (!instruments)
        return;
    audit_free(instruments->audit);
    book_clear(&instruments->sources);
    book_clear(&instruments->rules);
    book_clear(&instruments->proxy);
    free(instruments);
    staff->instruments = nullptr;
}
