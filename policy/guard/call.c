/* Recognises the SELECTs that the proxy answers itself. */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

/* The fields that every SELECT has. */
#define PLAIN_SELECT "targetList limitOption op"

struct signature {
    const char *name;
    enum builtin function;
    size_t least; /* arguments */
    size_t most;
};

static const struct signature ground_functions[] = {
    {"check", BUILTIN_GROUND_CHECK, 2, 3},
    {"require", BUILTIN_GROUND_REQUIRE, 2, 3},
    {"fetch", BUILTIN_GROUND_FETCH, 1, 3},
    {},
};

static const struct signature system_functions[] = {
    {"pg_advisory_unlock_all", BUILTIN_ADVISORY_UNLOCK_ALL, 0, 0},
    {"version", BUILTIN_VERSION, 0, 0},
    {"current_schema", BUILTIN_CURRENT_SCHEMA, 0, 0},
    {"current_database", BUILTIN_CURRENT_DATABASE, 0, 0},
    {"current_user", BUILTIN_CURRENT_USER, 0, 0},
    {"current_setting", BUILTIN_CURRENT_SETTING, 1, 2},
    {"set_config", BUILTIN_SET_CONFIG, 3, 3},
    {},
};

static const struct {
    const char *op;
    const char *column;
    enum builtin function;
} keyword_functions[] = {
    {"SVFOP_CURRENT_SCHEMA", "current_schema", BUILTIN_CURRENT_SCHEMA},
    {"SVFOP_CURRENT_CATALOG", "current_catalog", BUILTIN_CURRENT_DATABASE},
    {"SVFOP_CURRENT_USER", "current_user", BUILTIN_CURRENT_USER},
    {"SVFOP_SESSION_USER", "session_user", BUILTIN_CURRENT_USER},
};

/* libpg_query 15 writes a negative integer as it writes zero, so the text must tell. */
static const char *integer_in_text(struct judge *judge, const struct tree_node *constant)
{
    struct scanner scanner =
        scanner_on(DIALECT_POSTGRES, slice_after(judge->parsed, constant->location));
    struct lexeme digits = scanner_take(&scanner);

    while (digits.kind == LEXEME_SYMBOL)
        digits = scanner_take(&scanner);
    while (slice_starts(digits.text, "0"))
        digits.text = slice_after(digits.text, 1);
    if (digits.kind != LEXEME_NUMBER || digits.text.size == 0 || *digits.text.data > '9')
        return "0";

    char *text =
        arena_string(&judge->arena, (struct slice){digits.text.data - 1, digits.text.size + 1});
    if (text)
        *text = '-';
    return text;
}

const char *call_constant(struct judge *judge, const struct tree_node *constant)
{
    const struct tree_node *value = tree_is(constant, "A_Const") ? tree_first(constant) : nullptr;
    const char *text = value ? tree_text(value, value->key) : nullptr;

    if (tree_is(value, "boolval"))
        return text && strcmp(text, "true") == 0 ? "true" : "false";
    if (tree_is(value, "ival") && !text)
        return integer_in_text(judge, constant);
    if (tree_is(value, "ival") || tree_is(value, "fval") || tree_is(value, "sval"))
        return judge_keep(judge, text ? text : "");
    return nullptr;
}

static const struct tree_node *without_casts(const struct tree_node *value)
{
    while (tree_is(value, "TypeCast"))
        value = tree_first(tree_get(value, "arg"));
    return value;
}

static bool add_argument(struct judge *judge, struct builtin_call *call,
                         const struct tree_node *value)
{
    struct argument *argument = &call->arguments[call->argument_count++];

    value = without_casts(value);
    if (tree_is(value, "ParamRef")) {
        long number = tree_number(value, "number");

        argument->parameter = (unsigned)number;
        return number > 0 && number <= GUARD_LIMIT_PARAMETER;
    }
    argument->literal = call_constant(judge, value);
    return argument->literal || tree_says(value, "isnull", "true");
}

static bool add_column(struct judge *judge, struct builtin_call *call, const char *name)
{
    const char *kept = judge_keep(judge, name);

    call->columns =
        arena_append(&judge->arena, call->columns, call->column_count++, &kept, sizeof kept);
    return call->columns != nullptr;
}

