/*
 * The compact form: status=delivered,balance>=arg.amount,region:in:eu|us
 *
 * Whatever is not quoted and looks like syntax is refused. Read as a literal, a slip such as
 * "status != a or b" would differ from every value, and so let every row through.
 */
#include "policy/document/text.h"
#include "policy/match/lookalike.h"
#include "policy/match/spelling.h"
#include "protocol/values/scan.h"

#define BLANKS " \t\r"
#define QUOTES "'\""
#define SYMBOLS "=!<>"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

#define FORM_HINT "Write conditions as in status=delivered,total>=10,region:in:eu|us,note:is_set."
#define QUOTE_HINT "Separate conditions with commas, and put single quotes round a literal."
#define REFERENCE_HINT "Write ctx.NAME or arg.NAME, bare, or put single quotes round a literal."

struct parser {
    struct slice rest;
    struct buffer quoted;
    struct condition *condition; /* the one being read */
    bool in_rule;
    struct error *error;
};

static bool refuse(const struct parser *parser, const char *problem, const char *hint)
{
    return condition_refuse(slice_of(parser->condition->column), problem, hint, parser->error);
}

static bool next_is(struct parser *parser, const char *set)
{
    scan_while(&parser->rest, BLANKS);
    return parser->rest.size && strchr(set, parser->rest.data[0]);
}

/* A quote inside is written twice. The text lasts until the next call. */
static bool read_quoted(struct parser *parser, struct slice *text)
{
    const char quote[] = {parser->rest.data[0], '\0'};

    buffer_reset(&parser->quoted);
    parser->rest = slice_after(parser->rest, 1);
    for (;;) {
        buffer_put(&parser->quoted, scan_until(&parser->rest, quote));
        if (!scan_char(&parser->rest, quote[0])) {
            error_set(parser->error, SQLSTATE_BAD_PARAMETER, "a condition has an unclosed quote");
            return error_hint(parser->error, "Inside quotes, write a quote twice.");
        }
        if (!scan_char(&parser->rest, quote[0]))
            break;
        buffer_put(&parser->quoted, slice_of(quote));
    }
    *text = buffer_slice(&parser->quoted);
    return !parser->quoted.failed || error_no_memory(parser->error);
}

static bool looks_like_syntax(struct slice text)
{
    static const char *const signs[] = {"=",  "<", ">",    "|",    " and ",      " or ",
                                        "&&", ";", ":in:", ":is_", ":contains:", " #"};

    for (; text.size; text = slice_after(text, 1))
        for (size_t i = 0; i < COUNT_OF(signs); i++)
            if (slice_starts_folded(text, signs[i]))
                return true;
    return false;
}

bool term_looks_bound(struct slice text, bool in_rule)
{
    static const char *const starts[] = {"ctx.", "ctx:", "ctx[",  "context.", "arg.",
                                         "arg:", "arg[", "args.", "args["};
    struct slice whole = lookalike_whole(text);

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (slice_starts_folded(text, starts[i]))
            return true;
    return (whole.data && text.data[0] != '@') || lookalike_within(text, "") ||
           memchr(text.data, '{', text.size) || slice_is(text, "%s") || slice_is(text, "$1") ||
           slice_is(text, "?") || (in_rule && slice_is(text, "value"));
}

/* "nowhere" and "now-playing" are words. */
static bool scan_now(struct slice *text)
{
    struct slice offset = *text;

    if (!scan_word(&offset, "now"))
        return false;
    scan_word(&offset, "()");
    struct slice rest = offset;
    if (rest.size && (!scan_while(&rest, "+- ").size || !scan_digits(&rest).size))
        return false;
    *text = offset;
    return true;
}

