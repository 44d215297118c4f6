#include "policy/dialect/dialect.h"

#include "policy/dialect/pragma.h"
#include "policy/dialect/rewrite.h"

#include <ctype.h>
#include <stdlib.h>

#define QUERY_STARTS "( SELECT WITH VALUES TABLE"
#define CATALOGS \
    "pg_class pg_namespace pg_attribute pg_tables pg_views pg_indexes pg_database pg_constraint"
#define ONLY_READ "Only read the data, with SELECT."
#define DROP_LOCK "Leave out the locking clause."

/* Neither allowed nor a slip of the pen. This list chooses the error, and nothing else. */
static const char other_verbs[] =
    "ALTER ANALYZE ATTACH BACKUP BEGIN BINLOG CACHE CALL CASE CHANGE CHECK CHECKSUM CLONE CLUSTER "
    "COMMENT COMMIT COPY CREATE DEALLOCATE DECLARE DELETE DETACH DO DROP END EXECUTE FETCH FLUSH "
    "FOR GET GRANT HANDLER HELP IF IMPORT INSERT INSTALL KILL LISTEN LOAD LOCK LOOP MERGE NOTIFY "
    "OPTIMIZE PRAGMA PREPARE PURGE REFRESH REINDEX RELEASE RENAME REPAIR REPEAT REPLACE RESET "
    "RESIGNAL RESTART REVOKE ROLLBACK SAVEPOINT SET SHOW SHUTDOWN SIGNAL START STOP TRUNCATE "
    "UNINSTALL UNLOCK UPDATE USE VACUUM WHILE XA";

/* How a statement may begin. The first row that fits is taken. */
struct opening {
    const char *phrase;
    enum statement_kind kind;
    bool before_query; /* a query must follow */
};

/* Words that are refused anywhere in a statement. */
struct clause {
    const char *phrase;
    const char *hint;
    bool also_function; /* one word, which is harmless before a parenthesis */
};

struct grammar {
    const struct opening *openings;
    const struct clause *clauses;
    const char *const *functions; /* refused; a final '*' stands for any ending */
    const char *hint;
    const char *catalog_hint;
};

static const struct opening sqlite_openings[] = {
    {"", STATEMENT_QUERY, true},
    {"EXPLAIN QUERY PLAN", STATEMENT_EXPLAIN, true},
    {"EXPLAIN", STATEMENT_EXPLAIN, true},
    {"PRAGMA", STATEMENT_QUERY},
    {nullptr},
};

static const struct clause sqlite_clauses[] = {
    {"FOR UPDATE", DROP_LOCK}, {"INSERT", ONLY_READ}, {"UPDATE", ONLY_READ},
    {"DELETE", ONLY_READ},     {"INTO", ONLY_READ},   {nullptr},
};

static const char *const sqlite_functions[] = {"load_extension", "fts3_tokenizer", nullptr};

static const struct opening mysql_openings[] = {
    {"", STATEMENT_QUERY, true},
    {"SHOW", STATEMENT_QUERY},
    {"DESCRIBE", STATEMENT_QUERY},
    {"DESC", STATEMENT_QUERY},
    {"EXPLAIN", STATEMENT_EXPLAIN},
    {"ANALYZE FORMAT = JSON", STATEMENT_EXPLAIN, true},
    {"ANALYZE SELECT", STATEMENT_EXPLAIN},
    {"ANALYZE WITH", STATEMENT_EXPLAIN},
    {nullptr},
};

static const struct clause mysql_clauses[] = {
    {"FOR UPDATE", DROP_LOCK},
    {"FOR SHARE", DROP_LOCK},
    {"LOCK IN SHARE MODE", DROP_LOCK},
    {"INTO", "Leave out INTO, and read the rows that come back."},
    {"NEXT VALUE FOR", "Read the sequence with SELECT * FROM its name."},
    {"INSERT", ONLY_READ, true},
    {"REPLACE", ONLY_READ, true},
    {"UPDATE", ONLY_READ},
    {"DELETE", ONLY_READ},
    {nullptr},
};

/* Built-ins, then those of the plug-ins and libraries that are commonly loaded. */
static const char *const mysql_functions[] = {
    "get_lock",
    "release_lock",
    "release_all_locks",
    "load_file",
    "nextval",
    "setval",
    "asynchronous_connection_failover_*",
    "audit_api_message_emit_udf",
    "audit_log_filter_*",
    "audit_log_rotate",
    "group_replication_*",
    "keyring_key_*",
    "service_get_read_locks",
    "service_get_write_locks",
    "service_release_locks",
    "spider_bg_direct_sql",
    "spider_copy_tables",
    "spider_direct_sql",
    "sys_eval",
    "sys_exec",
    "sys_set",
    "version_tokens_*",
    nullptr,
};

