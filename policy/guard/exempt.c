/*
 * Tells a driver's look at the catalogs from a read of user data. The first is exempt from a match,
 * so each table, function, operator, type and field in it must be known to be harmless.
 */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

enum {
    /* Names are resolved by searching, and drivers' queries need far fewer steps than this. */
    SEARCH_STEPS = 1000000
};

struct search {
    const struct tree_node *select;
    long steps; /* left; with none, nothing more is found */
};

static const struct tree_node *find_cte_before(struct search *search, const struct tree_node *with,
                                               const struct tree_node *end, const char *name)
{
    for (const struct tree_node *item = tree_first(tree_get(with, "ctes"));
         item && item != end && search->steps-- > 0; item = tree_next(item))
        if (tree_says(item, "CommonTableExpr.ctename", name))
            return tree_first(item);
    return nullptr;
}

/* Without RECURSIVE, a CTE sees only those before it: its own name there is a table's. */
static const struct tree_node *find_cte(struct search *search, const struct tree_node *relation)
{
    const char *name = tree_text(relation, "relname");
    const struct tree_node *within = nullptr; /* the last CTE that the climb came out of */
    const struct tree_node *found = nullptr;

    if (tree_get(relation, "schemaname"))
        return nullptr;
    for (const struct tree_node *node = relation; node > search->select && !found;) {
        const struct tree_node *parent = tree_parent(node);
        const struct tree_node *with = tree_get(parent, "withClause");
        bool partly = with == node && !tree_says(with, "recursive", "true");

        search->steps -= (long)tree_count(parent);
        if (search->steps <= 0)
            return nullptr;
        if (tree_is(parent, "ctes"))
            within = node;
        found = find_cte_before(search, with, partly ? within : nullptr, name);
        node = parent;
    }
    return found;
}

static bool lists_column(struct search *search, const struct tree_node *list, const char *name)
{
    for (const struct tree_node *item = tree_first(list); item && search->steps-- > 0;
         item = tree_next(item))
        if (tree_says(item, "String.sval", name) ||
            strcmp(tree_target_name(tree_get(item, "ResTarget")), name) == 0)
            return true;
    return false;
}

/* Whether a FROM item is sure to have the column. */
static bool has_column(struct search *search, const struct tree_node *item, const char *name)
{
    const struct tree_node *cte = tree_is(item, "RangeVar") ? find_cte(search, item) : nullptr;
    const struct tree_node *columns = tree_get(item, "alias.colnames");
    const struct tree_node *select =
        cte ? tree_get(cte, "ctequery.SelectStmt") : tree_get(item, "subquery.SelectStmt");

    while (tree_get(select, "larg") && search->steps-- > 0)
        select = tree_get(select, "larg");
    if (!columns)
        columns = tree_get(cte, "aliascolnames");
    return lists_column(search, columns ? columns : tree_get(select, "targetList"), name);
}

static bool may_be_named(const struct tree_node *node, const char *name)
{
    if (tree_is(node, "join_using_alias"))
        return tree_says(node, "aliasname", name);
    if (tree_get(node, "alias"))
        return tree_says(node, "alias.aliasname", name);
    if (tree_is(node, "RangeVar"))
        return tree_says(node, "relname", name);
    if (!tree_is(node, "RangeFunction"))
        return false;

    const struct tree_node *items = tree_get(tree_first(tree_get(node, "functions")), "List.items");
    const struct tree_node *funcname = tree_get(tree_first(items), "FuncCall.funcname");
    return !funcname || strcmp(tree_name(funcname).name, name) == 0;
}

/* Scopes are not told apart: whatever goes by that name, anywhere, must have the column. */
static bool is_own_column(struct search *search, struct dotted_name column)
{
    const struct tree_node *select = search->select;
    bool found = false;

    search->steps -= select->size;
    for (const struct tree_node *node = select; node < select + select->size; node++) {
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

static bool is_system(const struct tree_node *list, const char *known)
{
    struct dotted_name name = tree_name(list);

    return names_are_system(name.qualifier) && names_have(known, name.name);
}

static bool is_harmless_call(const struct tree_node *funcname)
{
    struct dotted_name name = tree_name(funcname);

    if (strcmp(name.qualifier, "information_schema") == 0)
        return slice_starts(slice_of(name.name), "_pg_");
    return is_system(funcname, names_harmless_functions);
}

static bool is_harmless(struct search *search, const struct tree_node *node)
{
    const struct tree_node *parent = tree_parent(node);

    if (tree_is(node, "funcname"))
        return is_harmless_call(node);
    if (tree_is(node, "names"))
        return is_system(node, names_system_types);
    if (tree_is(node, "operName") || tree_is(node, "useOp") ||
        (tree_is(node, "name") && tree_is(parent, "A_Expr")))
        return is_system(node, names_system_operators) || strstr(tree_name(node).name, "BETWEEN");
    if (tree_is(node, "fields") && !tree_only(node))
        return is_system_field(tree_name(node).name) || is_own_column(search, tree_name(node));
    if (tree_is(parent, "indirection"))
        return is_system_field(tree_text(node, "String.sval"));
    return !tree_is(node, "RangeTableSample") && !tree_is(node, "RangeTableFunc") &&
           !tree_is(node, "JsonTable");
}

static bool is_catalog(const struct tree_node *relation)
{
    const char *schema = tree_text(relation, "schemaname");
    const char *name = tree_text(relation, "relname");

    if (schema && strcmp(schema, "information_schema") == 0)
        return names_have(names_information_views, name);
    return names_are_system(schema ? schema : "") && slice_starts(slice_of(name), "pg_") &&
           names_have(names_catalogs, name);
}

unsigned exempt_flags(const struct tree_node *select)
{
    struct search search = {select, SEARCH_STEPS};
    const struct tree_node *end = select + select->size;
    unsigned flags = STATEMENT_TABLELESS;

    for (const struct tree_node *node = select; node < end; node++) {
        if (!tree_is(node, "relname") || find_cte(&search, tree_parent(node)))
            continue;
        if (!is_catalog(tree_parent(node)))
            return 0;
        flags = 0;
    }
    for (const struct tree_node *node = select; node < end; node++)
        if (!is_harmless(&search, node))
            return flags;
    return flags | STATEMENT_EXEMPT;
}

/* The name of a catalog or function that only the search path makes PostgreSQL's own; else "". */
static const char *unqualified_name(const struct tree_node *node)
{
    if (tree_is(node, "funcname") && tree_only(node))
        return tree_name(node).name;
    if (tree_is(node, "relname") && !tree_get(tree_parent(node), "schemaname") &&
        names_have(names_catalogs, node->text))
        return node->text;
    return "";
}

void exempt_judge(struct judge *judge, const struct tree_node *select)
{
    struct statement *statement = &judge->statement;

    statement->flags |= exempt_flags(select);
    if (!(statement->flags & STATEMENT_EXEMPT))
        return;
    for (const struct tree_node *node = select; node < select + select->size; node++) {
        const char *name = unqualified_name(node);

        if (*name && !(statement->presumed && names_have(statement->presumed, name)))
            statement->presumed = arena_join(&judge->arena, statement->presumed, name);
    }
}
