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
    {0},
};

static const struct signature system_functions[] = {
    {"pg_advisory_unlock_all", BUILTIN_ADVISORY_UNLOCK_ALL, 0, 0},
    {"version", BUILTIN_VERSION, 0, 0},
    {"current_schema", BUILTIN_CURRENT_SCHEMA, 0, 0},
    {"current_database", BUILTIN_CURRENT_DATABASE, 0, 0},
    {"current_user", BUILTIN_CURRENT_USER, 0, 0},
    {"current_setting", BUILTIN_CURRENT_SETTING, 1, 2},
    {"set_config", BUILTIN_SET_CONFIG, 3, 3},
    {0},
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
static const char *integer_in_text(struct judge *judge, const struct twig *constant)
{
    struct lexer lexer =
        lexer_start(slice_after(judge->parsed, constant->location), DIALECT_POSTGRES);
    struct token digits = lexer_next(&lexer);

    while (digits.kind == TOKEN_SYMBOL)
        digits = lexer_next(&lexer);
    while (slice_starts(digits.text, "0"))
        digits.text = slice_after(digits.text, 1);
    if (digits.kind != TOKEN_NUMBER || digits.text.size == 0 || *digits.text.data > '9')
        return "0";

    char *text =
        arena_string(&judge->arena, (struct slice){digits.text.data - 1, digits.text.size + 1});
    if (text)
        *text = '-';
    return text;
}

const char *call_constant(struct judge *judge, const struct twig *constant)
{
    const struct twig *value = twig_is(constant, "A_Const") ? twig_first(constant) : NULL;
    const char *text = value ? twig_text(value, value->key) : NULL;

    if (twig_is(value, "boolval"))
        return text && strcmp(text, "true") == 0 ? "true" : "false";
    if (twig_is(value, "ival") && !text)
        return integer_in_text(judge, constant);
    if (twig_is(value, "ival") || twig_is(value, "fval") || twig_is(value, "sval"))
        return judge_keep(judge, text ? text : "");
    return NULL;
}

static const struct twig *without_casts(const struct twig *value)
{
    while (twig_is(value, "TypeCast"))
        value = twig_first(twig_get(value, "arg"));
    return value;
}

static bool add_argument(struct judge *judge, struct builtin_call *call, const struct twig *value)
{
    struct argument *argument = &call->arguments[call->argument_count++];

    value = without_casts(value);
    if (twig_is(value, "ParamRef")) {
        long number = twig_number(value, "number");

        argument->parameter = (unsigned)number;
        return number > 0 && number <= GUARD_LIMIT_PARAMETER;
    }
    argument->literal = call_constant(judge, value);
    return argument->literal || twig_says(value, "isnull", "true");
}

static bool add_column(struct judge *judge, struct builtin_call *call, const char *name)
{
    const char *kept = judge_keep(judge, name);

    call->columns =
        arena_append(&judge->arena, call->columns, call->column_count++, &kept, sizeof kept);
    return call->columns != NULL;
}

static bool read_call(struct judge *judge, struct builtin_call *call, const struct twig *function,
                      const struct signature *signature)
{
    const char *name = twig_name(twig_get(function, "funcname")).name;
    const struct twig *arguments = twig_get(function, "args");
    size_t count = twig_count(arguments);

    while (signature->name && strcmp(signature->name, name) != 0)
        signature++;
    if (!signature->name || count < signature->least || count > signature->most ||
        !twig_has_only(function, "funcname args funcformat"))
        return false;
    call->function = signature->function;
    for (const struct twig *item = twig_first(arguments); item; item = twig_next(item))
        if (!add_argument(judge, call, twig_first(item)))
            return false;
    return true;
}

/* A lone star, or plain column names. */
static bool read_columns(struct judge *judge, struct builtin_call *call, const struct twig *targets,
                         const char *table)
{
    for (const struct twig *item = twig_first(targets); item; item = twig_next(item)) {
        const struct twig *fields = twig_get(item, "ResTarget.val.ColumnRef.fields");
        const char *label = twig_text(item, "ResTarget.name");
        struct dotted_name column = twig_name(fields);

        if (!fields || twig_count(fields) > 2 || (label && strcmp(label, column.name) != 0) ||
            (*column.qualifier && strcmp(column.qualifier, table) != 0))
            return false;
        if (!*column.name)
            return twig_only(targets) != NULL;
        if (!add_column(judge, call, column.name))
            return false;
    }
    return targets != NULL;
}

static bool read_ground(struct judge *judge, struct builtin_call *call, const struct twig *select)
{
    const struct twig *range = twig_get(twig_only(twig_get(select, "fromClause")), "RangeFunction");
    const struct twig *items = twig_get(twig_only(twig_get(range, "functions")), "List.items");
    const struct twig *function = twig_get(twig_first(items), "FuncCall");
    struct dotted_name name = twig_name(twig_get(function, "funcname"));
    const char *alias = twig_text(range, "alias.aliasname");

    return strcmp(name.qualifier, "ground") == 0 &&
           twig_has_only(select, PLAIN_SELECT " fromClause") &&
           twig_has_only(range, "functions alias") && !twig_get(range, "alias.colnames") &&
           read_call(judge, call, function, ground_functions) &&
           read_columns(judge, call, twig_get(select, "targetList"), alias ? alias : name.name);
}

/* Returns the name that PostgreSQL gives the column, or NULL if the value is no builtin. */
static const char *read_value(struct judge *judge, struct builtin_call *call,
                              const struct twig *value)
{
    struct dotted_name name = twig_name(twig_get(value, "FuncCall.funcname"));

    if (names_are_system(name.qualifier) &&
        read_call(judge, call, twig_get(value, "FuncCall"), system_functions))
        return name.name;
    for (size_t i = 0; i < COUNT_OF(keyword_functions); i++)
        if (twig_says(value, "SQLValueFunction.op", keyword_functions[i].op)) {
            call->function = keyword_functions[i].function;
            return keyword_functions[i].column;
        }
    if (judge->options->dialect != DIALECT_NONE || !twig_get(value, "A_Const.ival"))
        return NULL;
    call->function = BUILTIN_CONSTANT;
    return add_argument(judge, call, twig_first(value)) ? "?column?" : NULL;
}

static bool read_change(struct judge *judge, const struct builtin_call *call)
{
    const char *name = call->arguments[0].literal;
    const char *local = call->arguments[2].literal;

    return name && local && names_have("true false", local) &&
           judge_change(judge, name, NULL, strcmp(local, "true") == 0);
}

static bool read_scalar(struct judge *judge, struct builtin_call *call, const struct twig *select)
{
    const struct twig *target = twig_first(twig_only(twig_get(select, "targetList")));
    const char *label = twig_text(target, "name");

    if (!twig_has_only(select, PLAIN_SELECT))
        return false;
    const char *column = read_value(judge, call, twig_get(target, "val"));
    if (!column || (judge->options->dialect == DIALECT_POSTGRES &&
                    call->function != BUILTIN_ADVISORY_UNLOCK_ALL))
        return false;
    return add_column(judge, call, label ? label : column) &&
           (call->function != BUILTIN_SET_CONFIG || read_change(judge, call));
}

/* WHERE oid = to_regtype(x), oid = x::regtype, or typname = 'hstore'. */
static const struct twig *type_sought(const struct twig *select)
{
    const struct twig *test = twig_get(select, "whereClause.A_Expr");
    const struct twig *value = twig_get(test, "rexpr");
    const char *column = twig_name(twig_get(test, "lexpr.ColumnRef.fields")).name;

    if (strcmp(twig_name(twig_get(test, "name")).name, "=") != 0)
        return NULL;
    if (strcmp(column, "typname") == 0 && twig_says(value, "A_Const.sval.sval", "hstore"))
        return twig_first(value);
    if (strcmp(twig_name(twig_get(value, "FuncCall.funcname")).name, "to_regtype") == 0)
        return twig_first(twig_only(twig_get(value, "FuncCall.args")));
    if (strcmp(twig_name(twig_get(value, "TypeCast.typeName.names")).name, "regtype") == 0)
        return twig_first(value);
    return NULL;
}

/* SELECT oid, typelem, typtype FROM pg_type WHERE oid = $1. */
static const struct twig *type_described(const struct twig *select)
{
    static const char *const columns[] = {"oid", "typelem", "typtype"};
    const struct twig *test = twig_get(select, "whereClause.A_Expr");
    const struct twig *item = twig_first(twig_get(select, "targetList"));

    for (size_t i = 0; i < COUNT_OF(columns); i++, item = twig_next(item))
        if (strcmp(twig_name(twig_get(item, "ResTarget.val.ColumnRef.fields")).name, columns[i]) !=
            0)
            return NULL;
    bool by_oid = strcmp(twig_name(twig_get(test, "name")).name, "=") == 0 &&
                  strcmp(twig_name(twig_get(test, "lexpr.ColumnRef.fields")).name, "oid") == 0;
    return by_oid && !item ? twig_get(test, "rexpr.ParamRef") : NULL;
}

static bool read_type_probe(struct judge *judge, struct builtin_call *call,
                            const struct twig *select)
{
    const struct twig *from = twig_only(twig_get(select, "fromClause"));
    const struct twig *targets = twig_get(select, "targetList");
    const struct twig *described = type_described(select);

    if (!twig_says(from, "RangeVar.relname", "pg_type") &&
        !twig_says(from, "JoinExpr.larg.RangeVar.relname", "pg_type"))
        return false;
    if (!twig_has_only(select, PLAIN_SELECT " fromClause whereClause sortClause") ||
        !(probe_flags(select) & STATEMENT_PROBE) ||
        !add_argument(judge, call, described ? described : type_sought(select)))
        return false;
    call->function = described ? BUILTIN_TYPE_KIND : BUILTIN_TYPE_PROBE;
    for (const struct twig *item = twig_first(targets); item; item = twig_next(item)) {
        const char *name = probe_column_name(twig_first(item));

        if (!*name || !add_column(judge, call, name))
            return false;
    }
    return targets != NULL;
}

static bool read_any(struct judge *judge, struct builtin_call *call, const struct twig *select)
{
    if (!twig_get(select, "fromClause"))
        return read_scalar(judge, call, select);
    if (twig_get(twig_first(twig_get(select, "fromClause")), "RangeFunction"))
        return read_ground(judge, call, select);
    return judge->options->dialect != DIALECT_POSTGRES && read_type_probe(judge, call, select);
}

bool call_recognise(struct judge *judge, const struct twig *select)
{
    struct statement *statement = &judge->statement;
    struct builtin_call call = {0};

    if (!read_any(judge, &call, select))
        return false;
    statement->kind = STATEMENT_CALL;
    statement->call = call;
    for (size_t i = 0; i < call.argument_count; i++)
        if (call.arguments[i].parameter > statement->parameter_count)
            statement->parameter_count = call.arguments[i].parameter;
    if (call.function >= BUILTIN_ADVISORY_UNLOCK_ALL)
        statement->flags |= STATEMENT_PROBE | STATEMENT_TABLELESS;
    if (call.function == BUILTIN_CURRENT_SETTING || call.function == BUILTIN_SET_CONFIG)
        statement->flags |= STATEMENT_READS_SETTINGS;
    return true;
}
