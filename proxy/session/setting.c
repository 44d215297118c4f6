#include "proxy/session/setting.h"

#include "adapters/request.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static bool keep(char value[SETTING_VALUE_BYTES], const char *text)
{
    (void)snprintf(value, SETTING_VALUE_BYTES, "%s", text);
    return true;
}

/* Leaves the name to whoever knows it; see transaction_change(). */
static bool invalid(const char *text, struct error *error)
{
    return error_set(error, SQLSTATE_BAD_PARAMETER, "\"%s\"", text);
}

static bool check_name(const char *text, const struct setting_bounds *,
                       char value[SETTING_VALUE_BYTES], struct error *)
{
    keep(value, text);
    for (char *c = value; *c; c++)
        if (!isascii(*c) || !isprint((unsigned char)*c))
            *c = '?';
    return true;
}

static bool check_boolean(const char *text, const struct setting_bounds *,
                          char value[SETTING_VALUE_BYTES], struct error *error)
{
    static const char *const words[] = {"on", "off", "true", "false", "yes", "no", "1", "0"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (*text && strcasecmp(text, "o") != 0 && slice_starts_folded(slice_of(words[i]), text))
            return keep(value, words[i % 2]);
    return invalid(text, error);
}

static bool check_strings(const char *text, const struct setting_bounds *bounds,
                          char value[SETTING_VALUE_BYTES], struct error *error)
{
    if (!check_boolean(text, bounds, value, error))
        return false;
    if (strcmp(value, "on") == 0)
        return true;
    error_set(error, SQLSTATE_UNSUPPORTED, "cannot turn off standard_conforming_strings");
    return error_hint(error, "Write E'...' where backslashes are escapes.");
}

enum isolation setting_isolation(const char *value)
{
    enum isolation level = ISOLATION_SERIALIZABLE;

    while (level != ISOLATION_UNSTATED && strcasecmp(value, isolation_names[level]) != 0)
        level--;
    return level;
}

static bool check_isolation(const char *text, const struct setting_bounds *,
                            char value[SETTING_VALUE_BYTES], struct error *error)
{
    enum isolation level = setting_isolation(text);

    return level == ISOLATION_UNSTATED ? invalid(text, error) : keep(value, isolation_names[level]);
}

static const struct {
    const char *name;
    double milliseconds;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000},
             {"ms", 1},       {"us", 0.001},  {"", 1}};

/* Negative if it is no duration. */
int setting_milliseconds(const char *value)
{
    char *end;
    double number = strtod(value, &end);

    for (size_t i = 0; end != value && i < COUNT_OF(units); i++) {
        double milliseconds = number * units[i].milliseconds;
        if (slice_is(slice_trim(slice_of(end)), units[i].name))
            return milliseconds >= 0 && milliseconds <= INT_MAX ? (int)(milliseconds + 0.5) : -1;
    }
    return -1;
}

void setting_print_duration(int milliseconds, char value[SETTING_VALUE_BYTES])
{
    size_t i = 0;

    while (milliseconds % (int)units[i].milliseconds)
        i++;
    (void)snprintf(value, SETTING_VALUE_BYTES, "%d%s", milliseconds / (int)units[i].milliseconds,
                   milliseconds ? units[i].name : "");
}

static bool check_duration(const char *text, const struct setting_bounds *,
                           char value[SETTING_VALUE_BYTES], struct error *error)
{
    int milliseconds = setting_milliseconds(text);

    if (milliseconds < 0)
        return invalid(text, error);
    setting_print_duration(milliseconds, value);
    return true;
}

/* Drivers ask for no limit in all innocence. They get the Source's. */
static bool check_timeout(const char *text, const struct setting_bounds *bounds,
                          char value[SETTING_VALUE_BYTES], struct error *error)
{
    if (!check_duration(text, bounds, value, error))
        return false;
    int asked = setting_milliseconds(value);
    if (bounds->timeout_ms && (asked == 0 || asked > bounds->timeout_ms))
        setting_print_duration(bounds->timeout_ms, value);
    return true;
}