static bool read_call(struct judge *judge, struct builtin_call *call,
                      const struct tree_node *function, const struct signature *signature)
{
    const char *name = tree_name(tree_get(function, "funcname")).name;
    const struct tree_node *arguments = tree_get(function, "args");
    size_t count = tree_count(arguments);

    while (signature->name && strcmp(signature->name, name) != 0)
        signature++;
    if (!signature->name || count < signature->least || count > signature->most ||
        !tree_has_only(function, "funcname args funcformat"))
        return false;
    call->function = signature->function;
    for (const struct tree_node *item = tree_first(arguments); item; item = tree_next(item))
        if (!add_argument(judge, call, tree_first(item)))
            return false;
    return true;
}

/* A lone star, or plain column names. */
static bool read_columns(struct judge *judge, struct builtin_call *call,
                         const struct tree_node *targets, const char *table)
{
    for (const struct tree_node *item = tree_first(targets); item; item = tree_next(item)) {
        const struct tree_node *fields = tree_get(item, "ResTarget.val.ColumnRef.fields");
        const char *label = tree_text(item, "ResTarget.name");
        struct dotted_name column = tree_name(fields);

        if (!fields || tree_count(fields) > 2 || (label && strcmp(label, column.name) != 0) ||
            (*column.qualifier && strcmp(column.qualifier, table) != 0))
            return false;
        if (!*column.name)
            return tree_only(targets) != nullptr;
        if (!add_column(judge, call, column.name))
            return false;
    }
    return targets != nullptr;
}

static bool read_ground(struct judge *judge, struct builtin_call *call,
                        const struct tree_node *select)
{
    const struct tree_node *range =
        tree_get(tree_only(tree_get(select, "fromClause")), "RangeFunction");
    const struct tree_node *items = tree_get(tree_only(tree_get(range, "functions")), "List.items");
    const struct tree_node *function = tree_get(tree_first(items), "FuncCall");
    struct dotted_name name = tree_name(tree_get(function, "funcname"));
    const char *alias = tree_text(range, "alias.aliasname");

    return strcmp(name.qualifier, "ground") == 0 &&
           tree_has_only(select, PLAIN_SELECT " fromClause") &&
           tree_has_only(range, "functions alias") && !tree_get(range, "alias.colnames") &&
           read_call(judge, call, function, ground_functions) &&
           read_columns(judge, call, tree_get(select, "targetList"), alias ? alias : name.name);
}

/* Returns the name that PostgreSQL gives the column, or NULL if the value is no builtin. */
static const char *read_value(struct judge *judge, struct builtin_call *call,
                              const struct tree_node *value)
{
    struct dotted_name name = tree_name(tree_get(value, "FuncCall.funcname"));

    if (names_are_system(name.qualifier) &&
        read_call(judge, call, tree_get(value, "FuncCall"), system_functions))
        return name.name;
    for (size_t i = 0; i < COUNT_OF(keyword_functions); i++)
        if (tree_says(value, "SQLValueFunction.op", keyword_functions[i].op)) {
            call->function = keyword_functions[i].function;
            return keyword_functions[i].column;
        }
    if (judge->options->dialect != DIALECT_NONE || !tree_get(value, "A_Const.ival"))
        return nullptr;
    call->function = BUILTIN_CONSTANT;
    return add_argument(judge, call, tree_first(value)) ? "?column?" : nullptr;
}

static bool read_change(struct judge *judge, const struct builtin_call *call)
{
    const char *name = call->arguments[0].literal;
    const char *local = call->arguments[2].literal;

    return name && local && names_have("true false", local) &&
           judge_change(judge, name, nullptr, strcmp(local, "true") == 0);
}

static bool read_scalar(struct judge *judge, struct builtin_call *call,
                        const struct tree_node *select)
{
    const struct tree_node *target = tree_first(tree_only(tree_get(select, "targetList")));
    const char *label = tree_text(target, "name");

    if (!tree_has_only(select, PLAIN_SELECT))
        return false;
    const char *column = read_value(judge, call, tree_get(target, "val"));
    if (!column || (judge->options->dialect == DIALECT_POSTGRES &&
                    call->function != BUILTIN_ADVISORY_UNLOCK_ALL))
        return false;
    return add_column(judge, call, label ? label : column) &&
           (call->function != BUILTIN_SET_CONFIG || read_change(judge, call));
}

