/*
 * What the guard's files share. Functions that return bool return false to refuse the statement,
 * with the reason in `judge->error`.
 *
 * guard.c hands PostgreSQL's text to grammar.c, which has parser.c and tree.c make a tree of it; to
 * tokens.c if only a newer server can parse it; and SQLite's and MySQL's to foreign.c.
 */
#pragma once

#include "policy/dialect/scanner.h"
#include "policy/guard/arena.h"
#include "policy/guard/guard.h"
#include "policy/guard/tree.h"
#include "protocol/table.h"

struct judge {
    const struct guard_options *options;
    struct arena arena;         /* becomes the script's */
    struct slice parsed;        /* the text that the tree's locations refer to */
    struct statement statement; /* the one being judged */
    struct table functions;     /* those already in the statement */
    struct error *error;
};

/* judge.c: findings, whether they come from a tree or from tokens. */
bool judge_refuse(struct judge *judge, const char *what, const char *hint);
/* Names the statement by its first words. */
bool judge_refuse_command(struct judge *judge);
bool judge_refuse_lock(struct judge *judge, const char *clause);
bool judge_refuse_into(struct judge *judge);
bool judge_refuse_copy(struct judge *judge, const char *what);
bool judge_refuse_hold(struct judge *judge);
bool judge_function(struct judge *judge, struct dotted_name function, int arguments);
/* The name in x.name, which is name(x) where x has no such column. It may be NULL or "". */
bool judge_field(struct judge *judge, const char *name);
bool judge_parameter(struct judge *judge, long number);
bool judge_change(struct judge *judge, const char *name, const char *value, bool local);
void judge_literal(struct judge *judge, struct slice literal);
/* Copies a string into the script. NULL stays NULL. */
const char *judge_keep(struct judge *judge, const char *text);

/* grammar.c: the allow-list of statements. Takes the node of the statement's own type. */
bool grammar_judge(struct judge *judge, const struct tree_node *statement);
/* The text lies within the script's. The caller clears the tree, also after a failure. */
bool grammar_parse(struct judge *judge, struct slice text, struct tree *tree);

/* query.c: all that lies within a query or an expression. */
bool query_judge(struct judge *judge, const struct tree_node *query);
/* Refuses a statement, at any depth, by the name of its command. */
bool query_refuse(struct judge *judge, const struct tree_node *node);

/* exempt.c: which of STATEMENT_EXEMPT and STATEMENT_TABLELESS a SELECT has. */
unsigned exempt_flags(const struct tree_node *select);
/* Gives the statement those flags, and the names that they presume. */
void exempt_judge(struct judge *judge, const struct tree_node *select);

/* setting.c */
bool setting_judge(struct judge *judge, const struct tree_node *set);
void setting_read_modes(struct judge *judge, const struct tree_node *options);

/* call.c: whether the SELECT is a STATEMENT_CALL, in which case the statement now says so. */
bool call_recognise(struct judge *judge, const struct tree_node *select);
/* The text of an A_Const, kept in the script; NULL for SQL NULL and for any other node. */
const char *call_constant(struct judge *judge, const struct tree_node *constant);

/* tokens.c: whether the statement can be judged without a grammar, and that judgement. */
bool tokens_suffice(struct slice text);
bool tokens_judge(struct judge *judge);

/* foreign.c: a statement for SQLite or MySQL. */
bool foreign_judge(struct judge *judge);