/* Names match as PostgreSQL matches them: by letters and digits alone. */
static bool names_encoding(const char *text, const char *name)
{
    for (;; text++, name++) {
        while (*text && !isalnum((unsigned char)*text))
            text++;
        name += *name == '_';
        if (toupper((unsigned char)*text) != *name || !*name)
            return !*text && !*name;
    }
}

/* In each of these a byte below 128 is always that ASCII character, so none can hide a quote. */
static const char *const safe_encodings[][2] = {
    {"UTF8", "UNICODE"},
    {"SQL_ASCII"},
    {"LATIN1", "ISO88591"},
    {"LATIN2", "ISO88592"},
    {"LATIN3", "ISO88593"},
    {"LATIN4", "ISO88594"},
    {"LATIN5", "ISO88599"},
    {"LATIN6", "ISO885910"},
    {"LATIN7", "ISO885913"},
    {"LATIN8", "ISO885914"},
    {"LATIN9", "ISO885915"},
    {"LATIN10", "ISO885916"},
    {"ISO_8859_5"},
    {"ISO_8859_6"},
    {"ISO_8859_7"},
    {"ISO_8859_8"},
    {"WIN866", "WINDOWS866"},
    {"WIN874", "WINDOWS874"},
    {"WIN1250", "WINDOWS1250"},
    {"WIN1251", "WINDOWS1251"},
    {"WIN1252", "WINDOWS1252"},
    {"WIN1253", "WINDOWS1253"},
    {"WIN1254", "WINDOWS1254"},
    {"WIN1255", "WINDOWS1255"},
    {"WIN1256", "WINDOWS1256"},
    {"WIN1257", "WINDOWS1257"},
    {"WIN1258", "WINDOWS1258"},
    {"KOI8R", "KOI8"},
    {"KOI8U"},
    {"EUC_CN"},
    {"EUC_JP"},
    {"EUC_KR"},
    {"EUC_TW"},
};

static bool check_encoding(const char *text, const struct setting_bounds *bounds,
                           char value[SETTING_VALUE_BYTES], struct error *error)
{
    size_t count = bounds->has_session ? COUNT_OF(safe_encodings) : 1;

    for (size_t i = 0; i < count; i++) {
        const char *const *names = safe_encodings[i];
        if (names_encoding(text, names[0]) || (names[1] && names_encoding(text, names[1])))
            return keep(value, names[0]);
    }
    error_set(error, SQLSTATE_UNSUPPORTED, "client encoding \"%s\" is not supported", text);
    return error_hint(error, "Use UTF8.");
}

/* Asked only where no PostgreSQL server prints the dates. */
static bool check_date_style(const char *text, const struct setting_bounds *,
                             char value[SETTING_VALUE_BYTES], struct error *error)
{
    if (strcasestr(text, "iso"))
        return keep(value, "ISO, MDY");
    return error_set(error, SQLSTATE_UNSUPPORTED, "this source prints dates only in ISO style");
}

