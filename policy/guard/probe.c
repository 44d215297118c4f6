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
    const struct twig *select;
    long steps; /* left; with none, nothing more is found */
};

static const struct twig *find_cte_before(struct search *search, const struct twig *with,
                                          const struct twig *end, const char *name)
{
    for (const struct twig *item = twig_first(twig_get(with, "ctes"));
         item && item != end && search->steps-- > 0; item = twig_next(item))
        if (twig_says(item, "CommonTableExpr.ctename", name))
            return twig_first(item);
    return NULL;
}

/* Without RECURSIVE, a CTE sees only those before it: its own name there is a table's. */
static const struct twig *find_cte(struct search *search, const struct twig *relation)
{
    const char *name = twig_text(relation, "relname");
    const struct twig *within = NULL; /* the last CTE that the climb came out of */
    const struct twig *found = NULL;

    if (twig_get(relation, "schemaname"))
        return NULL;
    for (const struct twig *node = relation; node > search->select && !found;) {
        const struct twig *parent = twig_parent(node);
        const struct twig *with = twig_get(parent, "withClause");
        bool partly = with == node && !twig_says(with, "recursive", "true");

        search->steps -= (long)twig_count(parent);
        if (search->steps <= 0)
            return NULL;
        if (twig_is(parent, "ctes"))
            within = node;
        found = find_cte_before(search, with, partly ? within : NULL, name);
        node = parent;
    }
    return found;
}

const char *probe_column_name(const struct twig *target)
{
    const char *label = twig_text(target, "name");

    return label ? label : twig_name(twig_get(target, "val.ColumnRef.fields")).name;
}

static bool lists_column(struct search *search, const struct twig *list, const char *name)
{
    for (const struct twig *item = twig_first(list); item && search->steps-- > 0;
         item = twig_next(item))
        if (twig_says(item, "String.sval", name) ||
            strcmp(probe_column_name(twig_get(item, "ResTarget")), name) == 0)
            return true;
    return false;
}

/* Whether a FROM item is sure to have the column. */
static bool has_column(struct search *search, const struct twig *item, const char *name)
{
    const struct twig *cte = twig_is(item, "RangeVar") ? find_cte(search, item) : NULL;
    const struct twig *columns = twig_get(item, "alias.colnames");
    const struct twig *select =
        cte ? twig_get(cte, "ctequery.SelectStmt") : twig_get(item, "subquery.SelectStmt");

    while (twig_get(select, "larg") && search->steps-- > 0)
        select = twig_get(select, "larg");
    if (!columns)
        columns = twig_get(cte, "aliascolnames");
    return lists_column(search, columns ? columns : twig_get(select, "targetList"), name);
}

static bool may_be_named(const struct twig *node, const char *name)
{
    if (twig_is(node, "join_using_alias"))
        return twig_says(node, "aliasname", name);
    if (twig_get(node, "alias"))
        return twig_says(node, "alias.aliasname", name);
    if (twig_is(node, "RangeVar"))
        return twig_says(node, "relname", name);
    if (!twig_is(node, "RangeFunction"))
        return false;

    const struct twig *items = twig_get(twig_first(twig_get(node, "functions")), "List.items");
    const struct twig *funcname = twig_get(twig_first(items), "FuncCall.funcname");
    return !funcname || strcmp(twig_name(funcname).name, name) == 0;
}

/* Scopes are not told apart: whatever goes by that name, anywhere, must have the column. */
static bool is_own_column(struct search *search, struct dotted_name column)
{
    const struct twig *select = search->select;
    bool found = false;

    search->steps -= select->size;
    for (const struct twig *node = select; node < select + select->size; node++) {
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

static bool is_system(const struct twig *list, const char *known)
{
    struct dotted_name name = twig_name(list);

    return names_are_system(name.qualifier) && names_have(known, name.name);
}

static bool is_harmless_call(const struct twig *funcname)
{
    struct dotted_name name = twig_name(funcname);

    if (strcmp(name.qualifier, "information_schema") == 0)
        return slice_starts(slice_of(name.name), "_pg_");
    return is_system(funcname, names_harmless_functions);
}

static bool is_harmless(struct search *search, const struct twig *node)
{
    const struct twig *parent = twig_parent(node);

    if (twig_is(node, "funcname"))
        return is_harmless_call(node);
    if (twig_is(node, "names"))
        return is_system(node, names_system_types);
    if (twig_is(node, "operName") || twig_is(node, "useOp") ||
        (twig_is(node, "name") && twig_is(parent, "A_Expr")))
        return is_system(node, names_system_operators) || strstr(twig_name(node).name, "BETWEEN");
    if (twig_is(node, "fields") && !twig_only(node))
        return is_system_field(twig_name(node).name) || is_own_column(search, twig_name(node));
    if (twig_is(parent, "indirection"))
        return is_system_field(twig_text(node, "String.sval"));
    return !twig_is(node, "RangeTableSample") && !twig_is(node, "RangeTableFunc") &&
           !twig_is(node, "JsonTable");
}

static bool is_catalog(const struct twig *relation)
{
    const char *schema = twig_text(relation, "schemaname");
    const char *name = twig_text(relation, "relname");

    if (schema && strcmp(schema, "information_schema") == 0)
        return names_have(names_information_views, name);
    return names_are_system(schema ? schema : "") && slice_starts(slice_of(name), "pg_") &&
           names_have(names_catalogs, name);
}

unsigned probe_flags(const struct twig *select)
{
    struct search search = {select, SEARCH_STEPS};
    const struct twig *end = select + select->size;
    unsigned flags = STATEMENT_TABLELESS;

    for (const struct twig *node = select; node < end; node++) {
        if (!twig_is(node, "relname") || find_cte(&search, twig_parent(node)))
            continue;
        if (!is_catalog(twig_parent(node)))
            return 0;
        flags = 0;
    }
    for (const struct twig *node = select; node < end; node++)
        if (!is_harmless(&search, node))
            return flags;
    return flags | STATEMENT_PROBE;
}
