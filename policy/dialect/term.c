#include "policy/dialect/inference.h"

#include "policy/dialect/rewrite.h"

enum precedence {
    PRECEDENCE_LOGIC,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_BITS,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_JOINING,
    PRECEDENCE_UNARY,
};

/* What a function returns. */
enum yield {
    YIELD_TYPE,    /* that of its row */
    YIELD_FIRST,   /* its first argument's */
    YIELD_NUMBER,  /* its first argument's, as a number */
    YIELD_ROUNDED, /* a numeric for a numeric, else a float */
    YIELD_ANY,     /* one of its arguments */
    YIELD_BRANCH,  /* one of those after the first */
};

static const struct function {
    const char *names;
    enum yield yield;
    uint32_t type;
} functions[] = {
    {"count length char_length octet_length instr unicode sign random row_number rank dense_rank "
     "ntile json_array_length json_valid like glob changes total_changes last_insert_rowid year "
     "month day hour minute second datediff exists",
     YIELD_TYPE, TYPE_INT8},
    {"avg total julianday percent_rank cume_dist bm25 sqrt pow power exp ln log log2 log10 pi mod "
     "sin cos tan asin acos atan atan2 degrees radians",
     YIELD_TYPE, TYPE_FLOAT8},
    {"lower upper trim ltrim rtrim replace printf format hex quote typeof char concat concat_ws "
     "group_concat string_agg date time datetime strftime json_type",
     YIELD_TYPE, TYPE_TEXT},
    {"randomblob zeroblob unhex", YIELD_TYPE, TYPE_BYTEA},
    {"nullif likely unlikely likelihood lag lead first_value last_value nth_value", YIELD_FIRST},
    {"sum abs ceil ceiling floor trunc unixepoch", YIELD_NUMBER},
    {"round", YIELD_ROUNDED},
    {"min max coalesce ifnull least greatest", YIELD_ANY},
    {"iif if", YIELD_BRANCH},
};

static struct term read_above(struct inference *inference, enum precedence least);

static struct term typed(uint32_t type)
{
    return (struct term){shape_of(type)};
}

bool term_is_keyword(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_WORD &&
           lexeme_among(lexeme, "FROM WHERE AS ON BY GROUP HAVING WINDOW ORDER LIMIT OFFSET UNION "
                                "INTERSECT EXCEPT JOIN INNER CROSS NATURAL FULL LEFT RIGHT USING "
                                "STRAIGHT_JOIN WHEN THEN ELSE END");
}

/* A parameter takes the type of what it meets. Text gives way, since anything compares with it. */
static void meet(struct inference *inference, struct term term, struct shape peer)
{
    bool unknown = peer.type == TYPE_VOID || (peer.guess && !shape_is_number(peer));

    if (!term.parameter || unknown)
        return;
    uint32_t *known = &inference->parameters[term.parameter - 1].peer;
    if (!*known || *known == TYPE_TEXT)
        *known = peer.type == TYPE_INT2 || peer.type == TYPE_INT4 ? TYPE_INT8 : peer.type;
}

static bool is_untyped(struct term term)
{
    return term.parameter && term.shape.guess;
}

/* Lets each side learn from the other. */
static void unify(struct inference *inference, struct term *a, struct term *b)
{
    meet(inference, *a, b->shape);
    meet(inference, *b, a->shape);
    if (is_untyped(*a) != is_untyped(*b)) {
        struct term *learner = is_untyped(*a) ? a : b;
        struct shape shape = learner == a ? b->shape : a->shape;
        if (shape.type != TYPE_VOID)
            learner->shape = (struct shape){shape.type, shape.scale, shape.guess, .steered = true};
    }
}

struct term term_merge(struct inference *inference, struct term a, struct term b)
{
    if (a.shape.type == TYPE_VOID)
        return b;
    unify(inference, &a, &b);
    return (struct term){shape_join(a.shape, b.shape)};
}

/* SQLite makes a number of anything. MySQL also does sums with dates. */
static struct shape as_number(const struct inference *inference, struct shape shape)
{
    if (shape_is_number(shape))
        return shape_join(shape, shape_of(TYPE_INT8));
    return inference->scanner.dialect == DIALECT_SQLITE ? SHAPE_SOME_NUMBER : SHAPE_UNKNOWN;
}

