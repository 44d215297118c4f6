/* The one scanner for SQLite's and MySQL's text. MySQL runs under NO_BACKSLASH_ESCAPES and
 * ANSI_QUOTES, so the two differ only in a row of a table. */
#pragma once

#include "policy/guard/statement.h"

enum lexeme_kind {
    LEXEME_END,
    LEXEME_WORD,
    LEXEME_QUOTED, /* an identifier */
    LEXEME_STRING,
    LEXEME_ESCAPED, /* PostgreSQL's E'...' */
    LEXEME_NUMBER,
    LEXEME_PARAMETER, /* $n */
    LEXEME_SYMBOL,
    LEXEME_UNTERMINATED, /* a quote or a comment; it runs to the end */
    LEXEME_EXECUTABLE,   /* a comment that MySQL would run */
};

struct lexeme {
    enum lexeme_kind kind;
    struct slice text;
    struct slice gap; /* the white space and comments before it */
    bool commented;   /* the gap is more than white space */
};

/* Copy it to look ahead. */
struct scanner {
    enum dialect dialect;
    struct slice rest;
    struct lexeme current;
};

/* A scanner on the first lexeme of `text`, which it borrows. */
struct scanner scanner_on(enum dialect dialect, struct slice text);
/* Moves on, and returns the lexeme that was current. */
struct lexeme scanner_take(struct scanner *scanner);
/* Takes the next lexemes if they spell `phrase`: words or symbols with one space between them. */
bool scanner_accept(struct scanner *scanner, const char *phrase);

/* It is this unquoted word, in any letter case, or this symbol. */
bool lexeme_is(const struct lexeme *lexeme, const char *text);
/* It is among `list`: words or symbols with one space between them. */
bool lexeme_among(const struct lexeme *lexeme, const char *list);
/* The text without its quotes. A doubled quote stays doubled. */
struct slice lexeme_name(const struct lexeme *lexeme);
/* The n of $n, or 0 if it is out of range. */
uint16_t lexeme_parameter(const struct lexeme *lexeme);

/* Whether `name`, in any letter case, is among such a list. */
bool name_among(struct slice name, const char *list);
bool name_equal(struct slice a, struct slice b);
