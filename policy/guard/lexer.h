/*
 * Finds tokens, in linear time, where PostgreSQL 16 and later would with standard strings on.
 * Given another dialect, it follows that one's quotes and comments.
 */
#pragma once

#include "policy/guard/statement.h"

enum {
    NAME_BYTES = 63 /* PostgreSQL cuts a longer name */
};

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED, /* an identifier, with its quotes */
    TOKEN_STRING,
    TOKEN_NUMBER,    /* with any letters that cling to it */
    TOKEN_PARAMETER, /* likewise */
    TOKEN_SYMBOL,    /* one character */
    TOKEN_UNCLOSED,  /* a quote or comment that runs to the end */
};

struct token {
    enum token_kind kind;
    struct slice text;
};

struct lexer {
    const char *at;
    const char *end;
    enum dialect dialect;
    /*
     * At each operator and comment opener, PostgreSQL's lexer reads to the end of the run of
     * operator characters and then backs up. These count how often it would do so in one run.
     */
    const char *run_end;
    size_t run;
    size_t longest_run;
};

struct lexer lexer_start(struct slice text, enum dialect dialect);
/* Skips white space and comments. */
struct token lexer_next(struct lexer *lexer);

/* Takes the next statement that is not blank from `rest`, without its semicolon. */
bool lexer_split(struct slice *rest, struct slice *text);

/* Whether it is that symbol, or that word without quotes in any letter case. */
bool token_is(struct token token, const char *text);
/* Whether it is a word without quotes that is in a list, as names_have() takes it. */
bool token_among(struct token token, const char *list);
/* The name that a word or a quoted identifier stands for. */
void token_name(struct token token, char name[NAME_BYTES + 1]);
