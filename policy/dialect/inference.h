/* What the two halves of infer.h share: queries are read in infer.c, and their terms in term.c. */
#pragma once

#include "policy/dialect/infer.h"

/* An expression, or a column in scope. Names are hashes, so that none has to be kept. */
struct term {
    struct shape shape;
    uint64_t table;
    uint64_t name;
    uint16_t parameter; /* if it is nothing but a parameter */
};

struct inference {
    struct scanner scanner;
    struct schema *schema;
    struct parameter_type *parameters;
    size_t parameter_count;

    /* Stacks of terms, with the innermost query's on top. */
    struct buffer scope;
    struct buffer results;
    struct buffer common; /* the columns of WITH's tables */

    size_t steps;
    unsigned depth;
};

/* Moves on. Once the steps have run out, the text seems to end. */
struct lexeme infer_take(struct inference *inference);
bool infer_accept(struct inference *inference, const char *phrase);
/* At the end, at a closing parenthesis, or at one of the words in `stops`. */
bool infer_stops_at(const struct inference *inference, const char *stops);
/* Takes one lexeme, or all from an opening parenthesis to its partner. */
void infer_skip(struct inference *inference);

/* Counts a level of nesting. If there are too many it skips ahead, and returns false. */
bool infer_descend(struct inference *inference);

bool infer_at_query(const struct inference *inference);
/* Reads a query, and gives its first column. */
struct term infer_subquery(struct inference *inference);

uint64_t infer_hash(struct slice name);
/* `table` is 0 for a name that has no qualifier. */
struct shape infer_find(struct inference *inference, uint64_t table, uint64_t name);

/* Reads an expression, and nothing if none is there. */
struct term term_read(struct inference *inference);
/* Reads every expression up to infer_stops_at(), for the sake of their parameters. */
void term_read_until(struct inference *inference, const char *stops);
/* Either value may result. */
struct term term_merge(struct inference *inference, struct term a, struct term b);
/* A word that is no name. */
bool term_is_keyword(const struct lexeme *lexeme);
