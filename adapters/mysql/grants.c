#include "adapters/mysql/connection.h"

#include "protocol/values/scan.h"

/* Granted on the whole server or on its own database, any other privilege is too much. */
static const char *const reading[] = {
    "USAGE",          "SELECT",        "SHOW VIEW",           "SHOW DATABASES",
    "SHOW_ROUTINE",   "PROCESS",       "SHOW CREATE ROUTINE", "REPLICATION CLIENT",
    "BINLOG MONITOR", "SLAVE MONITOR", "REPLICA MONITOR",     nullptr,
};

/* These reach no further than a session's own locks and the routines that it is given. */
static const char *const modest[] = {"EXECUTE", "LOCK TABLES", "CREATE TEMPORARY TABLES", nullptr};

/* A line of SHOW GRANTS, without the grantee, which is followed by the password's hash. */
struct grant {
    struct slice privileges;
    struct slice object;
};

static bool split_at(struct slice *rest, const char *separator, struct slice *before)
{
    const char *found = memmem(rest->data, rest->size, separator, strlen(separator));

    if (!found)
        return false;
    *before = (struct slice){rest->data, (size_t)(found - rest->data)};
    *rest = slice_after(*rest, before->size + strlen(separator));
    return true;
}

static bool read_grant(struct slice line, struct grant *grant)
{
    return scan_word(&line, "GRANT ") && split_at(&line, " ON ", &grant->privileges) &&
           split_at(&line, " TO ", &grant->object);
}

/* The first privilege that does more than read, or a NULL slice. */
static struct slice find_excess(struct slice privileges, bool allow_modest)
{
    while (privileges.size) {
        struct slice privilege = slice_trim(scan_until(&privileges, ",("));
        if (scan_char(&privileges, '('))
            scan_until(&privileges, ")");
        scan_while(&privileges, "), ");
        if (slice_index(privilege, reading) < 0 &&
            !(allow_modest && slice_index(privilege, modest) >= 0))
            return privilege;
    }
    return (struct slice){};
}

static bool is_server_wide(struct slice object)
{
    return slice_is(object, "*.*") || slice_starts(object, "`mysql`.") ||
           slice_starts(object, "\"mysql\".");
}

static bool check_grant(const struct mysql_source *source, const struct grant *grant,
                        struct error *error)
{
    struct slice excess = find_excess(grant->privileges, true);

    if (!excess.data || !is_server_wide(grant->object) || source->allow_privileged_role)
        return true;
    error_set(error, SQLSTATE_NOT_PERMITTED, "cannot use source \"%s\": its login has %.*s on %.*s",
              source->source.name, SLICE_ARGS(excess), SLICE_ARGS(grant->object));
    return error_hint(error,
                      "Use a login that can only read: CREATE USER agent_reader IDENTIFIED BY "
                      "'...'; GRANT SELECT, SHOW VIEW ON `%s`.* TO agent_reader; or set "
                      "allow_privileged_role.",
                      source->source.database);
}

bool grants_check(const struct mysql_source *source, MYSQL *server, struct buffer *report,
                  struct error *error)
{
    /* It includes what the active roles bring. */
    MYSQL_RES *lines = mysql_query(server, "SHOW GRANTS") ? nullptr : mysql_store_result(server);
    bool accepted = true;

    if (!lines)
        return errors_translate(server, nullptr, error);
    for (MYSQL_ROW row; (row = mysql_fetch_row(lines));) {
        struct grant grant;
        if (!row[0] || !read_grant(slice_of(row[0]), &grant))
            continue;
        if (find_excess(grant.privileges, false).data)
            buffer_printf(report, "its login has %.*s on %.*s\n", SLICE_ARGS(grant.privileges),
                          SLICE_ARGS(grant.object));
        accepted = accepted && check_grant(source, &grant, error);
    }
    mysql_free_result(lines);
    return accepted;
}
