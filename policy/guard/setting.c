/* SET and RESET, put into the words that set_config() takes. */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

/* Lists of identifiers, whose items PostgreSQL quotes (GUC_LIST_QUOTE). */
static const char identifier_lists[] = "search_path temp_tablespaces local_preload_libraries "
                                       "session_preload_libraries";

enum {
    INTERVAL_HOUR = 1 << 10,
    INTERVAL_HOUR_TO_MINUTE = INTERVAL_HOUR | 1 << 11,
};

const char *const isolation_names[] = {
    [ISOLATION_UNSTATED] = "read committed",
    [ISOLATION_READ_UNCOMMITTED] = "read uncommitted",
    [ISOLATION_READ_COMMITTED] = "read committed",
    [ISOLATION_REPEATABLE_READ] = "repeatable read",
    [ISOLATION_SERIALIZABLE] = "serializable",
};

static enum isolation isolation_named(const struct tree_node *option)
{
    for (size_t i = ISOLATION_READ_UNCOMMITTED; i < ISOLATION_SERIALIZABLE; i++)
        if (tree_says(option, "arg.A_Const.sval.sval", isolation_names[i]))
            return (enum isolation)i;
    return ISOLATION_SERIALIZABLE;
}

void setting_read_modes(struct judge *judge, const struct tree_node *options)
{
    struct transaction_modes *modes = &judge->statement.modes;

    for (const struct tree_node *item = tree_first(options); item; item = tree_next(item)) {
        const struct tree_node *option = tree_first(item);

        if (tree_says(option, "defname", "transaction_isolation"))
            modes->isolation = isolation_named(option);
        if (tree_says(option, "defname", "transaction_deferrable"))
            modes->deferrable =
                tree_number(option, "arg.A_Const.ival.ival") ? STATED_ON : STATED_OFF;
    }
}

static bool judge_modes(struct judge *judge, const struct tree_node *set)
{
    if (tree_says(set, "name", "TRANSACTION"))
        judge->statement.kind = STATEMENT_SET_TRANSACTION;
    else if (tree_says(set, "name", "SESSION CHARACTERISTICS"))
        judge->statement.kind = STATEMENT_SET_CHARACTERISTICS;
    else
        return judge_refuse(
            judge, "SET TRANSACTION SNAPSHOT",
            "For a snapshot of your own, use BEGIN ISOLATION LEVEL REPEATABLE READ.");
    setting_read_modes(judge, tree_get(set, "args"));
    return true;
}

static void put_identifier(struct buffer *out, const char *name)
{
    bool plain = *name && !(*name >= '0' && *name <= '9') &&
                 !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];

    if (plain) {
        buffer_put(out, slice_of(name));
        return;
    }
    buffer_put_u8(out, '"');
    for (; *name; name++)
        buffer_put(out, *name == '"' ? SLICE("\"\"") : (struct slice){name, 1});
    buffer_put_u8(out, '"');
}

/* SET TIME ZONE INTERVAL '2' HOUR. The fields give a bare number its unit, and drop finer ones. */
static void put_interval(struct buffer *out, const struct tree_node *cast, const char *text)
{
    long fields = tree_number(tree_first(tree_get(cast, "typeName.typmods")), "A_Const.ival.ival");
    int whole = (int)strspn(text, " +-0123456789");

    if (fields == INTERVAL_HOUR && strchr(":.", text[whole]))
        buffer_printf(out, "INTERVAL '%.*s hours'", whole, text);
    else if (fields == INTERVAL_HOUR_TO_MINUTE && !text[whole])
        buffer_printf(out, "INTERVAL '%s minutes'", text);
    else
        buffer_printf(out, "INTERVAL '%s'", text);
}

/* libpg_query lets a parameter stand where PostgreSQL takes only a constant. */
static bool refuse_parameter(struct judge *judge, const struct tree_node *parameter)
{
    error_set(judge->error, SQLSTATE_SYNTAX, "syntax error at or near \"$%ld\"",
              tree_number(parameter, "number"));
    return error_hint(judge->error, "SET takes no parameters. Use set_config('name', $1, false).");
}

static bool put_value(struct judge *judge, struct buffer *out, const struct tree_node *value,
                      bool identifier)
{
    const struct tree_node *cast = tree_is(value, "TypeCast") ? value : nullptr;
    const struct tree_node *constant = cast ? tree_first(tree_get(cast, "arg")) : value;
    const char *text = call_constant(judge, constant);

    if (!text)
        return refuse_parameter(judge, constant);
    if (cast)
        put_interval(out, cast, text);
    else if (identifier && tree_get(constant, "sval"))
        put_identifier(out, text);
    else
        buffer_put(out, slice_of(text));
    return true;
}

static bool judge_values(struct judge *judge, const struct tree_node *set, const char *name)
{
    const struct tree_node *first = tree_first(tree_get(set, "args"));
    bool identifiers = names_have(identifier_lists, name);
    struct buffer joined = {};
    const char *value = nullptr;
    bool read = true;

    for (const struct tree_node *item = first; item && read; item = tree_next(item)) {
        if (item != first)
            buffer_put(&joined, SLICE(", "));
        read = put_value(judge, &joined, tree_first(item), identifiers);
    }
    if (first)
        value = arena_string(&judge->arena, buffer_slice(&joined));
    if (joined.failed)
        read = error_no_memory(judge->error);
    buffer_clear(&joined);
    return read && judge_change(judge, name, value, tree_says(set, "is_local", "true"));
}

bool setting_judge(struct judge *judge, const struct tree_node *set)
{
    if (tree_says(set, "kind", "VAR_SET_MULTI"))
        return judge_modes(judge, set);
    if (tree_says(set, "kind", "VAR_SET_CURRENT")) {
        error_set(judge->error, SQLSTATE_UNSUPPORTED, "SET ... FROM CURRENT is not supported");
        return error_hint(judge->error, "Give the value itself, as in SET name TO value.");
    }

    const char *name = arena_lower(&judge->arena, slice_of(tree_text(set, "name")));
    return name ? judge_values(judge, set, name) : error_no_memory(judge->error);
}
