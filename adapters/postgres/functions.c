/*
 * A function is refused if the Source's catalog says that it is volatile and the server cannot
 * confine it: it is built in, or written in C or an untrusted language. The catalog is asked on the
 * statement's own connection just before it is parsed, so a new extension is covered at once.
 */
#include "adapters/postgres/link.h"

#include <fnmatch.h>
#include <stdlib.h>

enum {
    CLEARED_US = 1000000,
    MOST_CLEARED = 4096,
};

/* The answer's last column. */
enum finding {
    FINDING_CONFINED = 'c',
    FINDING_VOLATILE = 'v',
    FINDING_NONE = 'n',   /* nothing has the name */
    FINDING_OTHER = 'o',  /* a type has, or functions that take other arguments */
    FINDING_UNSEEN = 'u', /* one exists, but is newer than the transaction's snapshot */
};

const char functions_query[] =
    "SELECT $1::name, $2::int, $3::bool, CASE"
    "  WHEN bool_or(fits AND provolatile = 'v' AND (pronamespace = 11 OR NOT"
    "    (SELECT lanpltrusted FROM pg_catalog.pg_language l WHERE l.oid = prolang))) THEN 'v'"
    "  WHEN bool_or(fits) THEN 'c'"
    "  WHEN count(*) > 0 THEN 'o'"
    "  WHEN pg_catalog.to_regproc(pg_catalog.quote_ident($1)) IS NOT NULL"
    "    OR pg_catalog.to_regprocedure(pg_catalog.quote_ident($1) || '(text)') IS NOT NULL THEN 'u'"
    "  WHEN EXISTS (SELECT FROM pg_catalog.pg_type WHERE typname = $1::name) THEN 'o'"
    "  ELSE 'n' END "
    "FROM (SELECT provolatile, pronamespace, prolang, 2281 <> ALL (proargtypes) AND ($2::int < 0 OR"
    "    $2 >= pronargs - pronargdefaults AND ($2 <= pronargs OR provariadic <> 0)) AS fits"
    "  FROM pg_catalog.pg_proc WHERE proname = $1::name) p";

/*
 * The tables and functions, with one of these names, that users have made and the search path
 * finds. An extension's overloads, such as citext's max(), are not users'.
 */
const char functions_shadows_query[] =
    "SELECT FROM pg_catalog.pg_class WHERE oid >= 16384"
    "  AND relname = ANY (pg_catalog.string_to_array($1, ' ')::pg_catalog.name[])"
    "  AND pg_catalog.starts_with(relname, 'pg_') AND pg_catalog.pg_table_is_visible(oid) "
    "UNION ALL SELECT FROM pg_catalog.pg_proc p WHERE oid >= 16384"
    "  AND proname = ANY (pg_catalog.string_to_array($1, ' ')::pg_catalog.name[])"
    "  AND pg_catalog.pg_function_is_visible(oid) AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend"
    "    WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')";

/* Volatile because their answers change, though they change nothing. */
static const char *const harmless[] = {
    "array_sample",
    "array_shuffle",
    "clock_timestamp",
    "current_query",
    "gen_random_bytes",
    "gen_random_uuid",
    "gen_salt",
    "lo_get",
    "normal_rand",
    "pg_blocking_pids",
    "pg_collation_actual_version",
    "pg_control_*",
    "pg_current_wal_*lsn",
    "pg_database_collation_actual_version",
    "pg_database_size",
    "pg_get_multixact_members",
    "pg_get_wal_replay_pause_state",
    "pg_indexes_size",
    "pg_is_in_recovery",
    "pg_is_wal_replay_paused",
    "pg_jit_available",
    "pg_last_committed_xact",
    "pg_last_wal_*_lsn",
    "pg_last_xact_replay_timestamp",
    "pg_lock_status",
    "pg_notification_queue_usage",
    "pg_partition_ancestors",
    "pg_partition_tree",
    "pg_relation_size",
    "pg_safe_snapshot_blocking_pids",
    "pg_sequence_last_value",
    "pg_sleep",
    "pg_sleep_for",
    "pg_sleep_until",
    "pg_stat_get_xact_*",
    "pg_table_size",
    "pg_tablespace_size",
    "pg_total_relation_size",
    "pg_xact_commit_timestamp",
    "pg_xact_status",
    "pgp_pub_encrypt*",
    "pgp_sym_encrypt*",
    "random",
    "random_normal",
    "timeofday",
    "txid_status",
    "uuid_generate_v1",
    "uuid_generate_v1mc",
    "uuid_generate_v4",
    "uuidv4",
    "uuidv7",
    nullptr,
};

