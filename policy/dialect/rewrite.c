#include "policy/dialect/rewrite.h"

#include "policy/dialect/native.h"

#include <math.h>
#include <stdlib.h>

struct rewriter {
    struct scanner scanner;
    struct buffer text;
    struct buffer placeholders; /* uint16_t */
    struct buffer types;        /* uint32_t */
    struct buffer literal;      /* as the client wrote it, without quotes */
    struct buffer value;        /* as the Source will read it */
    struct error *error;
};

static void skip_modifiers(struct scanner *scanner)
{
    struct scanner ahead = *scanner;

    if (!scanner_accept(&ahead, "("))
        return;
    while (ahead.current.kind == LEXEME_NUMBER || lexeme_is(&ahead.current, ","))
        scanner_take(&ahead);
    if (scanner_accept(&ahead, ")"))
        *scanner = ahead;
}

uint32_t rewrite_take_type(struct scanner *scanner)
{
    uint32_t type = TYPE_FLOAT8;

    scanner_accept(scanner, "pg_catalog .");
    if (scanner_accept(scanner, "character varying")) {
        type = TYPE_VARCHAR;
    } else if (!scanner_accept(scanner, "double precision")) {
        struct lexeme name = scanner_take(scanner);
        type = type_named(lexeme_name(&name));
    }
    skip_modifiers(scanner);
    scanner_accept(scanner, "without time zone");
    if (scanner_accept(scanner, "with time zone"))
        type = type == TYPE_TIMESTAMP ? TYPE_TIMESTAMPTZ : 0;
    bool array = scanner->current.gap.size == 0 && slice_starts(scanner->current.text, "[");
    return array ? 0 : type;
}

/* Leaves `type` at 0 if no cast follows. */
static bool take_cast(struct rewriter *rewriter, uint32_t *type)
{
    if (!scanner_accept(&rewriter->scanner, "::"))
        return true;
    struct slice name = rewriter->scanner.current.text;
    *type = rewrite_take_type(&rewriter->scanner);
    if (*type)
        return true;
    error_set(rewriter->error, SQLSTATE_UNSUPPORTED, "cannot cast to this form of \"%.*s\" here",
              SLICE_ARGS(name));
    return error_hint(rewriter->error, "This source has no arrays or types of PostgreSQL's own. "
                                       "Use IN ($1, $2) for a list, and CAST(value AS type).");
}

static void note_parameter(struct rewriter *rewriter, uint16_t number, uint32_t type)
{
    struct buffer *types = &rewriter->types;
    size_t size = number * sizeof type;
    size_t missing = size > buffer_size(types) ? size - buffer_size(types) : 0;
    char *room = buffer_reserve(types, missing);

    buffer_put(&rewriter->placeholders, (struct slice){(char *)&number, sizeof number});
    if (!room)
        return;
    memset(room, 0, missing);
    types->end += missing;

    uint32_t *known = (uint32_t *)(void *)types->data + number - 1;
    if (!*known)
        *known = type;
}

static bool put_parameter(struct rewriter *rewriter, const struct lexeme *lexeme)
{
    uint16_t number = lexeme_parameter(lexeme);
    uint32_t type = 0;

    if (!number)
        return error_set(rewriter->error, SQLSTATE_NO_PARAMETER, "there is no parameter %.*s",
                         SLICE_ARGS(lexeme->text));
    if (buffer_size(&rewriter->placeholders) == UINT16_MAX * sizeof number)
        return error_set(rewriter->error, SQLSTATE_PAST_LIMIT,
                         "a statement can use parameters at most %d times", UINT16_MAX);
    if (!take_cast(rewriter, &type))
        return false;
    note_parameter(rewriter, number, type);
    buffer_put_u8(&rewriter->text, '?');
    return true;
}

/* Drivers escape only quotes and backslashes. The letters are for people. */
static bool unescape(char *character, struct error *error)
{
    static const char written[] = "\\'\"nrtbf";
    static const char meant[] = "\\'\"\n\r\t\b\f";
    const char *found = memchr(written, *character, sizeof written - 1);

    if (!found) {
        error_set(error, SQLSTATE_UNSUPPORTED, "unsupported escape in an E'...' string");
        return error_hint(error, "Write the character itself, or pass the value as a parameter.");
    }
    *character = meant[found - written];
    return true;
}

static bool read_literal(struct rewriter *rewriter, const struct lexeme *lexeme)
{
    bool escaped = lexeme->kind == LEXEME_ESCAPED;
    struct slice text = lexeme_name(lexeme);

    if (escaped)
        text = (struct slice){text.data + 2, text.size - 3};
    buffer_truncate(&rewriter->literal, 0);
    for (size_t at = 0; at < text.size; at++) {
        char character = text.data[at];
        if (character == '\'' || (escaped && character == '\\')) {
            character = text.data[++at];
            if (!unescape(&character, rewriter->error))
                return false;
        }
        buffer_put_u8(&rewriter->literal, (uint8_t)character);
    }
    return true;
}

static void put_string(struct buffer *out, struct slice text)
{
    buffer_put_u8(out, '\'');
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] == '\'')
            buffer_put_u8(out, '\'');
        buffer_put_u8(out, (uint8_t)text.data[at]);
    }
    buffer_put_u8(out, '\'');
}

