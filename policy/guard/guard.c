/* Divides a text into statements, and hands each to the judge that can read it. */
#include "policy/guard/guard.h"

#include "policy/dialect/dialect.h"
#include "policy/guard/judge.h"
#include "protocol/limits.h"

#include <pg_query.h>

enum {
    GRAMMAR_VERSION = PG_VERSION_NUM / 10000,
    OUTLINED_BYTES = 1024, /* a longer text may be mostly values, which are not worth parsing */
};

/* A script lives in its own arena. */
struct owned_script {
    struct script script;
    struct arena arena;
};

static void begin(struct judge *judge, struct slice text)
{
    judge->statement = (struct statement){.text = text};
}

static bool check_answerable(struct judge *judge)
{
    if (judge->options->dialect != DIALECT_NONE || judge->statement.kind >= STATEMENT_BEGIN ||
        judge->statement.kind == STATEMENT_EMPTY)
        return true;
    error_set(judge->error, SQLSTATE_UNSUPPORTED, "this database does not run SQL queries");
    return error_hint(judge->error,
                      "Use SELECT * FROM ground.fetch(args) to read an HTTP or MCP source, or "
                      "SELECT * FROM ground.check(rule, args) to check an action.");
}

/* Adds the statement that was judged to the script. Fails only without memory. */
static bool finish(struct judge *judge, struct script *script, bool allowed)
{
    struct statement *statement = &judge->statement;

    table_clear(&judge->functions, nullptr);
    if (!allowed || !check_answerable(judge)) {
        dialect_clear(statement);
        begin(judge, statement->text);
        statement->refusal = arena_copy(&judge->arena, judge->error, sizeof *judge->error);
        /* A script may be cached, and must not remember a passing shortage. */
        judge->arena.failed |= strcmp(judge->error->sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0;
    }
    if (script->count == 0) {
        statement->text.size += (size_t)(statement->text.data - script->text.data);
        statement->text.data = script->text.data;
    }

    const struct statement *statements = arena_append(&judge->arena, script->statements,
                                                      script->count, statement, sizeof *statement);
    if (!statements) {
        dialect_clear(statement);
        return error_no_memory(judge->error);
    }
    script->statements = statements;
    script->count++;
    script->bytes += dialect_bytes(statement);
    return true;
}

static void drop_statements(struct script *script)
{
    for (size_t i = 0; i < script->count; i++)
        dialect_clear((struct statement *)&script->statements[i]);
    script->count = 0;
    script->bytes = 0;
}

static bool check_count(struct judge *judge, const struct script *script)
{
    if (script->count < GUARD_LIMIT_STATEMENTS)
        return true;
    error_set(judge->error, SQLSTATE_PAST_LIMIT, "query is past the limit of %d statements",
              GUARD_LIMIT_STATEMENTS);
    return error_hint(judge->error, "Send them as several queries.");
}

static bool check_bytes(struct judge *judge, const struct script *script)
{
    if (script->bytes <= GUARD_LIMIT_REWRITTEN)
        return true;
    error_set(judge->error, SQLSTATE_PAST_LIMIT,
              "query is past the limit of %d bytes when rewritten for its source",
              GUARD_LIMIT_REWRITTEN);
    return error_hint(judge->error, "Send fewer statements at once, and values as parameters.");
}

static bool add_parsed(struct judge *judge, struct script *script, const struct tree *tree)
{
    for (const struct tree_node *item = tree_first(tree_get(tree->nodes, "stmts")); item;
         item = tree_next(item)) {
        struct slice text = slice_after(judge->parsed, (size_t)tree_number(item, "stmt_location"));
        size_t size = (size_t)tree_number(item, "stmt_len");

        begin(judge, (struct slice){text.data, size ? size : text.size});
        if (!check_count(judge, script) ||
            !finish(judge, script, grammar_judge(judge, tree_first(tree_get(item, "stmt")))))
            return false;
    }
    return true;
}

static bool add_by_grammar(struct judge *judge, struct script *script, struct slice text)
{
    struct tree tree;
    bool added = grammar_parse(judge, text, &tree) && add_parsed(judge, script, &tree);

    tree_clear(&tree);
    return added;
}

/* The grammar has several SQLSTATEs for what it cannot read. */
static bool is_syntax_error(const struct judge *judge)
{
    return strcmp(judge->error->sqlstate, SQLSTATE_PAST_LIMIT) != 0 &&
           strcmp(judge->error->sqlstate, SQLSTATE_OUT_OF_MEMORY) != 0;
}

static bool is_reload(struct slice text)
{
    struct scanner scanner = scanner_on(DIALECT_POSTGRES, text);

    return scanner_accept(&scanner, "reload") && scanner.current.kind == LEXEME_END;
}

/* Takes a piece of the script with the semicolon after it, which a syntax error may name. */
static bool add_postgres_piece(struct judge *judge, struct script *script, struct slice text)
{
    struct slice ended = {text.data, text.size + (text.data[text.size] == ';')};

    if (add_by_grammar(judge, script, ended))
        return true;
    if (is_syntax_error(judge) && judge->options->dialect == DIALECT_POSTGRES &&
        judge->options->server_version > GRAMMAR_VERSION && tokens_suffice(text))
        return finish(judge, script, tokens_judge(judge));
    for (const char *at = script->text.data; judge->error->position && at < text.data; at++)
        judge->error->position += judge->options->legacy_encoding || (*at & 0xc0) != 0x80;
    return false;
}

static bool add_piece(struct judge *judge, struct script *script, struct slice text)
{
    begin(judge, text);
    if (is_reload(text)) {
        judge->statement.kind = STATEMENT_RELOAD;
        judge->statement.tag = "RELOAD";
        return finish(judge, script, true);
    }
    if (dialect_is_foreign(judge->options->dialect))
        return finish(judge, script, foreign_judge(judge));
    return add_postgres_piece(judge, script, text);
}

static bool add_pieces(struct judge *judge, struct script *script)
{
    struct slice rest = script->text;
    struct slice text;

    while (scanner_split(judge->options->dialect, &rest, &text))
        if (!check_count(judge, script) || !add_piece(judge, script, text) ||
            !check_bytes(judge, script))
            return false;
    return true;
}

bool guard_check_size(struct slice text, struct error *error)
{
    if (text.size <= LIMIT_STATEMENT_BYTES)
        return true;
    error_set(error, SQLSTATE_PAST_LIMIT, "statement is longer than the limit of %d bytes",
              LIMIT_STATEMENT_BYTES);
    return error_hint(error, "Send large values and lists as parameters.");
}

static bool check_encoding(struct judge *judge, struct slice text)
{
    if (judge->options->legacy_encoding ? strlen(text.data) == text.size : slice_is_utf8(text))
        return true;
    error_set(judge->error, SQLSTATE_BAD_ENCODING, "invalid byte sequence for encoding \"UTF8\"");
    return error_hint(judge->error, "Send UTF-8, or set client_encoding to what is sent.");
}

/* Returns false if the text as a whole is faulty. */
static bool add_statements(struct judge *judge, struct script *script)
{
    if (!guard_check_size(script->text, judge->error) || !check_encoding(judge, script->text))
        return false;
    if (dialect_is_foreign(judge->options->dialect))
        return add_pieces(judge, script);
    /* Only what does not parse whole is divided by our own scanner. */
    if (!add_by_grammar(judge, script, script->text))
        return is_syntax_error(judge) && add_pieces(judge, script);
    script->general = script->count == 1 && script->statements->kind == STATEMENT_QUERY &&
                      script->statements->change_count == 0;
    return true;
}

/* Moves the script into the arena that holds its parts. */
static struct script *hand_over(struct script *script, struct arena *arena)
{
    struct owned_script *owned = arena_copy(arena, &(struct owned_script){*script}, sizeof *owned);

    if (!owned || arena->failed) {
        drop_statements(script);
        arena_free(*arena);
        return nullptr;
    }
    owned->arena = *arena;
    owned->script.bytes += arena->bytes;
    return &owned->script;
}

static struct script *judge_in_full(struct slice text, const struct guard_options *options)
{
    struct error error;
    struct judge judge = {.options = options, .error = &error};
    struct script script = {.text = {arena_string(&judge.arena, text), text.size}};

    if (!script.text.data)
        return nullptr;
    script.malformed = !add_statements(&judge, &script);
    if (script.malformed)
        drop_statements(&script);
    if (script.count == 0) {
        judge.statement = (struct statement){.kind = STATEMENT_EMPTY, .text = script.text};
        finish(&judge, &script, !script.malformed);
    }
    return hand_over(&script, &judge.arena);
}

struct script *guard_judge_like(struct slice text, const struct script *model)
{
    struct arena arena = {};
    struct script script = {.text = {arena_string(&arena, text), text.size}, .general = true};
    struct statement statement = *model->statements;
    size_t tail = model->text.size - statement.text.size; /* from its semicolon on */

    statement.text = (struct slice){script.text.data, text.size - tail};
    if (statement.presumed)
        statement.presumed = arena_string(&arena, slice_of(statement.presumed));
    statement.functions = nullptr;
    for (size_t i = 0; i < statement.function_count && !arena.failed; i++) {
        struct function_use use = model->statements->functions[i];

        use.name = arena_string(&arena, slice_of(use.name));
        statement.functions = arena_append(&arena, statement.functions, i, &use, sizeof use);
    }
    script.statements = arena_copy(&arena, &statement, sizeof statement);
    script.count = script.statements != nullptr;
    return hand_over(&script, &arena);
}

struct script *guard_judge(struct slice text, const struct guard_options *options)
{
    struct buffer outline = {};
    struct script *model = nullptr;

    if (text.size > OUTLINED_BYTES && text.size <= LIMIT_STATEMENT_BYTES &&
        guard_outline(&outline, text, options) && buffer_size(&outline) < text.size / 2)
        model = judge_in_full(buffer_slice(&outline), options);
    buffer_clear(&outline);

    struct script *script =
        model && model->general ? guard_judge_like(text, model) : judge_in_full(text, options);
    script_free(model);
    return script;
}

void script_free(struct script *script)
{
    if (!script)
        return;
    drop_statements(script);
    arena_free(CONTAINER_OF(script, struct owned_script, script)->arena);
}