/* WHERE oid = to_regtype(x), oid = x::regtype, or typname = 'hstore'. */
static const struct tree_node *type_sought(const struct tree_node *select)
{
    const struct tree_node *test = tree_get(select, "whereClause.A_Expr");
    const struct tree_node *value = tree_get(test, "rexpr");
    const char *column = tree_name(tree_get(test, "lexpr.ColumnRef.fields")).name;

    if (strcmp(tree_name(tree_get(test, "name")).name, "=") != 0)
        return nullptr;
    if (strcmp(column, "typname") == 0 && tree_says(value, "A_Const.sval.sval", "hstore"))
        return tree_first(value);
    if (strcmp(tree_name(tree_get(value, "FuncCall.funcname")).name, "to_regtype") == 0)
        return tree_first(tree_only(tree_get(value, "FuncCall.args")));
    if (strcmp(tree_name(tree_get(value, "TypeCast.typeName.names")).name, "regtype") == 0)
        return tree_first(value);
    return nullptr;
}

/* SELECT oid, typelem, typtype FROM pg_type WHERE oid = $1. */
static const struct tree_node *type_described(const struct tree_node *select)
{
    static const char *const columns[] = {"oid", "typelem", "typtype"};
    const struct tree_node *test = tree_get(select, "whereClause.A_Expr");
    const struct tree_node *item = tree_first(tree_get(select, "targetList"));

    for (size_t i = 0; i < COUNT_OF(columns); i++, item = tree_next(item))
        if (strcmp(tree_name(tree_get(item, "ResTarget.val.ColumnRef.fields")).name, columns[i]) !=
            0)
            return nullptr;
    bool by_oid = strcmp(tree_name(tree_get(test, "name")).name, "=") == 0 &&
                  strcmp(tree_name(tree_get(test, "lexpr.ColumnRef.fields")).name, "oid") == 0;
    return by_oid && !item ? tree_get(test, "rexpr.ParamRef") : nullptr;
}

static bool read_type_query(struct judge *judge, struct builtin_call *call,
                            const struct tree_node *select)
{
    const struct tree_node *from = tree_only(tree_get(select, "fromClause"));
    const struct tree_node *targets = tree_get(select, "targetList");
    const struct tree_node *described = type_described(select);

    if (!tree_says(from, "RangeVar.relname", "pg_type") &&
        !tree_says(from, "JoinExpr.larg.RangeVar.relname", "pg_type"))
        return false;
    if (!tree_has_only(select, PLAIN_SELECT " fromClause whereClause sortClause") ||
        !(exempt_flags(select) & STATEMENT_EXEMPT) ||
        !add_argument(judge, call, described ? described : type_sought(select)))
        return false;
    call->function = described ? BUILTIN_TYPE_KIND : BUILTIN_TYPE_SEARCH;
    for (const struct tree_node *item = tree_first(targets); item; item = tree_next(item)) {
        const char *name = tree_target_name(tree_first(item));

        if (!*name || !add_column(judge, call, name))
            return false;
    }
    return targets != nullptr;
}

static bool read_any(struct judge *judge, struct builtin_call *call, const struct tree_node *select)
{
    if (!tree_get(select, "fromClause"))
        return read_scalar(judge, call, select);
    if (tree_get(tree_first(tree_get(select, "fromClause")), "RangeFunction"))
        return read_ground(judge, call, select);
    return judge->options->dialect != DIALECT_POSTGRES && read_type_query(judge, call, select);
}

bool call_recognise(struct judge *judge, const struct tree_node *select)
{
    struct statement *statement = &judge->statement;
    struct builtin_call call = {};

    if (!read_any(judge, &call, select))
        return false;
    statement->kind = STATEMENT_CALL;
    statement->call = call;
    for (size_t i = 0; i < call.argument_count; i++)
        if (call.arguments[i].parameter > statement->parameter_count)
            statement->parameter_count = call.arguments[i].parameter;
    if (call.function >= BUILTIN_ADVISORY_UNLOCK_ALL)
        statement->flags |= STATEMENT_EXEMPT | STATEMENT_TABLELESS;
    if (call.function == BUILTIN_CURRENT_SETTING || call.function == BUILTIN_SET_CONFIG)
        statement->flags |= STATEMENT_READS_SETTINGS;
    return true;
}
