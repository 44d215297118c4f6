#include "policy/dialect/inference.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MOST_STEPS = 4 << 20,
    MOST_DEPTH = 200,
    MOST_TERMS = 1 << 17,
    /* In place of a table: the names that a query gives to its own results. */
    TABLE_OF_ALIASES = 1,
};

#define COMPOUNDS "UNION INTERSECT EXCEPT"
#define CLAUSES "WHERE GROUP HAVING WINDOW ORDER LIMIT " COMPOUNDS

static void read_query(struct inference *inference, uint64_t common, struct scanner names);
static void read_sources(struct inference *inference);

static size_t count_of(const struct buffer *stack)
{
    return buffer_size(stack) / sizeof(struct term);
}

static struct term *term_at(const struct buffer *stack, size_t index)
{
    return (struct term *)(void *)stack->data + index;
}

static void push(struct inference *inference, struct buffer *stack, struct term term)
{
    if (count_of(stack) == MOST_TERMS)
        inference->steps = MOST_STEPS;
    else
        buffer_put(stack, (struct slice){(char *)&term, sizeof term});
    inference->steps++;
}

static void pop_to(struct buffer *stack, size_t count)
{
    buffer_truncate(stack, count * sizeof(struct term));
}

struct lexeme infer_take(struct inference *inference)
{
    const struct lexeme *current = &inference->scanner.current;

    /* A long lexeme can be read once for each level of nesting. */
    inference->steps += 1 + (current->gap.size + current->text.size) / 64;
    if (inference->steps > MOST_STEPS)
        inference->scanner.end = inference->scanner.at;
    return scanner_take(&inference->scanner);
}

bool infer_accept(struct inference *inference, const char *phrase)
{
    return scanner_accept(&inference->scanner, phrase);
}

bool infer_stops_at(const struct inference *inference, const char *stops)
{
    const struct lexeme *lexeme = &inference->scanner.current;
    return lexeme->kind == LEXEME_END || lexeme_is(lexeme, ")") || lexeme_among(lexeme, stops);
}

void infer_skip(struct inference *inference)
{
    long depth = 0;

    do {
        struct lexeme lexeme = infer_take(inference);
        depth += lexeme_is(&lexeme, "(") - lexeme_is(&lexeme, ")");
    } while (depth > 0 && inference->scanner.current.kind != LEXEME_END);
}

bool infer_descend(struct inference *inference)
{
    if (inference->depth == MOST_DEPTH) {
        infer_skip(inference);
        return false;
    }
    inference->depth++;
    return true;
}

bool infer_at_query(const struct inference *inference)
{
    return lexeme_among(&inference->scanner.current, "SELECT WITH VALUES");
}

uint64_t infer_hash(struct slice name)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */

    for (size_t i = 0; i < name.size; i++)
        hash = (hash ^ (uint64_t)tolower((unsigned char)name.data[i])) * 0x100000001b3U;
    return hash;
}

struct shape infer_find(struct inference *inference, uint64_t table, uint64_t name)
{
    struct shape alias = SHAPE_UNKNOWN;

    inference->steps += count_of(&inference->scope) / 16;
    for (size_t i = count_of(&inference->scope); i-- > 0;) {
        const struct term *column = term_at(&inference->scope, i);
        if (column->name != name || (table && column->table != table))
            continue;
        if (column->table != TABLE_OF_ALIASES)
            return column->shape;
        alias = column->shape;
    }
    return name == infer_hash(SLICE("rowid")) ? shape_of(TYPE_INT8) : alias;
}

void infer_add_column(struct inference *inference, struct slice name, struct shape shape)
{
    push(inference, &inference->scope, (struct term){shape, .name = infer_hash(name)});
}

static uint64_t take_name(struct inference *inference)
{
    struct lexeme lexeme = infer_take(inference);
    return infer_hash(lexeme_name(&lexeme));
}

static uint64_t take_alias(struct inference *inference, uint64_t otherwise)
{
    const struct lexeme *lexeme = &inference->scanner.current;
    bool named = infer_accept(inference, "AS") || lexeme->kind == LEXEME_QUOTED ||
                 (lexeme->kind == LEXEME_WORD && !term_is_keyword(lexeme));

    return named ? take_name(inference) : otherwise;
}

/* Copies the terms of `from`, starting at `first`, that belong to `table` or, for 0, to any. */
static size_t copy_terms(struct inference *inference, struct buffer *to, const struct buffer *from,
                         size_t first, uint64_t table)
{
    size_t copied = 0;

    inference->steps += (count_of(from) - first) / 16;
    for (size_t i = first; i < count_of(from); i++) {
        if (table && term_at(from, i)->table != table)
            continue;
        push(inference, to, *term_at(from, i));
        copied++;
    }
    return copied;
}

