/*
 * Judges a query that only a newer server can parse. With no tree, a word that could begin a write
 * or a lock is refused wherever it stands, and each name that could be a call counts as one.
 */
#include "policy/guard/judge.h"
#include "policy/guard/names.h"

#include <stdlib.h>

#define QUERY_WORDS "select with values table"
#define COMMAND_WORDS "insert update delete merge create alter drop truncate refresh call"

struct scan {
    struct judge *judge;
    struct lexer lexer;
    struct token before[2]; /* the nearest first */
    struct token current;
    struct token next;
    long depth; /* of parentheses, after the current token */
};

static void advance(struct scan *scan)
{
    scan->before[1] = scan->before[0];
    scan->before[0] = scan->current;
    scan->current = scan->next;
    scan->next = lexer_next(&scan->lexer);
    scan->depth += token_is(scan->current, "(") - token_is(scan->current, ")");
}

static struct scan scan_start(struct judge *judge, struct slice text)
{
    struct scan scan = {.judge = judge, .lexer = lexer_start(text, DIALECT_POSTGRES)};

    advance(&scan);
    advance(&scan);
    return scan;
}

static bool accept_word(struct scan *scan, const char *words)
{
    bool found = token_among(scan->current, words);

    if (found)
        advance(scan);
    return found;
}

static void skip_parentheses(struct scan *scan)
{
    while (scan->depth > 0 && scan->current.kind != TOKEN_END)
        advance(scan);
    advance(scan);
}

static bool is_name(struct token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED;
}

static bool refuse_unread(struct judge *judge, const char *what)
{
    return judge_refuse(judge, what,
                        "The statement has an error or syntax newer than the proxy's grammar, so "
                        "it is checked more strictly. Put double quotes round a name that is also "
                        "a keyword, or use older syntax.");
}

/* Forms that versions read differently, or that would hide a name. */
static bool is_doubtful(const struct scan *scan)
{
    struct slice text = scan->current.text;

    if (scan->current.kind == TOKEN_NUMBER)
        return strspn(text.data, "0123456789abcdefABCDEFoOxX_.") < text.size;
    if (scan->current.kind == TOKEN_PARAMETER)
        return strspn(text.data + 1, "0123456789") < text.size - 1;
    if (scan->current.kind == TOKEN_SYMBOL)
        return *text.data < ' ' || *text.data == '$';
    return scan->current.kind == TOKEN_UNCLOSED;
}

bool tokens_suffice(struct slice text)
{
    struct scan scan = scan_start(NULL, text);

    if (!token_is(scan.current, "(") &&
        !token_among(scan.current, QUERY_WORDS " explain declare copy " COMMAND_WORDS))
        return false;
    for (; scan.current.kind != TOKEN_END; advance(&scan))
        if (scan.depth < 0 || is_doubtful(&scan))
            return false;
    return scan.depth == 0;
}

static bool judge_keyword(struct scan *scan)
{
    static const struct {
        const char *word;
        const char *what;
    } refused[] = {
        {"insert", "INSERT"},    {"update", "UPDATE"}, {"delete", "DELETE"}, {"merge", "MERGE"},
        {"into", "SELECT INTO"}, {"treat", "TREAT"}, /* TREAT(x AS f) calls f(x) */
    };

    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (token_is(scan->current, refused[i].word))
            return refuse_unread(scan->judge, refused[i].what);
    if (token_is(scan->current, "share") && token_among(scan->before[0], "for key"))
        return judge_refuse_lock(scan->judge, "SELECT FOR SHARE");
    if (token_among(scan->current, "current_date current_time current_timestamp localtime "
                                   "localtimestamp"))
        scan->judge->statement.flags |= STATEMENT_READS_CLOCK;
    return true;
}