/* Labelled stable, though they run SQL that the guard never sees or use up a transaction id. */
static const char *const mislabelled[] = {
    "connectby",          "crosstab",       "crosstab[234]", "database_to_xml*",
    "pg_current_xact_id", "schema_to_xml*", "table_to_xml*", "txid_current",
    "xpath_table",        "xslt_process",   nullptr,
};

static bool is_listed(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static bool is_configured(const struct strings *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (slice_is_folded(slice_of(name), names->items[i]))
            return true;
    return false;
}

static bool is_refused(const struct postgres_link *link, const struct function_use *use,
                       enum finding finding)
{
    const struct postgres_source *source = postgres_source_of(link->link.source);

    if (finding == FINDING_NONE || finding == FINDING_OTHER)
        return false;
    if (is_configured(&source->deny_functions, use->name))
        return true;
    if (is_configured(&source->allow_functions, use->name))
        return false;
    if (finding == FINDING_CONFINED)
        return is_listed(mislabelled, use->name);
    return !is_listed(harmless, use->name);
}

struct clearance {
    struct table_entry entry;
    char key[];
};

static struct slice key_of(struct postgres_link *link, const struct function_use *use)
{
    buffer_reset(&link->scratch);
    buffer_put_u32(&link->scratch, (uint32_t)use->arguments);
    buffer_put_u8(&link->scratch, use->certain);
    buffer_put(&link->scratch, slice_of(use->name));
    return link->scratch.failed ? SLICE("") : buffer_slice(&link->scratch);
}

static void free_clearance(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct clearance, entry));
}

void functions_forget(struct postgres_link *link)
{
    table_clear(&link->cleared, free_clearance);
}

bool functions_are_cleared(struct postgres_link *link, const struct function_use *use)
{
    if (link->cleared.count && clock_monotonic() > link->cleared_expire)
        functions_forget(link);
    return table_find(&link->cleared, key_of(link, use)) != nullptr;
}

/* Only saves asking again, so it may fail. */
static void remember(struct postgres_link *link, const struct function_use *use)
{
    struct slice key = key_of(link, use);

    if (!key.size || link->cleared.count == MOST_CLEARED || table_find(&link->cleared, key))
        return;
    if (link->cleared.count == 0)
        link->cleared_expire = clock_monotonic() + CLEARED_US;

    struct clearance *clearance = malloc(sizeof *clearance + key.size);
    if (!clearance)
        return;
    key.data = memcpy(clearance->key, key.data, key.size);
    if (!table_add(&link->cleared, &clearance->entry, key))
        free(clearance);
}

static bool judge_use(struct postgres_link *link, const struct function_use *use,
                      enum finding finding, struct error *error)
{
    /* The server will say that it is missing, unless it is there but newer than our snapshot. */
    if (finding == FINDING_NONE && use->certain)
        return !link->has_snapshot ||
               error_set(error, SQLSTATE_UNDEFINED_FUNCTION,
                         "function %s() does not exist in this transaction's snapshot", use->name);
    if (!is_refused(link, use, finding)) {
        remember(link, use);
        return true;
    }
    error_set(error, SQLSTATE_READ_ONLY, "cannot execute %s() on read-only source \"%s\"",
              use->name, link->link.source->name);
    return error_hint(error, "The function may have effects beyond its result. Read from tables "
                             "and views, with functions that only compute.");
}

bool functions_judge(struct postgres_link *link, struct slice row, struct error *error)
{
    char name[64];
    struct cursor cursor = cursor_on(row);

    cursor_u16(&cursor);
    struct slice found = cursor_value(&cursor);
    struct cursor arguments = cursor_on(cursor_value(&cursor));
    struct cursor certain = cursor_on(cursor_value(&cursor));
    struct cursor finding = cursor_on(cursor_value(&cursor));
    if (!cursor_finished(&cursor) || !found.data || finding.rest.size != 1)
        return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "could not read the source's catalog");
    (void)snprintf(name, sizeof name, "%.*s", SLICE_ARGS(found));

    struct function_use use = {name, (int)cursor_u32(&arguments), cursor_u8(&certain)};
    return judge_use(link, &use, (enum finding)cursor_u8(&finding), error);
}