static bool add_bare_term(struct parser *parser, struct slice text)
{
    static const struct {
        const char *prefix;
        enum term_kind kind;
    } references[] = {{"ctx.", TERM_CONTEXT},
                      {"context.", TERM_CONTEXT},
                      {"arg.", TERM_ARGUMENT},
                      {"args.", TERM_ARGUMENT}};

    if (text.size == 0)
        return refuse(parser, "has no value", "Write '' for empty text.");
    if (!text_check_unquoted(text, parser->error))
        return false;
    if (slice_is_folded(text, "null"))
        return refuse(parser, "cannot compare with null", "Use :is_empty or :is_set.");
    if (looks_like_syntax(text) || strchr("[!", text.data[0]))
        return refuse(parser, "has a value that must be quoted",
                      lookalike_whole(text).data ? REFERENCE_HINT : QUOTE_HINT);
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (scan_word(&text, references[i].prefix))
            return condition_add_term(parser->condition, references[i].kind, text, parser->error);
    if (scan_now(&text))
        return condition_add_now(parser->condition, text, parser->error);
    if (term_looks_bound(text, parser->in_rule) || text.data[0] == '(')
        return refuse(parser, "has a value that looks like a binding", REFERENCE_HINT);
    return condition_add_term(parser->condition, TERM_LITERAL, text, parser->error);
}

static bool read_term(struct parser *parser, const char *ends)
{
    struct slice text = {};

    if (!next_is(parser, QUOTES))
        return add_bare_term(parser, slice_trim(scan_until(&parser->rest, ends)));
    return read_quoted(parser, &text) &&
           condition_add_term(parser->condition, TERM_LITERAL, text, parser->error);
}

static bool take(struct parser *parser, const char *symbol)
{
    return next_is(parser, symbol) && scan_char(&parser->rest, symbol[0]);
}

static bool read_list(struct parser *parser, const char *separator, const char *ends)
{
    do {
        if (!read_term(parser, ends))
            return false;
    } while (take(parser, separator));
    return true;
}

/* a|b, [a, b] or (a, b) */
static bool read_choices(struct parser *parser)
{
    bool square = take(parser, "[");

    if (!square && !take(parser, "("))
        return read_list(parser, "|", "|,\n");
    return read_list(parser, ",", square ? ",]\n" : ",)\n") &&
           (take(parser, square ? "]" : ")") || refuse(parser, "has an unclosed list", FORM_HINT));
}

/* A symbol, a word between colons, or a word between spaces. */
static bool read_operation(struct parser *parser)
{
    bool colon = take(parser, ":");
    bool symbol = next_is(parser, SYMBOLS);
    struct slice name = scan_while(&parser->rest, symbol ? SYMBOLS : WORD);

    if (slice_is_folded(name, "is")) {
        name.size += scan_while(&parser->rest, " -").size;
        name.size += scan_letters(&parser->rest).size;
    }
    if (!operation_parse(name, &parser->condition->operation))
        return refuse(parser, "has no known operator", FORM_HINT);
    if (colon && !take(parser, ":") && operation_has_terms(parser->condition->operation))
        return refuse(parser, "has no colon after its operator", FORM_HINT);
    return true;
}

static bool read_column(struct parser *parser, struct conditions *conditions)
{
    struct slice column = {};
    bool bare = !next_is(parser, QUOTES);

    if (bare)
        column = scan_until(&parser->rest, BLANKS QUOTES SYMBOLS ":,\n");
    if (bare ? !text_check_unquoted(column, parser->error) : !read_quoted(parser, &column))
        return false;
    if (column.size == 0) {
        error_set(parser->error, SQLSTATE_BAD_PARAMETER, "a condition is empty or has no column");
        return error_hint(parser->error, FORM_HINT);
    }
    parser->condition = conditions_add(conditions, column, OPERATION_EQ, parser->error);
    return parser->condition != nullptr;
}

static bool read_terms(struct parser *parser)
{
    if (parser->condition->operation == OPERATION_IN)
        return read_choices(parser);
    return !operation_has_terms(parser->condition->operation) || read_term(parser, ",\n");
}

/* A comma or a new line ends a condition. */
static bool read_conditions(struct parser *parser, struct conditions *conditions)
{
    do {
        scan_while(&parser->rest, BLANKS "\n");
        if (!read_column(parser, conditions) || !read_operation(parser) || !read_terms(parser))
            return false;
    } while (take(parser, ",") || take(parser, "\n"));
    return parser->rest.size == 0 || refuse(parser, "is followed by stray text", QUOTE_HINT);
}

bool compact_parse(struct conditions *conditions, struct slice text, bool in_rule,
                   struct error *error)
{
    struct parser parser = {.rest = slice_trim(text), .in_rule = in_rule, .error = error};
    bool ok = read_conditions(&parser, conditions);

    buffer_clear(&parser.quoted);
    return ok;
}
