/* Shares a SQLite or MySQL statement out between the proxy and the Source's dialect. */
#include "policy/dialect/dialect.h"
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

static const char own_commands[] = "begin start commit end rollback abort savepoint release set "
                                   "reset show deallocate close discard unlisten";

static const char own_functions[] = "pg_catalog pg_advisory_unlock_all version current_schema "
                                    "current_database current_catalog current_user session_user "
                                    "current_setting set_config";

static bool names_own(const struct lexeme *lexeme)
{
    return lexeme_is(lexeme, "ground") || slice_is(lexeme->text, "\"ground\"") ||
           lexeme_is(lexeme, "pg_type");
}

/* A quick look, which spares ordinary queries a parse. */
static bool may_be_own(struct slice text)
{
    struct scanner scanner = scanner_on(DIALECT_POSTGRES, text);
    struct lexeme first = scanner_take(&scanner);

    if (lexeme_among(&first, own_commands) || lexeme_among(&scanner.current, own_functions))
        return true;
    while (scanner.current.kind != LEXEME_END && !names_own(&scanner.current))
        scanner_advance(&scanner);
    return scanner.current.kind != LEXEME_END;
}

static bool is_own(const struct judge *judge)
{
    const char *name = judge->statement.name;

    if (judge->statement.kind == STATEMENT_SHOW && judge->options->dialect == DIALECT_MYSQL)
        return name && (strchr(name, '.') || names_have(names_shown, name));
    if (judge->statement.kind == STATEMENT_SHOW && slice_is(slice_of(name), "tables"))
        return false;
    return judge->statement.kind >= STATEMENT_BEGIN;
}

enum claim {
    CLAIM_NONE,
    CLAIM_ALLOWED,
    CLAIM_REFUSED,
};

static enum claim judge_parsed(struct judge *judge, const struct tree *tree)
{
    const struct tree_node *statement =
        tree_first(tree_get(tree_only(tree_get(tree->nodes, "stmts")), "stmt"));

    if (!statement)
        return CLAIM_NONE;
    if (grammar_judge(judge, statement))
        return is_own(judge) ? CLAIM_ALLOWED : CLAIM_NONE;
    return CLAIM_REFUSED;
}

/* What PostgreSQL's grammar cannot read is the dialect's, unless only memory was lacking. */
static enum claim judge_own(struct judge *judge, struct slice text)
{
    enum claim claim = CLAIM_NONE;
    struct tree tree;

    if (grammar_parse(judge, text, &tree))
        claim = judge_parsed(judge, &tree);
    else if (strcmp(judge->error->sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0)
        claim = CLAIM_REFUSED;
    tree_clear(&tree);
    return claim;
}

/* SELECT 1, perhaps with a label. */
static bool is_ping(struct slice text, enum dialect dialect)
{
    struct scanner scanner = scanner_on(dialect, text);

    if (!scanner_accept(&scanner, "select") || scanner_take(&scanner).kind != LEXEME_NUMBER)
        return false;
    if (scanner_accept(&scanner, "as"))
        scanner_advance(&scanner);
    return scanner.current.kind == LEXEME_END;
}

bool foreign_judge(struct judge *judge)
{
    enum dialect dialect = judge->options->dialect;
    struct slice text = judge->statement.text;
    enum claim claim = may_be_own(text) ? judge_own(judge, text) : CLAIM_NONE;

    if (claim != CLAIM_NONE)
        return claim == CLAIM_ALLOWED;

    judge->statement = (struct statement){.text = text, .tag = "SELECT"};
    if (!dialect_judge(dialect, &judge->statement, judge->error))
        return false;
    if (is_ping(text, dialect))
        judge->statement.flags |= STATEMENT_EXEMPT | STATEMENT_TABLELESS;
    return true;
}
