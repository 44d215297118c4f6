/* The statements that may run. One without a row here is refused. */
#include "policy/guard/judge.h"

enum {
    CURSOR_OPTION_HOLD = 0x20 /* CURSOR_OPT_HOLD, since PostgreSQL 14 */
};

static bool judge_select(struct judge *judge, const struct tree_node *select)
{
    if (call_recognise(judge, select))
        return true;
    if (!query_judge(judge, select))
        return false;
    exempt_judge(judge, select);
    return true;
}

static bool judge_declare(struct judge *judge, const struct tree_node *declare)
{
    if (!query_judge(judge, tree_get(declare, "query")))
        return false;
    return !(tree_number(declare, "options") & CURSOR_OPTION_HOLD) || judge_refuse_hold(judge);
}

static bool judge_execute(struct judge *judge, const struct tree_node *execute)
{
    return query_judge(judge, tree_get(execute, "params"));
}

static bool judge_explain(struct judge *judge, const struct tree_node *explain)
{
    const struct tree_node *inner = tree_first(tree_get(explain, "query"));

    if (tree_is(inner, "DeclareCursorStmt"))
        return judge_declare(judge, inner);
    if (!tree_is(inner, "ExecuteStmt"))
        return query_judge(judge, inner);
    judge->statement.name = judge_keep(judge, tree_text(inner, "name"));
    return judge_execute(judge, inner);
}

static bool judge_prepare(struct judge *judge, const struct tree_node *prepare)
{
    const struct tree_node *inner = tree_first(tree_get(prepare, "query"));

    if (!query_judge(judge, tree_get(prepare, "argtypes")) || !query_judge(judge, inner))
        return false;
    exempt_judge(judge, inner);
    judge->statement.parameter_count = 0;
    return true;
}

static bool judge_copy(struct judge *judge, const struct tree_node *copy)
{
    if (tree_says(copy, "is_from", "true"))
        return judge_refuse_copy(judge, "COPY FROM");
    if (tree_says(copy, "is_program", "true"))
        return judge_refuse_copy(judge, "COPY TO PROGRAM");
    if (tree_get(copy, "filename"))
        return judge_refuse_copy(judge, "COPY to a file");
    for (const struct tree_node *field = tree_first(copy); field; field = tree_next(field))
        if (!query_judge(judge, field))
            return false;
    return true;
}

static bool judge_transaction(struct judge *judge, const struct tree_node *transaction)
{
    setting_read_modes(judge, tree_get(transaction, "options"));
    if (tree_says(transaction, "chain", "true"))
        judge->statement.flags |= STATEMENT_CHAINS;
    return true;
}

static bool judge_two_phase(struct judge *judge, const struct tree_node *)
{
    return judge_refuse(judge, judge->statement.tag,
                        "End the transaction with COMMIT or ROLLBACK.");
}

static bool judge_show(struct judge *judge, const struct tree_node *show)
{
    judge->statement.name = arena_lower(&judge->arena, slice_of(tree_text(show, "name")));
    return true;
}

