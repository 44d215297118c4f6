/* Any text, as SQLite's and as MySQL's: scanning, rewriting and working out types. */
#include "policy/dialect/dialect.h"
#include "policy/dialect/infer.h"
#include "tests/fuzz/fuzz.h"

#include <sqlite3.h>

static void check_scanner(enum dialect dialect, struct slice text)
{
    struct scanner scanner = scanner_on(dialect, text);
    const char *unread = text.data;

    for (bool more = true; more;) {
        struct lexeme lexeme = scanner_take(&scanner);

        more = lexeme.kind != LEXEME_END;
        REQUIRE(lexeme.gap.data == unread && lexeme.text.data == unread + lexeme.gap.size);
        REQUIRE((lexeme.text.size > 0) == more);
        unread = lexeme.text.data + lexeme.text.size;
    }
    REQUIRE(unread == text.data + text.size);
}

static void list_columns(struct schema *, struct slice table, struct inference *inference)
{
    infer_add_column(inference, SLICE("a"), shape_of(TYPE_DATE));
    infer_add_column(inference, SLICE("b"), shape_declared(SLICE("numeric(12, 2)")));
    infer_add_column(inference, table, shape_declared(table));
}

static void check_inference(enum dialect dialect, struct slice text)
{
    struct schema schema = {list_columns};
    struct parameter_type parameters[] = {{}, {.declared = TYPE_INT4}, {.cast = TYPE_NUMERIC}};
    struct buffer shapes = {};

    REQUIRE(
        infer_query(scanner_on(dialect, text), &schema, parameters, COUNT_OF(parameters), &shapes));
    for (size_t at = 0; at < buffer_size(&shapes); at += sizeof(struct shape)) {
        const struct shape *shape = (const void *)(shapes.data + at);

        REQUIRE(shape->type != TYPE_VOID && shape->scale >= SCALE_ANY);
    }
    buffer_clear(&shapes);
}

/* The Source gets one statement, with no comment, and nothing that is left to rewrite. */
static void check_native(enum dialect dialect, const struct statement *statement)
{
    struct scanner scanner = scanner_on(dialect, statement->native.text);
    size_t count = 0;

    for (; scanner.current.kind != LEXEME_END; scanner_advance(&scanner)) {
        REQUIRE(!scanner.current.commented && !lexeme_among(&scanner.current, "; ::"));
        REQUIRE(scanner.current.kind != LEXEME_PARAMETER);
        count += lexeme_is(&scanner.current, "?");
    }
    REQUIRE(count == statement->native.placeholder_count);
    for (size_t i = 0; i < count; i++) {
        uint16_t number = statement->native.placeholders[i];

        REQUIRE(number > 0 && number <= statement->parameter_count);
    }
}

/* Where SQLite itself can read the text, it must find the same. */
static void check_with_sqlite(const struct statement *statement)
{
    static sqlite3 *database;
    struct slice text = statement->native.text;
    sqlite3_stmt *prepared = nullptr;
    const char *tail = nullptr;

    if (!database) {
        REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
        REQUIRE(sqlite3_exec(database, "CREATE TABLE t (a, b)", nullptr, nullptr, nullptr) ==
                SQLITE_OK);
    }
    if (sqlite3_prepare_v2(database, text.data, (int)text.size, &prepared, &tail) != SQLITE_OK)
        return;
    struct scanner scanner = scanner_on(DIALECT_SQLITE, text);

    REQUIRE(tail == text.data + text.size);
    /* It counts PRAGMA journal_mode as a write. */
    REQUIRE(sqlite3_stmt_readonly(prepared) || scanner_sees(&scanner, "PRAGMA"));
    REQUIRE((size_t)sqlite3_bind_parameter_count(prepared) == statement->native.placeholder_count);
    sqlite3_finalize(prepared);
}

static void check_statement(enum dialect dialect, struct slice text)
{
    struct statement statement = {.text = text};
    struct error error = {};

    if (!dialect_judge(dialect, &statement, &error)) {
        REQUIRE(*error.sqlstate && *error.message && !statement.native.text.data);
        return;
    }
    check_native(dialect, &statement);
    if (dialect == DIALECT_SQLITE)
        check_with_sqlite(&statement);
    dialect_clear(&statement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum dialect dialect = DIALECT_SQLITE; dialect <= DIALECT_MYSQL; dialect++) {
        struct slice rest = fuzz_slice(data, size);
        struct slice text;

        check_scanner(dialect, rest);
        check_inference(dialect, rest);
        /* The guard has checked the encoding by now. */
        for (bool valid = slice_is_utf8(rest); valid && scanner_split(dialect, &rest, &text);)
            check_statement(dialect, text);
    }
    return 0;
}
