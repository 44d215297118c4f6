/*
 * Looks at every node of a query. It goes by field names where it can, since a field of fixed type,
 * such as an arm of a UNION, does not say what its type is.
 */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

bool query_refuse(struct judge *judge, const struct twig *node)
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
        if (twig_is(node, commands[i].type))
            return judge_refuse(judge, commands[i].command, NULL);
    return judge_refuse_command(judge);
}

static bool visit_into(struct judge *judge, const struct twig *clause)
{
    (void)clause;
    return judge_refuse_into(judge);
}

static bool visit_lock(struct judge *judge, const struct twig *clauses)
{
    const struct twig *clause = twig_get(twig_first(clauses), "LockingClause");

    if (twig_says(clause, "strength", "LCS_FORKEYSHARE"))
        return judge_refuse_lock(judge, "SELECT FOR KEY SHARE");
    if (twig_says(clause, "strength", "LCS_FORSHARE"))
        return judge_refuse_lock(judge, "SELECT FOR SHARE");
    if (twig_says(clause, "strength", "LCS_FORNOKEYUPDATE"))
        return judge_refuse_lock(judge, "SELECT FOR NO KEY UPDATE");
    return judge_refuse_lock(judge, "SELECT FOR UPDATE");
}

/* No cast but to plain text: 'role.x'::varchar(4) is another name than it seems. */
static const char *setting_name(const struct twig *argument)
{
    const struct twig *type = twig_get(argument, "TypeCast.typeName");
    struct dotted_name name = twig_name(twig_get(type, "names"));

    if (twig_has_only(type, "names typemod") && names_are_system(name.qualifier) &&
        names_have("text varchar", name.name))
        argument = twig_get(argument, "TypeCast.arg");
    return twig_text(argument, "A_Const.sval.sval");
}

static bool visit_call(struct judge *judge, const struct twig *funcname)
{
    struct dotted_name function = twig_name(funcname);
    const struct twig *call = twig_parent(funcname);
    const struct twig *arguments = twig_get(call, "args");
    size_t count = twig_count(arguments);

    if (twig_says(call, "agg_within_group", "true"))
        count += twig_count(twig_get(call, "agg_order"));
    if (strcmp(function.name, "set_config") != 0)
        return judge_function(judge, function, (int)count);

    const char *name = setting_name(twig_first(arguments));
    const struct twig *local =
        twig_get(twig_next(twig_next(twig_first(arguments))), "A_Const.boolval");
    if (judge->statement.kind != STATEMENT_QUERY || !names_are_system(function.qualifier) ||
        count != 3 || !name || !local)
        return judge_function(judge, function, ARGUMENTS_UNKNOWN);
    judge->statement.flags |= STATEMENT_READS_SETTINGS;
    return judge_change(judge, name, NULL, twig_says(local, "boolval", "true"));
}

static bool visit_column(struct judge *judge, const struct twig *column)
{
    const struct twig *fields = twig_get(column, "fields");

    return twig_only(fields) || judge_field(judge, twig_name(fields).name);
}

static bool visit_indirection(struct judge *judge, const struct twig *steps)
{
    for (const struct twig *step = twig_first(steps); step; step = twig_next(step))
        if (!judge_field(judge, twig_text(step, "String.sval")))
            return false;
    return true;
}

static bool visit_parameter(struct judge *judge, const struct twig *parameter)
{
    return judge_parameter(judge, twig_number(parameter, "number"));
}

static bool visit_constant(struct judge *judge, const struct twig *constant)
{
    judge_literal(judge, slice_of(twig_text(constant, "sval.sval")));
    return true;
}

static bool visit_keyword_function(struct judge *judge, const struct twig *function)
{
    const char *op = twig_text(function, "op");

    if (op && (strstr(op, "DATE") || strstr(op, "TIME")))
        judge->statement.flags |= STATEMENT_READS_CLOCK;
    return true;
}

static bool visit_relation(struct judge *judge, const struct twig *relname)
{
    judge->statement.flags |= names_relation_flags(relname->text);
    return true;
}

#define KEY(literal)                 \
    {                                \
        literal, sizeof(literal) - 1 \
    }

static const struct {
    struct slice key;
    bool (*visit)(struct judge *judge, const struct twig *node);
} visitors[] = {
    {KEY("intoClause"), visit_into},         {KEY("lockingClause"), visit_lock},
    {KEY("funcname"), visit_call},           {KEY("ColumnRef"), visit_column},
    {KEY("indirection"), visit_indirection}, {KEY("ParamRef"), visit_parameter},
    {KEY("A_Const"), visit_constant},        {KEY("SQLValueFunction"), visit_keyword_function},
    {KEY("relname"), visit_relation},
};

static bool visit(struct judge *judge, const struct twig *node)
{
    struct slice key = {node->key, node->key_size};
    const size_t suffix = strlen("Stmt");

    if (key.size <= suffix)
        return true;
    if (memcmp(key.data + key.size - suffix, "Stmt", suffix) == 0)
        return twig_is(node, "SelectStmt") || query_refuse(judge, node);
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        if (slice_equal(key, visitors[i].key))
            return visitors[i].visit(judge, node);
    return true;
}

bool query_judge(struct judge *judge, const struct twig *query)
{
    for (uint32_t i = 0; query && i < query->size; i++)
        if (!visit(judge, query + i))
            return false;
    return true;
}