/* Gives the top of a stack to a table, under the column names at `names` if a list is there. */
static void assign(struct buffer *stack, size_t first, uint64_t table, struct scanner names)
{
    for (size_t i = first; i < count_of(stack); i++) {
        term_at(stack, i)->table = table;
        if (scanner_accept(&names, i == first ? "(" : ",")) {
            struct lexeme name = scanner_take(&names);
            term_at(stack, i)->name = infer_hash(lexeme_name(&name));
        } else {
            names.current = (struct lexeme){LEXEME_END};
        }
    }
}

static uint64_t read_table(struct inference *inference)
{
    struct lexeme name = infer_take(inference);
    struct slice whole = name.text;

    if (infer_accept(inference, "."))
        name = infer_take(inference);
    whole.size = (size_t)(name.text.data - whole.data) + name.text.size;
    uint64_t table = infer_hash(lexeme_name(&name));

    if (!copy_terms(inference, &inference->scope, &inference->common, 0, table)) {
        inference->steps += MOST_STEPS / 1024; /* it may cost a round trip */
        inference->schema->list(inference->schema, whole, inference);
    }
    if (infer_accept(inference, "(")) {
        term_read_until(inference, "");
        infer_take(inference);
    }
    return table;
}

/* After its opening parenthesis: a query, or a join. */
static void read_nested_source(struct inference *inference)
{
    size_t first = count_of(&inference->results);

    if (!infer_descend(inference))
        return;
    if (infer_at_query(inference))
        read_query(inference, 0, (struct scanner){});
    else
        read_sources(inference);
    copy_terms(inference, &inference->scope, &inference->results, first, 0);
    pop_to(&inference->results, first);
    term_read_until(inference, "");
    infer_take(inference);
    inference->depth--;
}

static void read_sources(struct inference *inference)
{
    while (!infer_stops_at(inference, CLAUSES)) {
        size_t first = count_of(&inference->scope);
        uint64_t table = 0;

        if (infer_accept(inference, "("))
            read_nested_source(inference);
        else
            table = read_table(inference);
        table = take_alias(inference, table);
        if (table)
            assign(&inference->scope, first, table, inference->scanner);
        term_read_until(inference, ", JOIN STRAIGHT_JOIN " CLAUSES);
        if (!infer_stops_at(inference, CLAUSES))
            infer_take(inference);
    }
}

static bool read_star(struct inference *inference, size_t scope)
{
    struct scanner ahead = inference->scanner;
    struct lexeme first = scanner_take(&ahead);
    bool qualified = scanner_accept(&ahead, ". *");

    if (!qualified && !lexeme_is(&first, "*"))
        return false;
    inference->scanner = ahead;
    copy_terms(inference, &inference->results, &inference->scope, scope,
               qualified ? infer_hash(lexeme_name(&first)) : 0);
    return true;
}

/* `scope` is where this query's own columns start. */
static void read_results(struct inference *inference, size_t scope)
{
    do {
        if (read_star(inference, scope))
            continue;
        struct term term = term_read(inference);
        term.name = take_alias(inference, term.name);
        if (!infer_stops_at(inference, ", FROM " CLAUSES))
            term = (struct term){SHAPE_UNKNOWN};
        term_read_until(inference, ", FROM " CLAUSES);
        push(inference, &inference->results, term);
    } while (infer_accept(inference, ","));
}

/* The sources come first, because the results refer to them. */
static void read_select(struct inference *inference)
{
    size_t scope = count_of(&inference->scope);
    size_t first = count_of(&inference->results);

    if (!infer_accept(inference, "DISTINCT"))
        infer_accept(inference, "ALL");
    struct scanner results = inference->scanner;
    while (!infer_stops_at(inference, "FROM " CLAUSES)) {
        if (!infer_accept(inference, "DISTINCT FROM"))
            infer_skip(inference);
    }
    if (infer_accept(inference, "FROM"))
        read_sources(inference);
    struct scanner clauses = inference->scanner;

    inference->scanner = results;
    read_results(inference, scope);
    inference->scanner = clauses;

    size_t aliases = count_of(&inference->scope);
    copy_terms(inference, &inference->scope, &inference->results, first, 0);
    assign(&inference->scope, aliases, TABLE_OF_ALIASES, (struct scanner){});
    term_read_until(inference, COMPOUNDS);
    pop_to(&inference->scope, scope);
}

