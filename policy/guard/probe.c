/*
 * Tells a driver's look at the catalogs from a read of user data. A probe escapes ground.match, so
 * each table, function, operator, type and field in it must be one that is known to be harmless.
 */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

enum {
    /* Names are resolved by searching, and drivers' probes need far fewer steps than this. */
    SEARCH_STEPS = 1000000
};

struct search {
    const struct node *select;
    long steps; /* left; with none, nothing more is found */
};

static const struct node *find_cte_before(struct search *search, const struct node *with,
                                          const struct node *end, const char *name)
{
    for (const struct node *item = node_first(node_get(with, "ctes"));
         item && item != end && search->steps-- > 0; item = node_next(item))
        if (node_says(item, "CommonTableExpr.ctename", name))
            return node_first(item);
    return NULL;
}

/* Without RECURSIVE, a CTE sees only those before it: its own name there is a table's. */
static const struct node *find_cte(struct search *search, const struct node *relation)
{
    const char *name = node_text(relation, "relname");
    const struct node *within = NULL; /* the last CTE that the climb came out of */
    const struct node *found = NULL;

    if (node_get(relation, "schemaname"))
        return NULL;
    for (const struct node *node = relation; node > search->select && !found;) {
        const struct node *parent = node_parent(node);
        const struct node *with = node_get(parent, "withClause");
        bool partly = with == node && !node_says(with, "recursive", "true");

        search->steps -= (long)node_count(parent);
        if (search->steps <= 0)
            return NULL;
        if (node_is(parent, "ctes"))
            within = node;
        found = find_cte_before(search, with, partly ? within : NULL, name);
        node = parent;
    }
    return found;
}

const char *probe_column_name(const struct node *target)
{
    const char *label = node_text(target, "name");

    return label ? label : node_name(node_get(target, "val.ColumnRef.fields")).name;
}

static bool lists_column(struct search *search, const struct node *list, const char *name)
{
    for (const struct node *item = node_first(list); item && search->steps-- > 0;
         item = node_next(item))
        if (node_says(item, "String.sval", name) ||
            strcmp(probe_column_name(node_get(item, "ResTarget")), name) == 0)
            return true;
    return false;
}

/* Whether a FROM item is sure to have the column. */
static bool has_column(struct search *search, const struct node *item, const char *name)
{
    const struct node *cte = node_is(item, "RangeVar") ? find_cte(search, item) : NULL;
    const struct node *columns = node_get(item, "alias.colnames");
    const struct node *select =
        cte ? node_get(cte, "ctequery.SelectStmt") : node_get(item, "subquery.SelectStmt");

    while (node_get(select, "larg") && search->steps-- > 0)
        select = node_get(select, "larg");
    if (!columns)
        columns = node_get(cte, "aliascolnames");
    return lists_column(search, columns ? columns : node_get(select, "targetList"), name);
}

static bool may_be_named(const struct node *node, const char *name)
{
    if (node_is(node, "join_using_alias"))
        return node_says(node, "aliasname", name);
    if (node_get(node, "alias"))
        return node_says(node, "alias.aliasname", name);
    if (node_is(node, "RangeVar"))
        return node_says(node, "relname", name);
    if (!node_is(node, "RangeFunction"))
        return false;

    const struct node *items = node_get(node_first(node_get(node, "functions")), "List.items");
    const struct node *funcname = node_get(node_first(items), "FuncCall.funcname");
    return !funcname || strcmp(node_name(funcname).name, name) == 0;
}

/* Scopes are not told apart: whatever goes by that name, anywhere, must have the column. */
static bool is_own_column(struct search *search, struct dotted_name column)
{
    const struct node *select = search->select;
    bool found = false;

    search->steps -= select->size;
    for (const struct node *node = select; node < select + select->size; node++) {
        if (search->steps <= 0)
            return false;
        if (!may_be_named(node, column.qualifier))
            continue;
        if (!has_column(search, node, column.name))
            return false;
        found = true;
    }
    return found;
}

/* Any other field could be a call of a user's function. */
static bool is_system_field(const char *name)
{
    return !name || !*name || names_have(names_catalog_columns, name);
}

static bool is_system(const struct node *list, const char *known)
{
    struct dotted_name name = node_name(list);

    return names_are_system(name.qualifier) && names_have(known, name.name);
}

static bool is_harmless_call(const struct node *funcname)
{
    struct dotted_name name = node_name(funcname);

    if (strcmp(name.qualifier, "information_schema") == 0)
        return slice_starts(slice_of(name.name), "_pg_");
    return is_system(funcname, names_harmless_functions);
}

static bool is_harmless(struct search *search, const struct node *node)
{
    const struct node *parent = node_parent(node);

    if (node_is(node, "funcname"))
        return is_harmless_call(node);
    if (node_is(node, "names"))
        return is_system(node, names_system_types);
    if (node_is(node, "operName") || node_is(node, "useOp") ||
        (node_is(node, "name") && node_is(parent, "A_Expr")))
        return is_system(node, names_system_operators) || strstr(node_name(node).name, "BETWEEN");
    if (node_is(node, "fields") && !node_only(node))
        return is_system_field(node_name(node).name) || is_own_column(search, node_name(node));
    if (node_is(parent, "indirection"))
        return is_system_field(node_text(node, "String.sval"));
    return !node_is(node, "RangeTableSample") && !node_is(node, "RangeTableFunc") &&
           !node_is(node, "JsonTable");
}

static bool is_catalog(const struct node *relation)
{
    const char *schema = node_text(relation, "schemaname");
    const char *name = node_text(relation, "relname");

    if (schema && strcmp(schema, "information_schema") == 0)
        return names_have(names_information_views, name);
    return names_are_system(schema ? schema : "") && slice_starts(slice_of(name), "pg_") &&
           names_have(names_catalogs, name);
}

unsigned probe_flags(const struct node *select)
{
    struct search search = {select, SEARCH_STEPS};
    const struct node *end = select + select->size;
    unsigned flags = STATEMENT_TABLELESS;

    for (const struct node *node = select; node < end; node++) {
        if (!node_is(node, "relname") || find_cte(&search, node_parent(node)))
            continue;
        if (!is_catalog(node_parent(node)))
            return 0;
        flags = 0;
    }
    for (const struct node *node = select; node < end; node++)
        if (!is_harmless(&search, node))
            return flags;
    return flags | STATEMENT_PROBE;
}
