/* Shares a SQLite or MySQL statement out between the proxy and the Source's dialect. */
#include "policy/dialect/dialect.h"
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

static const char own_commands[] = "begin start commit end rollback abort savepoint release set "
                                   "reset show deallocate close discard unlisten";

static const char own_functions[] = "pg_catalog pg_advisory_unlock_all version current_schema "
                                    "current_database current_catalog current_user session_user "
                                    "current_setting set_config";

static bool names_ground(struct token token)
{
    return token_is(token, "ground") || slice_is(token.text, "\"ground\"");
}

/* A quick look, which spares ordinary queries a parse. */
static bool may_be_own(struct slice text)
{
    struct lexer lexer = lexer_start(text, DIALECT_POSTGRES);
    struct token first = lexer_next(&lexer);
    struct token token = lexer_next(&lexer);

    if (token_among(first, own_commands) || token_among(token, own_functions))
        return true;
    for (; token.kind != TOKEN_END; token = lexer_next(&lexer))
        if (names_ground(token) || token_is(token, "pg_type"))
            return true;
    return false;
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

static enum claim judge_own(struct judge *judge, const struct tree *tree)
{
    const struct twig *statement =
        twig_first(twig_get(twig_only(twig_get(tree->nodes, "stmts")), "stmt"));

    if (!statement)
        return CLAIM_NONE;
    if (grammar_judge(judge, statement))
        return is_own(judge) ? CLAIM_ALLOWED : CLAIM_NONE;
    return CLAIM_REFUSED;
}

/* SELECT 1, perhaps with a label. */
static bool is_ping(struct slice text, enum dialect dialect)
{
    struct lexer lexer = lexer_start(text, dialect);

    if (!token_is(lexer_next(&lexer), "select") || lexer_next(&lexer).kind != TOKEN_NUMBER ||
        memchr(text.data, '!', text.size)) /* MySQL runs what is in some comments */
        return false;
    struct token token = lexer_next(&lexer);
    if (token_is(token, "as")) {
        lexer_next(&lexer);
        token = lexer_next(&lexer);
    }
    return token.kind == TOKEN_END;
}

bool foreign_judge(struct judge *judge)
{
    enum dialect dialect = judge->options->dialect;
    struct slice text = judge->statement.text;
    enum claim claim = CLAIM_NONE;
    struct tree tree = {0};

    if (may_be_own(text) && judge_parse(judge, text, &tree))
        claim = judge_own(judge, &tree);
    tree_clear(&tree);
    if (claim != CLAIM_NONE)
        return claim == CLAIM_ALLOWED;

    judge->statement = (struct statement){.text = text, .tag = "SELECT"};
    if (!dialect_judge(dialect, &judge->statement, judge->error))
        return false;
    if (is_ping(text, dialect))
        judge->statement.flags |= STATEMENT_PROBE | STATEMENT_TABLELESS;
    return true;
}
