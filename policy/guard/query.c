/*
 * Looks at every node of a query. It goes by field names where it can, since a field of fixed type,
 * such as an arm of a UNION, does not say what its type is.
 */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

bool query_refuse(struct judge *judge, const struct tree_node *node)
{
    static const struct {
        const char *type;
        const char *command;
    } commands[] = {
        {"InsertStmt", "INSERT"},
        {"UpdateStmt", "UPDATE"},
        {"DeleteStmt", "DELETE"},
        {"MergeStmt", "MERGE"},
        {"CreateTableAsStmt", "CREATE ... AS"},
        {"RefreshMatViewStmt", "REFRESH MATERIALIZED VIEW"},
    };

    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (tree_is(node, commands[i].type))
            return judge_refuse(judge, commands[i].command, nullptr);
    return judge_refuse_command(judge);
}

static bool visit_into(struct judge *judge, const struct tree_node *)
{
    return judge_refuse_into(judge);
}

static bool visit_lock(struct judge *judge, const struct tree_node *clauses)
{
    const struct tree_node *clause = tree_get(tree_first(clauses), "LockingClause");

    if (tree_says(clause, "strength", "LCS_FORKEYSHARE"))
        return judge_refuse_lock(judge, "SELECT FOR KEY SHARE");
    if (tree_says(clause, "strength", "LCS_FORSHARE"))
        return judge_refuse_lock(judge, "SELECT FOR SHARE");
    if (tree_says(clause, "strength", "LCS_FORNOKEYUPDATE"))
        return judge_refuse_lock(judge, "SELECT FOR NO KEY UPDATE");
    return judge_refuse_lock(judge, "SELECT FOR UPDATE");
}

/* No cast but to plain text: 'role.x'::varchar(4) is another name than it seems. */
static const char *setting_name(const struct tree_node *argument)
{
    const struct tree_node *type = tree_get(argument, "TypeCast.typeName");
    struct dotted_name name = tree_name(tree_get(type, "names"));

    if (tree_has_only(type, "names typemod") && names_are_system(name.qualifier) &&
        names_have("text varchar", name.name))
        argument = tree_get(argument, "TypeCast.arg");
    return tree_text(argument, "A_Const.sval.sval");
}

static bool visit_call(struct judge *judge, const struct tree_node *funcname)
{
    struct dotted_name function = tree_name(funcname);
    const struct tree_node *call = tree_parent(funcname);
    const struct tree_node *arguments = tree_get(call, "args");
    size_t count = tree_count(arguments);

    if (tree_says(call, "agg_within_group", "true"))
        count += tree_count(tree_get(call, "agg_order"));
    if (strcmp(function.name, "set_config") != 0)
        return judge_function(judge, function, (int)count);

    const char *name = setting_name(tree_first(arguments));
    const struct tree_node *local =
        tree_get(tree_next(tree_next(tree_first(arguments))), "A_Const.boolval");
    if (judge->statement.kind != STATEMENT_QUERY || !names_are_system(function.qualifier) ||
        count != 3 || !name || !local)
        return judge_function(judge, function, ARGUMENTS_UNKNOWN);
    judge->statement.flags |= STATEMENT_READS_SETTINGS;
    return judge_change(judge, name, nullptr, tree_says(local, "boolval", "true"));
}

static bool visit_column(struct judge *judge, const struct tree_node *column)
{
    const struct tree_node *fields = tree_get(column, "fields");

    return tree_only(fields) || judge_field(judge, tree_name(fields).name);
}

static bool visit_indirection(struct judge *judge, const struct tree_node *steps)
{
    for (const struct tree_node *step = tree_first(steps); step; step = tree_next(step))
        if (!judge_field(judge, tree_text(step, "String.sval")))
            return false;
    return true;
}

static bool visit_parameter(struct judge *judge, const struct tree_node *parameter)
{
    return judge_parameter(judge, tree_number(parameter, "number"));
}

static bool visit_constant(struct judge *judge, const struct tree_node *constant)
{
    judge_literal(judge, slice_of(tree_text(constant, "sval.sval")));
    return true;
}

static bool visit_keyword_function(struct judge *judge, const struct tree_node *function)
{
    const char *op = tree_text(function, "op");

    if (op && (strstr(op, "DATE") || strstr(op, "TIME")))
        judge->statement.flags |= STATEMENT_READS_CLOCK;
    return true;
}

static bool visit_relation(struct judge *judge, const struct tree_node *relname)
{
    judge->statement.flags |= names_relation_flags(relname->text);
    return true;
}

#define KEY(literal) {literal, sizeof(literal) - 1}

static const struct {
    struct slice key;
    bool (*visit)(struct judge *judge, const struct tree_node *node);
} visitors[] = {
    {KEY("intoClause"), visit_into},         {KEY("lockingClause"), visit_lock},
    {KEY("funcname"), visit_call},           {KEY("ColumnRef"), visit_column},
    {KEY("indirection"), visit_indirection}, {KEY("ParamRef"), visit_parameter},
    {KEY("A_Const"), visit_constant},        {KEY("SQLValueFunction"), visit_keyword_function},
    {KEY("relname"), visit_relation},
};

static bool visit(struct judge *judge, const struct tree_node *node)
{
    struct slice key = {node->key, node->key_size};
    const size_t suffix = strlen("Stmt");

    if (key.size <= suffix)
        return true;
    if (memcmp(key.data + key.size - suffix, "Stmt", suffix) == 0)
        return tree_is(node, "SelectStmt") || query_refuse(judge, node);
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        if (slice_equal(key, visitors[i].key))
            return visitors[i].visit(judge, node);
    return true;
}

bool query_judge(struct judge *judge, const struct tree_node *query)
{
    for (uint32_t i = 0; query && i < query->size; i++)
        if (!visit(judge, query + i))
            return false;
    return true;
}
