#include "policy/dialect/pragma.h"

#include "policy/dialect/lexeme.h"

/* Their argument names what to look at. */
static const char inspections[] =
    "foreign_key_check foreign_key_list index_info index_list index_xinfo integrity_check "
    "quick_check table_info table_list table_xinfo";

/* Their argument, if they take one, is a new value. */
static const char readings[] =
    "analysis_limit application_id auto_vacuum automatic_index busy_timeout cache_size "
    "cache_spill cell_size_check checkpoint_fullfsync collation_list compile_options data_version "
    "database_list defer_foreign_keys encoding foreign_keys freelist_count fullfsync "
    "function_list hard_heap_limit ignore_check_constraints journal_mode journal_size_limit "
    "legacy_alter_table locking_mode max_page_count mmap_size module_list page_count page_size "
    "pragma_list query_only read_uncommitted recursive_triggers reverse_unordered_selects "
    "schema_version secure_delete soft_heap_limit synchronous temp_store threads trusted_schema "
    "user_version wal_autocheckpoint writable_schema";

bool pragma_check(struct slice name, bool has_argument, struct error *error)
{
    if (name_among(name, inspections) || (!has_argument && name_among(name, readings)))
        return true;
    error_set(error, SQLSTATE_READ_ONLY, "cannot %s PRAGMA %.*s on a read-only source",
              has_argument ? "set" : "execute", SLICE_ARGS(name));
    return error_hint(error, "A PRAGMA can read a setting, as PRAGMA user_version does, or "
                             "describe the schema, as PRAGMA table_info(name) does.");
}