static bool judge_name(struct scan *scan)
{
    bool dotted = token_is(scan->before[0], ".");
    char qualifier[NAME_BYTES + 1] = "";
    char name[NAME_BYTES + 1];

    if (scan->current.kind == TOKEN_QUOTED && token_is(scan->before[0], "&") &&
        token_is(scan->before[1], "u"))
        return refuse_unread(scan->judge, "a name written as U&\"...\"");
    token_name(scan->current, name);
    scan->judge->statement.flags |= names_relation_flags(name);
    if (!token_is(scan->next, "("))
        return !dotted || judge_field(scan->judge, name);
    if (token_is(scan->before[0], "tablesample") && names_have("system bernoulli", name))
        return true;
    if (dotted && is_name(scan->before[1]))
        token_name(scan->before[1], qualifier);
    return judge_function(scan->judge, (struct dotted_name){qualifier, name}, ARGUMENTS_UNKNOWN);
}

static bool judge_token(struct scan *scan)
{
    struct token token = scan->current;

    if (token.kind == TOKEN_STRING)
        judge_literal(scan->judge, token.text);
    if (token.kind == TOKEN_PARAMETER)
        return judge_parameter(scan->judge, strtol(token.text.data + 1, NULL, 10));
    return !is_name(token) || (judge_keyword(scan) && judge_name(scan));
}

/* The readers of a statement's head leave the scan where its query should begin. */

static bool read_explain(struct scan *scan)
{
    scan->judge->statement.kind = STATEMENT_EXPLAIN;
    scan->judge->statement.tag = "EXPLAIN";
    if (token_is(scan->current, "(") && !token_is(scan->next, "(") &&
        !token_among(scan->next, QUERY_WORDS))
        skip_parentheses(scan);
    while (accept_word(scan, "analyze analyse verbose"))
        continue;
    return true;
}

static bool read_declare(struct scan *scan)
{
    struct judge *judge = scan->judge;
    char name[NAME_BYTES + 1] = "";

    if (is_name(scan->current))
        token_name(scan->current, name);
    judge->statement.kind = STATEMENT_DECLARE;
    judge->statement.tag = "DECLARE CURSOR";
    judge->statement.name = judge_keep(judge, name);
    advance(scan);
    while (accept_word(scan, "binary asensitive insensitive no scroll cursor without hold"))
        continue;
    if (token_is(scan->current, "with"))
        return judge_refuse_hold(judge);
    return accept_word(scan, "for") || refuse_unread(judge, "this DECLARE");
}

static bool read_copy(struct scan *scan)
{
    struct scan rest = *scan;

    scan->judge->statement.kind = STATEMENT_COPY_OUT;
    scan->judge->statement.tag = "COPY";
    skip_parentheses(&rest);
    if (token_is(scan->current, "(") && accept_word(&rest, "to") && accept_word(&rest, "stdout"))
        return true;
    return judge_refuse_copy(scan->judge, "this COPY");
}

static bool read_head(struct scan *scan)
{
    if (token_among(scan->current, COMMAND_WORDS))
        return judge_refuse_command(scan->judge);
    if (accept_word(scan, "explain"))
        return read_explain(scan);
    if (accept_word(scan, "declare"))
        return read_declare(scan);
    if (accept_word(scan, "copy"))
        return read_copy(scan);
    scan->judge->statement.kind = STATEMENT_QUERY;
    scan->judge->statement.tag = "SELECT";
    return true;
}

bool tokens_judge(struct judge *judge)
{
    struct scan scan = scan_start(judge, judge->statement.text);

    if (!read_head(&scan))
        return false;
    while (token_is(scan.current, "("))
        advance(&scan);
    if (!token_among(scan.current, QUERY_WORDS))
        return judge_keyword(&scan) && refuse_unread(judge, "anything but a plain query");

    /* Strings are not decoded here, so any of them may spell 'now'. */
    judge->statement.flags |= STATEMENT_FREEZES;
    for (scan = scan_start(judge, judge->statement.text); scan.current.kind != TOKEN_END;
         advance(&scan))
        if (!judge_token(&scan))
            return false;
    return true;
}