const struct setting setting_table[] = {
    {"application_name", SCOPE_PROXY, "", true, check_name},
    {"client_encoding", SCOPE_ENCODING, "UTF8", true, check_encoding},
    {"statement_timeout", SCOPE_PROXY, "0", false, check_timeout},
    {"default_transaction_isolation", SCOPE_PROXY, "read committed", false, check_isolation},
    {"default_transaction_deferrable", SCOPE_PROXY, "off", false, check_boolean},
    {"transaction_isolation", SCOPE_TRANSACTION, nullptr, false, check_isolation},
    {"transaction_deferrable", SCOPE_TRANSACTION, nullptr, false, check_boolean},
    {"default_transaction_read_only", SCOPE_FIXED, "on", true, check_boolean},
    {"transaction_read_only", SCOPE_FIXED, "on", false, check_boolean},
    {"standard_conforming_strings", SCOPE_FIXED, "on", true, check_strings},
    {"idle_in_transaction_session_timeout", SCOPE_NOBODY, "0", false, check_duration},
    {"idle_session_timeout", SCOPE_NOBODY, "0", false, check_duration},
    {"transaction_timeout", SCOPE_NOBODY, "0", false, check_duration},

    {"DateStyle", SCOPE_SOURCE, "ISO, MDY", true, check_date_style},
    {"IntervalStyle", SCOPE_SOURCE, "postgres", true},
    {"TimeZone", SCOPE_SOURCE, "UTC", true},
    {"search_path", SCOPE_SOURCE, "public"},
    {"extra_float_digits", SCOPE_SOURCE, "1"},
    {"client_min_messages", SCOPE_SOURCE, "notice"},
    {"bytea_output", SCOPE_SOURCE, "hex"},
    {"lock_timeout", SCOPE_SOURCE, "0"},
    {"array_nulls"},
    {"check_function_bodies"},
    {"constraint_exclusion"},
    {"cpu_*"},
    {"cursor_tuple_fraction"},
    {"default_table_access_method"},
    {"default_tablespace"},
    {"default_text_search_config"},
    {"effective_cache_size"},
    {"enable_*"},
    {"escape_string_warning"},
    {"from_collapse_limit"},
    {"geqo*"},
    {"gin_fuzzy_search_limit"},
    {"hash_mem_multiplier"},
    {"jit"},
    {"jit_above_cost"},
    {"jit_inline_above_cost"},
    {"jit_optimize_above_cost"},
    {"join_collapse_limit"},
    {"lc_monetary"},
    {"lc_numeric"},
    {"lc_time"},
    {"max_parallel_workers_per_gather"},
    {"min_parallel_*"},
    {"parallel_*"},
    {"plan_cache_mode"},
    {"quote_all_identifiers"},
    {"random_page_cost"},
    {"row_security"},
    {"seq_page_cost"},
    {"synchronize_seqscans"},
    {"synchronous_commit"},
    {"timezone_abbreviations"},
    {"transform_null_equals"},
    {"work_mem"},
    {"xmlbinary"},
    {"xmloption"},
    {nullptr},
};

/* Dotted names are the application's own, except the proxy's and those that reach the server. */
static const char *const guarded_prefixes[] = {
    "ground.", "anon.", "auto_explain.", "pg_stat_statements.", "pgaudit.", "pljava.", "plperl.",
    "pltcl.",  "plv8.", "postgis.",
};

static const struct setting *find_custom(const char *name)
{
    static const struct setting custom = {"*", SCOPE_SOURCE};

    for (size_t i = 0; i < COUNT_OF(guarded_prefixes); i++)
        if (slice_starts_folded(slice_of(name), guarded_prefixes[i]))
            return nullptr;
    return &custom;
}

const struct setting *setting_find(const char *name)
{
    if (strchr(name, '.'))
        return find_custom(name);
    for (const struct setting *row = setting_table; row->name; row++) {
        size_t size = strcspn(row->name, "*");
        if (strncasecmp(name, row->name, size) == 0 && (row->name[size] || !name[size]))
            return row;
    }
    return nullptr;
}

const struct setting *setting_permit(const char *name, struct error *error)
{
    const struct setting *setting = setting_find(name);

    if (setting)
        return setting;
    error_set(error, SQLSTATE_READ_ONLY, "cannot set parameter \"%s\" on a read-only connection",
              name);
    if (slice_starts_folded(slice_of(name), "ground."))
        error_hint(error, "It is fixed for the life of the connection. Give it when connecting.");
    else
        error_hint(error, "Settings that only shape a query or its output can be set, such as "
                          "search_path, TimeZone and the planner's.");
    return nullptr;
}