static const struct grammar grammars[] = {
    [DIALECT_SQLITE] = {sqlite_openings, sqlite_clauses, sqlite_functions,
                        "This source runs SQLite's SELECT, WITH, VALUES, EXPLAIN of those, and "
                        "PRAGMAs that read.",
                        "This source is SQLite. List its tables with SELECT name, sql FROM "
                        "sqlite_master, and columns with PRAGMA table_info(name)."},
    [DIALECT_MYSQL] =
        {mysql_openings, mysql_clauses, mysql_functions,
         "This source runs MySQL's SELECT, WITH, VALUES, SHOW, DESCRIBE and "
         "EXPLAIN of a query.",
         "This source is MySQL. Use SHOW TABLES, DESCRIBE name, or information_schema."},
};

static bool refuse(struct slice what, const char *hint, struct error *error)
{
    error_set(error, SQLSTATE_READ_ONLY, "cannot execute %.*s on a read-only source",
              SLICE_ARGS(what));
    return error_hint(error, "%s", hint);
}

static bool check_lexeme(const struct lexeme *lexeme, struct error *error)
{
    if (lexeme->kind == LEXEME_EXECUTABLE)
        return refuse(SLICE("a /*! ... */ comment"), "Write its SQL outside the comment.", error);
    if (lexeme->kind != LEXEME_UNTERMINATED)
        return true;
    error_set(error, SQLSTATE_SYNTAX, "unterminated quoted text or comment");
    return error_hint(error, "A backslash escapes nothing. Double a quote to put it in a string.");
}

static bool refuse_opening(const struct grammar *grammar, struct scanner scanner,
                           struct error *error)
{
    char verb[16] = "";

    if (!scanner_accept(&scanner, "EXPLAIN QUERY PLAN"))
        scanner_accept(&scanner, "EXPLAIN");
    if (!check_lexeme(&scanner.current, error))
        return false;
    if (!lexeme_among(&scanner.current, other_verbs)) {
        lexeme_refuse(&scanner.current, error);
        return error_hint(error, "%s", grammar->hint);
    }
    for (size_t i = 0; i < scanner.current.text.size; i++)
        verb[i] = (char)toupper(scanner.current.text.data[i]);
    return refuse(slice_of(verb), grammar->hint, error);
}

static bool check_pragma(struct scanner scanner, struct error *error)
{
    struct lexeme name = scanner_take(&scanner);

    if (scanner_accept(&scanner, "."))
        name = scanner_take(&scanner);
    return pragma_check(lexeme_name(&name), scanner.current.kind != LEXEME_END, error);
}

static bool check_opening(struct scanner scanner, enum statement_kind *kind, struct error *error)
{
    const struct grammar *grammar = &grammars[scanner.dialect];

    for (const struct opening *opening = grammar->openings; opening->phrase; opening++) {
        struct scanner ahead = scanner;
        if (!scanner_accept(&ahead, opening->phrase) ||
            (opening->before_query && !lexeme_among(&ahead.current, QUERY_STARTS)))
            continue;
        *kind = opening->kind;
        return !lexeme_is(&scanner.current, "PRAGMA") || check_pragma(ahead, error);
    }
    return refuse_opening(grammar, scanner, error);
}

static bool check_clauses(const struct scanner *scanner, struct error *error)
{
    for (const struct clause *clause = grammars[scanner->dialect].clauses; clause->phrase;
         clause++) {
        if (!scanner_sees(scanner, clause->phrase))
            continue;
        struct scanner next = *scanner;
        scanner_advance(&next);
        if (!clause->also_function || !lexeme_is(&next.current, "("))
            return refuse(slice_of(clause->phrase), clause->hint, error);
    }
    return true;
}

/* MySQL finds a function whatever its accents, so any letter outside ASCII fits. */
static bool name_fits(struct slice name, const char *pattern)
{
    for (size_t at = 0; at < name.size && *pattern != '*'; at++) {
        unsigned char byte = (unsigned char)name.data[at];
        if ((byte & 0xc0) == 0x80)
            continue;
        if (!*pattern || (byte < 0x80 ? tolower(byte) != *pattern : *pattern == '_'))
            return false;
        pattern++;
    }
    return *pattern == '\0' || *pattern == '*';
}

bool dialect_check_function(enum dialect dialect, struct slice name, struct error *error)
{
    for (const char *const *pattern = grammars[dialect].functions; *pattern; pattern++) {
        if (!name_fits(name, *pattern))
            continue;
        error_set(error, SQLSTATE_READ_ONLY, "cannot execute %.*s() on a read-only source",
                  SLICE_ARGS(name));
        return error_hint(error, "It takes a lock or reaches beyond the data. Leave out the call.");
    }
    return true;
}