/* Reads the rest of a parenthesis. */
static void finish_group(struct inference *inference)
{
    term_read_until(inference, "");
    infer_take(inference);
}

static struct term read_logic(struct inference *inference, struct term, struct lexeme sign)
{
    read_above(inference,
               lexeme_among(&sign, "& | << >>") ? PRECEDENCE_SUM : PRECEDENCE_COMPARISON);
    return typed(TYPE_INT8);
}

static struct term read_comparison(struct inference *inference, struct term left,
                                   struct lexeme sign)
{
    infer_accept(inference, "NOT");
    infer_accept(inference, "DISTINCT FROM");
    struct term right = read_above(inference, PRECEDENCE_BITS);
    unify(inference, &left, &right);
    if (lexeme_is(&sign, "BETWEEN") && infer_accept(inference, "AND")) {
        right = read_above(inference, PRECEDENCE_BITS);
        unify(inference, &left, &right);
    }
    return typed(TYPE_INT8);
}

static struct term read_in(struct inference *inference, struct term left, struct lexeme)
{
    if (!infer_accept(inference, "(")) {
        infer_take(inference);
        return typed(TYPE_INT8);
    }
    do {
        struct term item =
            infer_at_query(inference) ? infer_subquery(inference) : term_read(inference);
        unify(inference, &left, &item);
    } while (infer_accept(inference, ","));
    finish_group(inference);
    return typed(TYPE_INT8);
}

static struct term read_pattern(struct inference *inference, struct term, struct lexeme)
{
    do
        read_above(inference, PRECEDENCE_BITS);
    while (infer_accept(inference, "ESCAPE"));
    return typed(TYPE_INT8);
}

static struct term read_suffix(struct inference *inference, struct term left, struct lexeme sign)
{
    if (lexeme_is(&sign, "COLLATE")) {
        infer_take(inference);
        return left;
    }
    /* NOT IN, NOT LIKE and NOT BETWEEN go on as they would without it. */
    return lexeme_is(&sign, "NOT") && !infer_accept(inference, "NULL") ? left : typed(TYPE_INT8);
}

static struct term read_arithmetic(struct inference *inference, struct term left,
                                   struct lexeme sign)
{
    bool sum = lexeme_among(&sign, "+ -");
    struct term right = read_above(inference, sum ? PRECEDENCE_PRODUCT : PRECEDENCE_JOINING);

    left.shape = is_untyped(left) ? left.shape : as_number(inference, left.shape);
    right.shape = is_untyped(right) ? right.shape : as_number(inference, right.shape);
    unify(inference, &left, &right);
    struct shape a = as_number(inference, left.shape);
    struct shape b = as_number(inference, right.shape);
    struct shape shape = shape_join(a, b);

    if (lexeme_is(&sign, "*") && shape.scale != SCALE_ANY)
        shape.scale = a.scale + b.scale;
    if (lexeme_is(&sign, "/")) {
        if (inference->scanner.dialect == DIALECT_MYSQL)
            shape = shape_join(shape, shape_of(TYPE_NUMERIC));
        shape.scale = shape.type == TYPE_NUMERIC ? SCALE_ANY : 0;
    }
    return (struct term){shape};
}

static struct term read_joining(struct inference *inference, struct term, struct lexeme sign)
{
    read_above(inference, PRECEDENCE_UNARY);
    return lexeme_is(&sign, "->>") ? (struct term){SHAPE_UNKNOWN} : typed(TYPE_TEXT);
}

static const struct infix {
    const char *signs;
    enum precedence precedence;
    struct term (*read)(struct inference *inference, struct term left, struct lexeme sign);
} infixes[] = {
    {"AND OR XOR &&", PRECEDENCE_LOGIC, read_logic},
    {"= == != <> <=> < <= > >= IS BETWEEN", PRECEDENCE_COMPARISON, read_comparison},
    {"IN", PRECEDENCE_COMPARISON, read_in},
    {"LIKE GLOB REGEXP RLIKE MATCH", PRECEDENCE_COMPARISON, read_pattern},
    {"NOT ISNULL NOTNULL", PRECEDENCE_COMPARISON, read_suffix},
    {"& | << >>", PRECEDENCE_BITS, read_logic},
    {"+ -", PRECEDENCE_SUM, read_arithmetic},
    {"* / % DIV MOD", PRECEDENCE_PRODUCT, read_arithmetic},
    {"|| -> ->>", PRECEDENCE_JOINING, read_joining},
    {"COLLATE", PRECEDENCE_UNARY, read_suffix},
};

