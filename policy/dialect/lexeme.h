/* A word, literal or symbol of SQL text, and the ways to compare one. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

enum lexeme_kind {
    LEXEME_END,
    LEXEME_WORD,
    LEXEME_QUOTED, /* an identifier */
    LEXEME_STRING,
    LEXEME_ESCAPED, /* PostgreSQL's E'...', in any dialect */
    LEXEME_DOLLARS, /* $tag$...$tag$, only in PostgreSQL */
    LEXEME_NUMBER,
    LEXEME_PARAMETER, /* $n */
    LEXEME_SYMBOL,
    LEXEME_UNTERMINATED, /* a quote or a comment; it runs to the end */
    LEXEME_EXECUTABLE,   /* a comment that MySQL would run; likewise */
};

struct lexeme {
    enum lexeme_kind kind;
    bool commented; /* the gap is more than white space */
    struct slice text;
    struct slice gap; /* the white space and comments before it */
};

/* Each ignores ASCII letter case. A list has one space between its items. */
bool name_leads(struct slice name, const char *list); /* it is the first item */
bool name_among(struct slice name, const char *list);

/* A symbol, or a word without quotes. */
static inline bool lexeme_is_bare(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_WORD || lexeme->kind == LEXEME_SYMBOL;
}

static inline bool lexeme_is_name(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_WORD || lexeme->kind == LEXEME_QUOTED;
}

static inline bool lexeme_is_string(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_STRING || lexeme->kind == LEXEME_ESCAPED ||
           lexeme->kind == LEXEME_DOLLARS;
}

/* It is this bare word or symbol. */
static inline bool lexeme_is(const struct lexeme *lexeme, const char *text)
{
    return lexeme->text.size == strlen(text) && lexeme_is_bare(lexeme) &&
           name_leads(lexeme->text, text);
}

static inline bool lexeme_among(const struct lexeme *lexeme, const char *list)
{
    return lexeme_is_bare(lexeme) && name_among(lexeme->text, list);
}

/* The text without its quotes. A doubled quote stays doubled. */
struct slice lexeme_name(const struct lexeme *lexeme);
/* The n of $n, or 0 if it is out of range. */
uint16_t lexeme_parameter(const struct lexeme *lexeme);
/* Reports a syntax error at it, and returns false. */
bool lexeme_refuse(const struct lexeme *lexeme, struct error *error);
