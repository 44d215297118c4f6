/*
 * The one scanner of SQL text. It takes linear time, and finds lexemes where each server would:
 * PostgreSQL 16 and later with standard strings on; SQLite; and MySQL under NO_BACKSLASH_ESCAPES
 * and ANSI_QUOTES.
 *
 * In PostgreSQL a symbol is one character, and a number or a parameter takes along any letters that
 * cling to it.
 */
#pragma once

#include "policy/dialect/lexeme.h"
#include "policy/guard/statement.h"

/* Copy it to look ahead. */
struct scanner {
    enum dialect dialect;
    struct lexeme current;
    const char *at; /* just past `current` */
    const char *end;
    /*
     * At each operator and comment opener, PostgreSQL's lexer reads to the end of the run of
     * operator characters and then backs up. These count how often it would do so in one run.
     */
    const char *run_end;
    uint32_t run;
    uint32_t longest_run;
};

/* A scanner on the first lexeme of `text`, which it borrows. */
struct scanner scanner_on(enum dialect dialect, struct slice text);
void scanner_advance(struct scanner *scanner);

/* Advances, and returns the lexeme that was current. */
static inline struct lexeme scanner_take(struct scanner *scanner)
{
    struct lexeme taken = scanner->current;

    scanner_advance(scanner);
    return taken;
}

/* Whether the next lexemes spell `phrase`: words or symbols with one space between them. */
bool scanner_sees(const struct scanner *scanner, const char *phrase);
/* The same, and takes them. */
bool scanner_accept(struct scanner *scanner, const char *phrase);

/* Takes the next statement that is not blank off `rest`, without its semicolon. */
bool scanner_split(enum dialect dialect, struct slice *rest, struct slice *text);