/* Folds the results from `second` on into those from `first`, as further rows of them. */
static void merge_results(struct inference *inference, size_t first, size_t second)
{
    struct buffer *results = &inference->results;

    if (first == second)
        return;
    for (size_t i = 0; first + i < second; i++) {
        struct term *kept = term_at(results, first + i);
        bool present = second + i < count_of(results);
        struct term other = present ? *term_at(results, second + i) : (struct term){SHAPE_UNKNOWN};
        *kept = (struct term){term_merge(inference, *kept, other).shape, .name = kept->name};
    }
    inference->steps += second - first;
    pop_to(results, second);
}

static void read_values(struct inference *inference)
{
    size_t first = count_of(&inference->results);

    do {
        size_t row = count_of(&inference->results);
        infer_accept(inference, "ROW");
        infer_accept(inference, "(");
        read_results(inference, count_of(&inference->scope));
        infer_take(inference);
        merge_results(inference, first, row);
    } while (infer_accept(inference, ","));

    for (size_t i = first; i < count_of(&inference->results); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "column%zu", i - first + 1);
        term_at(&inference->results, i)->name = infer_hash(slice_of(name));
    }
}

static void read_arm(struct inference *inference)
{
    if (infer_accept(inference, "SELECT")) {
        read_select(inference);
    } else if (infer_accept(inference, "VALUES")) {
        read_values(inference);
    } else if (infer_accept(inference, "(")) {
        read_query(inference, 0, (struct scanner){});
        infer_take(inference);
    }
    term_read_until(inference, COMPOUNDS);
}

static void read_common_tables(struct inference *inference)
{
    infer_accept(inference, "RECURSIVE");
    do {
        size_t first = count_of(&inference->results);
        uint64_t table = take_name(inference);
        struct scanner names = inference->scanner;

        while (!infer_stops_at(inference, "AS"))
            infer_skip(inference);
        while (lexeme_among(&inference->scanner.current, "AS NOT MATERIALIZED"))
            infer_take(inference);
        infer_accept(inference, "(");
        read_query(inference, table, names);
        infer_take(inference);
        copy_terms(inference, &inference->common, &inference->results, first, 0);
        pop_to(&inference->results, first);
    } while (infer_accept(inference, ","));
}

/* Leaves its columns on `results`. If it defines a `common` table, later arms may read that. */
static void read_query(struct inference *inference, uint64_t common, struct scanner names)
{
    size_t outer = count_of(&inference->common);
    size_t first = count_of(&inference->results);

    if (!infer_descend(inference))
        return;
    if (infer_accept(inference, "WITH"))
        read_common_tables(inference);
    read_arm(inference);
    assign(&inference->results, first, common, names);
    if (common)
        copy_terms(inference, &inference->common, &inference->results, first, 0);

    while (lexeme_among(&inference->scanner.current, COMPOUNDS)) {
        size_t arm = count_of(&inference->results);
        while (lexeme_among(&inference->scanner.current, "ALL DISTINCT " COMPOUNDS))
            infer_take(inference);
        read_arm(inference);
        merge_results(inference, first, arm);
    }
    assign(&inference->results, first, common, (struct scanner){});
    pop_to(&inference->common, outer);
    inference->depth--;
}

struct term infer_subquery(struct inference *inference)
{
    size_t first = count_of(&inference->results);
    struct term term = {SHAPE_UNKNOWN};

    read_query(inference, 0, (struct scanner){});
    if (count_of(&inference->results) > first)
        term.shape = term_at(&inference->results, first)->shape;
    pop_to(&inference->results, first);
    return term;
}

bool infer_query(struct scanner text, struct schema *schema, struct parameter_type *parameters,
                 size_t parameter_count, struct buffer *shapes)
{
    struct inference inference = {text, schema, parameters, parameter_count};

    read_query(&inference, 0, (struct scanner){});
    for (size_t i = 0; inference.steps <= MOST_STEPS && i < count_of(&inference.results); i++) {
        struct shape shape = term_at(&inference.results, i)->shape;
        if (shape.type == TYPE_VOID)
            shape = SHAPE_UNKNOWN;
        buffer_put(shapes, (struct slice){(char *)&shape, sizeof shape});
    }
    bool starved = inference.scope.failed || inference.results.failed || inference.common.failed;

    buffer_clear(&inference.scope);
    buffer_clear(&inference.results);
    buffer_clear(&inference.common);
    return !starved && !shapes->failed;
}