static struct term read_parameter(struct inference *inference, const struct lexeme *lexeme)
{
    uint16_t number = lexeme_parameter(lexeme);

    if (number == 0 || number > inference->parameter_count)
        return (struct term){SHAPE_UNKNOWN};
    const struct parameter_type *known = &inference->parameters[number - 1];
    uint32_t type = known->cast ? known->cast : known->declared;
    return (struct term){type ? shape_of(type) : SHAPE_UNKNOWN, .parameter = number};
}

static struct term read_number(struct slice text)
{
    enum {
        INT8_DIGITS = 18
    };
    const char *point = memchr(text.data, '.', text.size);

    if (slice_starts_folded(text, "0x"))
        return (struct term){SHAPE_UNKNOWN};
    if (memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size))
        return typed(TYPE_FLOAT8);
    if (point)
        return (struct term){{TYPE_NUMERIC, (int)(text.data + text.size - point - 1)}};
    return text.size > INT8_DIGITS ? (struct term){SHAPE_SOME_NUMBER} : typed(TYPE_INT8);
}

static struct term read_case(struct inference *inference)
{
    struct term subject = term_read(inference);
    struct term result = typed(TYPE_VOID);

    while (infer_accept(inference, "WHEN")) {
        struct term choice = term_read(inference);
        unify(inference, &subject, &choice);
        infer_accept(inference, "THEN");
        result = term_merge(inference, result, term_read(inference));
    }
    if (infer_accept(inference, "ELSE"))
        result = term_merge(inference, result, term_read(inference));
    return infer_accept(inference, "END") ? result : (struct term){SHAPE_UNKNOWN};
}

static struct term read_cast(struct inference *inference)
{
    struct term operand = term_read(inference);

    term_read_until(inference, "AS");
    struct slice name = inference->scanner.current.text;
    while (!infer_stops_at(inference, ""))
        infer_skip(inference);
    name.size = (size_t)(infer_take(inference).text.data - name.data);
    struct shape shape = shape_declared(name);

    /* To SQLite every other name means "number": CAST('2026-03-01' AS DATE) is 2026. */
    bool numeric = shape_is_number(shape) || shape.type == TYPE_TEXT || shape.type == TYPE_BYTEA;
    if (!numeric && inference->scanner.dialect == DIALECT_SQLITE)
        return (struct term){SHAPE_UNKNOWN};
    meet(inference, operand, shape);
    return (struct term){shape};
}

static struct shape yield_of(const struct inference *inference, const struct function *function,
                             struct shape first, struct shape merged)
{
    if (function->yield == YIELD_TYPE)
        return shape_of(function->type);
    if (function->yield == YIELD_NUMBER)
        return as_number(inference, first);
    if (function->yield == YIELD_ROUNDED)
        return first.type == TYPE_NUMERIC && !first.guess ? first : shape_of(TYPE_FLOAT8);
    return function->yield == YIELD_FIRST ? first : merged;
}

static struct term read_argument(struct inference *inference)
{
    infer_accept(inference, "DISTINCT");
    return infer_at_query(inference) ? infer_subquery(inference) : term_read(inference);
}

/* After the opening parenthesis. */
static struct term read_call(struct inference *inference, struct slice name)
{
    const struct function *function = nullptr;

    for (size_t i = 0; !function && i < COUNT_OF(functions); i++)
        function = name_among(name, functions[i].names) ? &functions[i] : nullptr;
    bool merges = function && function->yield >= YIELD_ANY;
    struct term first = read_argument(inference);
    struct term merged = merges && function->yield == YIELD_ANY ? first : typed(TYPE_VOID);

    while (merges && infer_accept(inference, ","))
        merged = term_merge(inference, merged, term_read(inference));
    finish_group(inference);
    while (infer_accept(inference, "FILTER (") || infer_accept(inference, "OVER ("))
        finish_group(inference);
    if (infer_accept(inference, "OVER"))
        infer_take(inference);
    return (struct term){function ? yield_of(inference, function, first.shape, merged.shape)
                                  : SHAPE_UNKNOWN};
}

static struct term read_name(struct inference *inference, struct lexeme lexeme)
{
    uint64_t table = 0;