static void put_value(struct buffer *out, const struct native_value *value, struct slice bytes)
{
    if (value->kind == NATIVE_TEXT) {
        put_string(out, bytes);
    } else if (value->kind == NATIVE_BYTES) {
        buffer_put(out, SLICE("X'"));
        buffer_put_hex(out, bytes);
        buffer_put_u8(out, '\'');
    } else if (value->kind == NATIVE_REAL && isinf(value->real)) {
        buffer_put(out, value->real < 0 ? SLICE("(-9e999)") : SLICE("(9e999)"));
    } else {
        bool needs_exponent = value->kind == NATIVE_REAL && !memchr(bytes.data, 'e', bytes.size);
        buffer_printf(out, "%.*s%s", SLICE_ARGS(bytes), needs_exponent ? "e0" : "");
    }
}

static bool put_literal(struct rewriter *rewriter, const struct lexeme *lexeme)
{
    enum dialect dialect = rewriter->scanner.dialect;
    struct native_value value;
    uint32_t type = 0;

    buffer_truncate(&rewriter->value, 0);
    if (!take_cast(rewriter, &type) || !read_literal(rewriter, lexeme) ||
        !native_read(&rewriter->value, dialect, type ? type : TYPE_TEXT,
                     buffer_slice(&rewriter->literal), &value, rewriter->error))
        return false;
    /* A sign or a letter must not join the lexeme in front. */
    if (lexeme->gap.size == 0)
        buffer_put_u8(&rewriter->text, ' ');
    put_value(&rewriter->text, &value, buffer_slice(&rewriter->value));
    if (dialect == DIALECT_SQLITE && native_is_time(type))
        buffer_put(&rewriter->text, SLICE(" COLLATE " NATIVE_INSTANT_COLLATION " "));
    return true;
}

static bool refuse_cast(struct error *error)
{
    error_set(error, SQLSTATE_UNSUPPORTED,
              "on this source, \"::\" can follow only a parameter or a literal");
    return error_hint(error, "Write CAST(value AS type).");
}

static bool refuse_placeholder(const struct lexeme *lexeme, struct error *error)
{
    lexeme_refuse(lexeme, error);
    return error_hint(error, "Write parameters as $1, $2 and so on.");
}

static bool is_foreign_placeholder(enum dialect dialect, const struct lexeme *lexeme)
{
    return *lexeme->text.data == '$' || lexeme_is(lexeme, "?") ||
           (dialect == DIALECT_SQLITE && lexeme_among(lexeme, ": @ #"));
}

static bool put_lexeme(struct rewriter *rewriter, const struct lexeme *lexeme)
{
    bool cast = lexeme_is(&rewriter->scanner.current, "::");
    bool constant = lexeme->kind == LEXEME_STRING || lexeme->kind == LEXEME_NUMBER ||
                    (cast && lexeme_among(lexeme, "true false"));
    uint32_t ignored = 0;

    if (lexeme->kind == LEXEME_PARAMETER)
        return put_parameter(rewriter, lexeme);
    if (lexeme->kind == LEXEME_ESCAPED || (cast && constant))
        return put_literal(rewriter, lexeme);
    if (lexeme_is(lexeme, "::"))
        return refuse_cast(rewriter->error);
    if (is_foreign_placeholder(rewriter->scanner.dialect, lexeme))
        return refuse_placeholder(lexeme, rewriter->error);
    buffer_put(&rewriter->text, lexeme->text);
    return !cast || !lexeme_is(lexeme, "null") || take_cast(rewriter, &ignored);
}

static bool put_lexemes(struct rewriter *rewriter)
{
    while (rewriter->scanner.current.kind != LEXEME_END) {
        struct lexeme lexeme = scanner_take(&rewriter->scanner);
        /* White space is kept because it is part of a column's default name. */
        if (buffer_size(&rewriter->text))
            buffer_put(&rewriter->text, lexeme.commented ? SLICE(" ") : lexeme.gap);
        if (!put_lexeme(rewriter, &lexeme))
            return false;
    }
    return true;
}

bool rewrite_statement(enum dialect dialect, struct statement *statement, struct error *error)
{
    struct rewriter rewriter = {.scanner = scanner_on(dialect, statement->text), .error = error};
    bool rewritten = put_lexemes(&rewriter);
    bool starved = rewriter.text.failed || rewriter.placeholders.failed || rewriter.types.failed ||
                   rewriter.literal.failed || rewriter.value.failed;

    statement->parameter_count = buffer_size(&rewriter.types) / sizeof(uint32_t);
    statement->parameter_types = (void *)rewriter.types.data;
    statement->native = (struct native_query){
        .text = {rewriter.text.data, buffer_size(&rewriter.text)},
        .placeholders = (void *)rewriter.placeholders.data,
        .placeholder_count = buffer_size(&rewriter.placeholders) / sizeof(uint16_t),
    };
    buffer_clear(&rewriter.literal);
    buffer_clear(&rewriter.value);
    return starved ? error_no_memory(error) : rewritten;
}