/* The first row that fits decides. */
static const struct form {
    const char *type;
    const char *field; /* if any, it must have this value, or be missing where that is NULL */
    const char *value;
    enum statement_kind kind;
    const char *tag;
    const char *name; /* the field that holds the statement's `name` */
    bool (*judge)(struct judge *judge, const struct tree_node *statement);
} forms[] = {
    /* clang-format off */
    {"SelectStmt", nullptr, nullptr, STATEMENT_QUERY, "SELECT", nullptr, judge_select},
    {"ExplainStmt", nullptr, nullptr, STATEMENT_EXPLAIN, "EXPLAIN", nullptr, judge_explain},
    {"CopyStmt", nullptr, nullptr, STATEMENT_COPY_OUT, "COPY", nullptr, judge_copy},

    {"DeclareCursorStmt", nullptr, nullptr,
     STATEMENT_DECLARE, "DECLARE CURSOR", "portalname", judge_declare},
    {"FetchStmt", "ismove", "true", STATEMENT_FETCH, "MOVE", "portalname"},
    {"FetchStmt", nullptr, nullptr, STATEMENT_FETCH, "FETCH", "portalname"},
    {"ClosePortalStmt", "portalname", nullptr, STATEMENT_CLOSE, "CLOSE CURSOR ALL"},
    {"ClosePortalStmt", nullptr, nullptr, STATEMENT_CLOSE, "CLOSE CURSOR", "portalname"},

    {"PrepareStmt", nullptr, nullptr, STATEMENT_PREPARE, "PREPARE", "name", judge_prepare},
    {"ExecuteStmt", nullptr, nullptr, STATEMENT_EXECUTE, "EXECUTE", "name", judge_execute},
    {"DeallocateStmt", "name", nullptr, STATEMENT_DEALLOCATE, "DEALLOCATE ALL"},
    {"DeallocateStmt", nullptr, nullptr, STATEMENT_DEALLOCATE, "DEALLOCATE", "name"},

    {"TransactionStmt", "kind", "TRANS_STMT_BEGIN",
     STATEMENT_BEGIN, "BEGIN", nullptr, judge_transaction},
    {"TransactionStmt", "kind", "TRANS_STMT_START",
     STATEMENT_BEGIN, "START TRANSACTION", nullptr, judge_transaction},
    {"TransactionStmt", "kind", "TRANS_STMT_COMMIT",
     STATEMENT_COMMIT, "COMMIT", nullptr, judge_transaction},
    {"TransactionStmt", "kind", "TRANS_STMT_ROLLBACK",
     STATEMENT_ROLLBACK, "ROLLBACK", nullptr, judge_transaction},
    {"TransactionStmt", "kind", "TRANS_STMT_SAVEPOINT",
     STATEMENT_SAVEPOINT, "SAVEPOINT", "savepoint_name"},
    {"TransactionStmt", "kind", "TRANS_STMT_RELEASE",
     STATEMENT_RELEASE, "RELEASE", "savepoint_name"},
    {"TransactionStmt", "kind", "TRANS_STMT_ROLLBACK_TO",
     STATEMENT_ROLLBACK_TO, "ROLLBACK", "savepoint_name"},
    {"TransactionStmt", "kind", "TRANS_STMT_PREPARE",
     STATEMENT_REFUSED, "PREPARE TRANSACTION", nullptr, judge_two_phase},
    {"TransactionStmt", "kind", "TRANS_STMT_COMMIT_PREPARED",
     STATEMENT_REFUSED, "COMMIT PREPARED", nullptr, judge_two_phase},
    {"TransactionStmt", "kind", "TRANS_STMT_ROLLBACK_PREPARED",
     STATEMENT_REFUSED, "ROLLBACK PREPARED", nullptr, judge_two_phase},

    {"VariableSetStmt", "kind", "VAR_RESET_ALL", STATEMENT_RESET_ALL, "RESET"},
    {"VariableSetStmt", "kind", "VAR_RESET", STATEMENT_SET, "RESET", nullptr, setting_judge},
    {"VariableSetStmt", nullptr, nullptr, STATEMENT_SET, "SET", nullptr, setting_judge},
    {"VariableShowStmt", nullptr, nullptr, STATEMENT_SHOW, "SHOW", nullptr, judge_show},

    {"DiscardStmt", "target", "DISCARD_ALL", STATEMENT_DISCARD_ALL, "DISCARD ALL"},
    {"DiscardStmt", "target", "DISCARD_PLANS", STATEMENT_NOTHING, "DISCARD PLANS"},
    {"DiscardStmt", "target", "DISCARD_SEQUENCES", STATEMENT_NOTHING, "DISCARD SEQUENCES"},
    {"DiscardStmt", "target", "DISCARD_TEMP", STATEMENT_NOTHING, "DISCARD TEMP"},
    {"UnlistenStmt", nullptr, nullptr, STATEMENT_NOTHING, "UNLISTEN"},
    {"ConstraintsSetStmt", nullptr, nullptr, STATEMENT_NOTHING, "SET CONSTRAINTS"},
    /* clang-format on */
};

static bool fits(const struct form *form, const struct tree_node *statement)
{
    if (strcmp(statement->key, form->type) != 0)
        return false;
    if (!form->field)
        return true;
    return form->value ? tree_says(statement, form->field, form->value)
                       : !tree_get(statement, form->field);
}

bool grammar_judge(struct judge *judge, const struct tree_node *statement)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (!fits(form, statement))
            continue;
        judge->statement.kind = form->kind;
        judge->statement.tag = form->tag;
        if (form->name)
            judge->statement.name = judge_keep(judge, tree_text(statement, form->name));
        return !form->judge || form->judge(judge, statement);
    }
    return query_refuse(judge, statement);
}

bool grammar_parse(struct judge *judge, struct slice text, struct tree *tree)
{
    /* The text is part of the script's own copy, so it can be cut short for a moment. */
    char *end = (char *)text.data + text.size;
    char following = *end;

    judge->parsed = text;
    *end = '\0';
    bool parsed = tree_parse(tree, text.data, judge->error);
    *end = following;
    return parsed;
}