    if (infer_accept(inference, "("))
        return lexeme_is(&lexeme, "CAST") ? read_cast(inference)
                                          : read_call(inference, lexeme_name(&lexeme));
    if (lexeme_is(&lexeme, "x") && inference->scanner.current.kind == LEXEME_STRING) {
        infer_take(inference);
        return typed(TYPE_BYTEA);
    }
    while (infer_accept(inference, ".")) {
        table = infer_hash(lexeme_name(&lexeme));
        lexeme = infer_take(inference);
    }
    uint64_t name = infer_hash(lexeme_name(&lexeme));
    return (struct term){infer_find(inference, table, name), .name = name};
}

/* After the opening parenthesis. */
static struct term read_group(struct inference *inference)
{
    struct term term = read_argument(inference);

    if (!infer_stops_at(inference, ""))
        term = (struct term){SHAPE_UNKNOWN};
    finish_group(inference);
    return term;
}

static struct term read_word(struct inference *inference, struct lexeme lexeme)
{
    if (lexeme_is(&lexeme, "NULL"))
        return typed(TYPE_VOID);
    if (lexeme_among(&lexeme, "TRUE FALSE"))
        return typed(TYPE_BOOL);
    if (lexeme_is(&lexeme, "CASE"))
        return read_case(inference);
    if (lexeme_is(&lexeme, "NOT"))
        return read_logic(inference, typed(TYPE_VOID), lexeme);
    if (!lexeme_is(&lexeme, "INTERVAL") || inference->scanner.dialect != DIALECT_MYSQL)
        return read_name(inference, lexeme);
    term_read(inference);
    infer_take(inference); /* the unit */
    return (struct term){SHAPE_UNKNOWN};
}

static struct term read_operand(struct inference *inference)
{
    if (infer_stops_at(inference, ", *") || term_is_keyword(&inference->scanner.current))
        return (struct term){SHAPE_UNKNOWN};
    struct lexeme lexeme = infer_take(inference);

    if (lexeme_is_name(&lexeme))
        return read_word(inference, lexeme);
    if (lexeme.kind == LEXEME_PARAMETER)
        return read_parameter(inference, &lexeme);
    if (lexeme.kind == LEXEME_NUMBER)
        return read_number(lexeme.text);
    if (lexeme.kind != LEXEME_SYMBOL)
        return typed(TYPE_TEXT);
    if (lexeme_is(&lexeme, "("))
        return read_group(inference);

    struct term operand = read_above(inference, PRECEDENCE_UNARY);
    if (lexeme_is(&lexeme, "+"))
        return operand;
    return (struct term){lexeme_is(&lexeme, "-") ? as_number(inference, operand.shape)
                                                 : SHAPE_UNKNOWN};
}

static const struct infix *infix_at(const struct inference *inference)
{
    for (size_t i = 0; i < COUNT_OF(infixes); i++) {
        if (lexeme_among(&inference->scanner.current, infixes[i].signs))
            return &infixes[i];
    }
    return nullptr;
}

/* Reads operators that bind at least as tightly as `least`. */
static struct term read_above(struct inference *inference, enum precedence least)
{
    if (!infer_descend(inference))
        return (struct term){SHAPE_UNKNOWN};
    struct term term = read_operand(inference);

    if (infer_accept(inference, "::")) {
        term.shape = shape_of(rewrite_take_type(&inference->scanner));
        term.shape.steered = true;
    }
    term.shape.steered |= term.parameter != 0;
    for (const struct infix *infix; (infix = infix_at(inference)) && infix->precedence >= least;)
        term = infix->read(inference, term, infer_take(inference));
    inference->depth--;
    return term;
}

struct term term_read(struct inference *inference)
{
    return read_above(inference, PRECEDENCE_LOGIC);
}

void term_read_until(struct inference *inference, const char *stops)
{
    bool counting = false; /* in LIMIT or OFFSET */

    while (!infer_stops_at(inference, stops)) {
        const char *start = inference->scanner.current.text.data;
        counting |= lexeme_among(&inference->scanner.current, "LIMIT OFFSET");
        struct term term = term_read(inference);
        if (counting)
            meet(inference, term, shape_of(TYPE_INT8));
        if (inference->scanner.current.text.data == start)
            infer_take(inference);
    }
}
