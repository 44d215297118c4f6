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
    struct lexeme before[2]; /* the nearest first */
    struct lexeme current;
    struct scanner next;
    long depth; /* of parentheses, after the current lexeme */
};

static void advance(struct scan *scan)
{
    scan->before[1] = scan->before[0];
    scan->before[0] = scan->current;
    scan->current = scanner_take(&scan->next);
    scan->depth += lexeme_is(&scan->current, "(") - lexeme_is(&scan->current, ")");
}

static struct scan scan_start(struct judge *judge, struct slice text)
{
    struct scan scan = {.judge = judge, .next = scanner_on(DIALECT_POSTGRES, text)};

    advance(&scan);
    return scan;
}

static bool accept_word(struct scan *scan, const char *words)
{
    bool found = lexeme_among(&scan->current, words);

    if (found)
        advance(scan);
    return found;
}

static void skip_parentheses(struct scan *scan)
{
    while (scan->depth > 0 && scan->current.kind != LEXEME_END)
        advance(scan);
    advance(scan);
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

    if (scan->current.kind == LEXEME_NUMBER)
        return strspn(text.data, "0123456789abcdefABCDEFoOxX_.") < text.size;
    if (scan->current.kind == LEXEME_PARAMETER)
        return strspn(text.data + 1, "0123456789") < text.size - 1;
    if (scan->current.kind == LEXEME_SYMBOL)
        return *text.data < ' ' || *text.data == '$';
    return scan->current.kind == LEXEME_UNTERMINATED;
}

bool tokens_suffice(struct slice text)
{
    struct scan scan = scan_start(nullptr, text);

    if (!lexeme_is(&scan.current, "(") &&
        !lexeme_among(&scan.current, QUERY_WORDS " explain declare copy " COMMAND_WORDS))
        return false;
    for (; scan.current.kind != LEXEME_END; advance(&scan))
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
        if (lexeme_is(&scan->current, refused[i].word))
            return refuse_unread(scan->judge, refused[i].what);
    if (lexeme_is(&scan->current, "share") && lexeme_among(&scan->before[0], "for key"))
        return judge_refuse_lock(scan->judge, "SELECT FOR SHARE");
    if (lexeme_among(&scan->current, "current_date current_time current_timestamp localtime "
                                     "localtimestamp"))
        scan->judge->statement.flags |= STATEMENT_READS_CLOCK;
    return true;
}

static bool judge_name(struct scan *scan)
{
    bool dotted = lexeme_is(&scan->before[0], ".");
    char qualifier[NAME_BYTES + 1] = "";
    char name[NAME_BYTES + 1];

    if (scan->current.kind == LEXEME_QUOTED && lexeme_is(&scan->before[0], "&") &&
        lexeme_is(&scan->before[1], "u"))
        return refuse_unread(scan->judge, "a name written as U&\"...\"");
    names_resolve(&scan->current, name);
    scan->judge->statement.flags |= names_relation_flags(name);
    if (!lexeme_is(&scan->next.current, "("))
        return !dotted || judge_field(scan->judge, name);
    if (lexeme_is(&scan->before[0], "tablesample") && names_have("system bernoulli", name))
        return true;
    if (dotted && lexeme_is_name(&scan->before[1]))
        names_resolve(&scan->before[1], qualifier);
    return judge_function(scan->judge, (struct dotted_name){qualifier, name}, ARGUMENTS_UNKNOWN);
}

static bool judge_lexeme(struct scan *scan)
{
    struct lexeme lexeme = scan->current;

    if (lexeme_is_string(&lexeme))
        judge_literal(scan->judge, lexeme.text);
    if (lexeme.kind == LEXEME_PARAMETER)
        return judge_parameter(scan->judge, strtol(lexeme.text.data + 1, nullptr, 10));
    return !lexeme_is_name(&lexeme) || (judge_keyword(scan) && judge_name(scan));
}

/* The readers of a statement's head leave the scan where its query should begin. */

static bool read_explain(struct scan *scan)
{
    scan->judge->statement.kind = STATEMENT_EXPLAIN;
    scan->judge->statement.tag = "EXPLAIN";
    if (lexeme_is(&scan->current, "(") && !lexeme_is(&scan->next.current, "(") &&
        !lexeme_among(&scan->next.current, QUERY_WORDS))
        skip_parentheses(scan);
    while (accept_word(scan, "analyze analyse verbose"))
        continue;
    return true;
}

static bool read_declare(struct scan *scan)
{
    struct judge *judge = scan->judge;
    char name[NAME_BYTES + 1] = "";

    if (lexeme_is_name(&scan->current))
        names_resolve(&scan->current, name);
    judge->statement.kind = STATEMENT_DECLARE;
    judge->statement.tag = "DECLARE CURSOR";
    judge->statement.name = judge_keep(judge, name);
    advance(scan);
    while (accept_word(scan, "binary asensitive insensitive no scroll cursor without hold"))
        continue;
    if (lexeme_is(&scan->current, "with"))
        return judge_refuse_hold(judge);
    return accept_word(scan, "for") || refuse_unread(judge, "this DECLARE");
}

static bool read_copy(struct scan *scan)
{
    struct scan rest = *scan;

    scan->judge->statement.kind = STATEMENT_COPY_OUT;
    scan->judge->statement.tag = "COPY";
    skip_parentheses(&rest);
    if (lexeme_is(&scan->current, "(") && accept_word(&rest, "to") && accept_word(&rest, "stdout"))
        return true;
    return judge_refuse_copy(scan->judge, "this COPY");
}

static bool read_head(struct scan *scan)
{
    if (lexeme_among(&scan->current, COMMAND_WORDS))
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
    while (lexeme_is(&scan.current, "("))
        advance(&scan);
    if (!lexeme_among(&scan.current, QUERY_WORDS))
        return judge_keyword(&scan) && refuse_unread(judge, "anything but a plain query");

    /* Strings are not decoded here, so any of them may spell 'now'. */
    judge->statement.flags |= STATEMENT_FREEZES;
    for (scan = scan_start(judge, judge->statement.text); scan.current.kind != LEXEME_END;
         advance(&scan))
        if (!judge_lexeme(&scan))
            return false;
    return true;
}