/* Text that MySQL's lexer is known to read in a way of its own. */
static bool is_doubtful(const struct lexeme *last, const struct lexeme *lexeme)
{
    /* It skips the whole of 1.e, which can part a function's name from its parenthesis. */
    bool after_fraction = last->kind == LEXEME_NUMBER && lexeme->gap.size == 0 &&
                          memchr(last->text.data, '.', last->text.size);

    return (after_fraction && slice_starts_folded(lexeme->text, "e")) || lexeme_is(lexeme, "\\") ||
           lexeme_is(lexeme, ";") || lexeme->commented || lexeme->kind == LEXEME_ESCAPED;
}

static bool check_body(struct scanner scanner, struct error *error)
{
    struct lexeme last = {};
    bool qualified = false; /* by "name." with no space: even a reserved word is then a name */

    while (scanner.current.kind != LEXEME_END) {
        const struct lexeme *lexeme = &scanner.current;
        bool joined = lexeme->gap.size == 0;

        if (!check_lexeme(lexeme, error))
            return false;
        if (lexeme->kind == LEXEME_WORD && !(qualified && joined) &&
            !check_clauses(&scanner, error))
            return false;
        if (lexeme_is_name(&last) && lexeme_is(lexeme, "(") &&
            !dialect_check_function(scanner.dialect, lexeme_name(&last), error))
            return false;
        if (is_doubtful(&last, lexeme))
            return lexeme_refuse(lexeme, error);
        qualified = lexeme_is_name(&last) && joined && lexeme_is(lexeme, ".");
        last = scanner_take(&scanner);
    }
    return !scanner.current.commented || lexeme_refuse(&scanner.current, error);
}

static bool reads_catalog(const struct scanner *scanner)
{
    if (scanner->dialect == DIALECT_SQLITE && (scanner_sees(scanner, "FROM information_schema .") ||
                                               scanner_sees(scanner, "SHOW TABLES")))
        return true;
    if (!lexeme_is(&scanner->current, "FROM") && !lexeme_is(&scanner->current, "JOIN"))
        return false;

    struct scanner table = *scanner;
    scanner_advance(&table);
    return scanner_sees(&table, "pg_catalog .") || lexeme_among(&table.current, CATALOGS);
}

static bool is_comparison(const struct lexeme *lexeme)
{
    return lexeme->kind == LEXEME_SYMBOL && strchr("=<>", *lexeme->text.data);
}

static bool compares_with_array(struct scanner scanner)
{
    scanner_advance(&scanner);
    struct lexeme quantifier = scanner_take(&scanner);

    return lexeme_among(&quantifier, "ANY SOME ALL") && scanner_accept(&scanner, "(") &&
           (scanner.current.kind == LEXEME_PARAMETER || scanner.current.kind == LEXEME_STRING ||
            lexeme_is(&scanner.current, "ARRAY"));
}

/* What only PostgreSQL has. The Source's own error for it would say nothing of what works. */
static bool check_habits(struct scanner scanner, struct error *error)
{
    for (; scanner.current.kind != LEXEME_END; scanner_advance(&scanner)) {
        if (reads_catalog(&scanner)) {
            error_set(error, SQLSTATE_UNSUPPORTED, "this source does not have that catalog");
            return error_hint(error, "%s", grammars[scanner.dialect].catalog_hint);
        }
        if (is_comparison(&scanner.current) && compares_with_array(scanner)) {
            error_set(error, SQLSTATE_UNSUPPORTED, "this source cannot compare with an array");
            return error_hint(error, "Write IN ($1, $2), with a parameter for each item.");
        }
    }
    return true;
}

bool dialect_judge(enum dialect dialect, struct statement *statement, struct error *error)
{
    enum statement_kind kind = STATEMENT_REFUSED;

    /* The body is judged as rewritten, because that is what the Source will read. */
    if (check_habits(scanner_on(dialect, statement->text), error) &&
        check_opening(scanner_on(dialect, statement->text), &kind, error) &&
        rewrite_statement(dialect, statement, error) &&
        check_body(scanner_on(dialect, statement->native.text), error)) {
        statement->kind = kind;
        return true;
    }
    dialect_clear(statement);
    return false;
}

size_t dialect_bytes(const struct statement *statement)
{
    size_t types = statement->parameter_types ? statement->parameter_count : 0;

    return statement->native.text.size + statement->native.placeholder_count * sizeof(uint16_t) +
           types * sizeof(uint32_t);
}

void dialect_clear(struct statement *statement)
{
    free((void *)statement->native.text.data);
    free((void *)statement->native.placeholders);
    free((void *)statement->parameter_types);
    statement->native = (struct native_query){};
    statement->parameter_types = nullptr;
    statement->parameter_count = 0;
}
