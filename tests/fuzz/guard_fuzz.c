/* Any text, under each kind of Source: the guard's verdict, its outline and its redaction. */
#include "policy/dialect/scanner.h"
#include "policy/guard/guard.h"
#include "tests/fuzz/fuzz.h"

#include <pg_query.h>

#define SECRET "73914"

static const struct guard_options postgres = {DIALECT_POSTGRES, 15};
static const struct guard_options others[] = {
    {DIALECT_POSTGRES, 99}, {DIALECT_POSTGRES, 15, true}, {DIALECT_SQLITE}, {DIALECT_MYSQL},
    {DIALECT_NONE},
};

static bool strings_agree(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void require_alike(const struct statement *a, const struct statement *b)
{
    REQUIRE(a->kind == b->kind && a->flags == b->flags);
    REQUIRE(slice_equal(a->text, b->text) && slice_equal(a->native.text, b->native.text));
    REQUIRE(strings_agree(a->name, b->name) && strings_agree(a->tag, b->tag));
    REQUIRE(!a->refusal || strings_agree(a->refusal->message, b->refusal->message));
    REQUIRE(a->parameter_count == b->parameter_count && a->change_count == b->change_count);
    REQUIRE(a->function_count == b->function_count && strings_agree(a->presumed, b->presumed));
    for (size_t i = 0; i < a->function_count; i++) {
        REQUIRE(strings_agree(a->functions[i].name, b->functions[i].name));
        REQUIRE(a->functions[i].arguments == b->functions[i].arguments);
        REQUIRE(a->functions[i].certain == b->functions[i].certain);
    }
}

static void check_verdict(struct slice text, const struct guard_options *options)
{
    struct script *script = guard_judge(text, options);
    struct script *again = guard_judge(text, options);
    const char *unread = script->text.data;

    REQUIRE(slice_equal(script->text, text));
    REQUIRE(script->count > 0 && script->count == again->count);
    for (size_t i = 0; i < script->count; i++) {
        const struct statement *statement = &script->statements[i];

        require_alike(statement, &again->statements[i]);
        REQUIRE((statement->kind == STATEMENT_REFUSED) == (statement->refusal != nullptr));
        REQUIRE(statement->text.data >= unread);
        unread = statement->text.data + statement->text.size;
    }
    REQUIRE(unread <= script->text.data + text.size);
    script_free(again);
    script_free(script);
}

/* Only in a rule or a function's body does a semicolon not end the statement. */
static void check_split(const struct script *script)
{
    if (strcasestr(script->text.data, "create"))
        return;

    PgQuerySplitResult theirs = pg_query_split_with_parser(script->text.data);
    struct slice rest = script->text;
    struct slice ours;

    for (int i = 0; !theirs.error && i < theirs.n_stmts; i++) {
        const PgQuerySplitStmt *split = theirs.stmts[i];

        REQUIRE(scanner_split(DIALECT_POSTGRES, &rest, &ours));
        REQUIRE(ours.data + ours.size ==
                script->text.data + split->stmt_location + split->stmt_len);
    }
    REQUIRE(theirs.error || !scanner_split(DIALECT_POSTGRES, &rest, &ours));
    pg_query_free_split_result(theirs);
}

/* Either lends the other its verdict. A bad literal, as in float(0), is left to the server. */
static void check_loan(const struct script *model, const struct script *script)
{
    if (!model->general)
        return;

    struct script *lent = guard_judge_like(script->text, model);
    if (script->malformed)
        REQUIRE(name_among(slice_of(script->statements->refusal->sqlstate),
                           SQLSTATE_SYNTAX " " SQLSTATE_BAD_PARAMETER));
    else
        require_alike(lent->statements, script->statements);
    REQUIRE(script->malformed || script->general);
    script_free(lent);
}

static void check_outline(struct slice text, const struct guard_options *options)
{
    struct buffer outline = {};

    if (guard_outline(&outline, text, options)) {
        struct script *script = guard_judge(text, options);
        struct script *model = guard_judge(buffer_slice(&outline), options);

        check_loan(model, script);
        check_loan(script, model);
        script_free(model);
        script_free(script);
    }
    buffer_clear(&outline);
}

static bool has_secret(struct slice text)
{
    return memmem(text.data, text.size, SECRET, strlen(SECRET));
}

/* PostgreSQL's own idea of a literal: what it would put a parameter in place of. */
static bool is_secret_only_in_literals(const struct script *script)
{
    PgQueryNormalizeResult result = pg_query_normalize(script->text.data);
    bool hidden = !result.error && !has_secret(slice_of(result.normalized_query));

    pg_query_free_normalize_result(result);
    return hidden;
}

static void check_redaction(const struct script *script, enum dialect dialect)
{
    struct buffer out = {};

    guard_redact(&out, script->text, dialect);
    for (struct scanner scanner = scanner_on(dialect, buffer_slice(&out));
         scanner.current.kind != LEXEME_END; scanner_advance(&scanner)) {
        REQUIRE(!lexeme_is_string(&scanner.current) && scanner.current.kind != LEXEME_NUMBER);
        REQUIRE(scanner.current.kind != LEXEME_UNTERMINATED);
    }
    if (dialect == DIALECT_POSTGRES && script->general && has_secret(buffer_slice(&out)))
        REQUIRE(!is_secret_only_in_literals(script));
    buffer_clear(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = fuzz_slice(data, size);
    const struct guard_options *other = &others[size % COUNT_OF(others)];
    struct script *script = guard_judge(text, &postgres);

    check_verdict(text, &postgres);
    check_verdict(text, other);
    if (!script->malformed)
        check_split(script);
    check_outline(text, other->legacy_encoding ? other : &postgres);
    check_redaction(script, DIALECT_POSTGRES);
    check_redaction(script, other->dialect);
    script_free(script);
    return 0;
}
