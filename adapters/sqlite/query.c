#include "adapters/sqlite/connection.h"

enum {
    MOST_VIEW_DEPTH = 4
};

/* PRAGMA and EXPLAIN declare no types. */
static const char counting_columns[] =
    "addr p1 p2 p3 p5 id notused cid notnull pk hidden seq seqno unique partial ncol wr strict "
    "application_id data_version freelist_count page_count page_size schema_version user_version";

/* What inference found or, failing that, what the column is declared as. */
static struct shape column_shape(sqlite3_stmt *statement, const struct buffer *inferred, int index,
                                 bool internal)
{
    size_t width = (size_t)sqlite3_column_count(statement);
    struct shape shape = plan_shape(inferred, (size_t)index, width);

    if (internal && name_among(slice_of(sqlite3_column_name(statement, index)), counting_columns))
        return shape_of(TYPE_INT8);
    if (buffer_size(inferred) == width * sizeof shape)
        return shape;
    return shape_declared(slice_of(sqlite3_column_decltype(statement, index)));
}

static sqlite3_stmt *prepare_about(struct sqlite_link *link, const char *format, struct slice name)
{
    char *text = sqlite3_mprintf(format, SLICE_ARGS(name));
    sqlite3_stmt *statement = nullptr;

    if (text)
        sqlite3_prepare_v2(link->db, text, -1, &statement, nullptr);
    sqlite3_free(text);
    return statement;
}

/* A view's expressions have no declared types, so its query is read like any other. */
static void infer_view(struct sqlite_link *link, struct slice name, struct buffer *shapes)
{
    sqlite3_stmt *lookup = prepare_about(
        link, "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = %.*Q COLLATE nocase",
        name);

    if (lookup && sqlite3_step(lookup) == SQLITE_ROW) {
        struct slice text = slice_of((const char *)sqlite3_column_text(lookup, 0));
        struct scanner scanner = scanner_on(DIALECT_SQLITE, text.data ? text : SLICE(""));
        while (scanner.current.kind != LEXEME_END && !scanner_accept(&scanner, "AS"))
            scanner_take(&scanner);
        if (!infer_query(scanner, &link->plans.catalog.schema, nullptr, 0, shapes))
            buffer_reset(shapes);
    }
    sqlite3_finalize(lookup);
}

void query_read_table(struct catalog *catalog, struct slice table, struct buffer *columns)
{
    struct sqlite_link *link = CONTAINER_OF(catalog, struct sqlite_link, plans.catalog);
    struct scanner scanner = scanner_on(DIALECT_SQLITE, table);
    struct buffer shapes = {};

    if (link->threaded.abandoned)
        return;
    scanner_accept(&scanner, "main .");
    struct slice name = lexeme_name(&scanner.current);
    bool internal = slice_starts_folded(name, "pragma_");
    /* Some tables are functions, and cannot be planned without an argument. */
    sqlite3_stmt *all = prepare_about(link, "SELECT * FROM %.*s", table);
    if (!all)
        all = prepare_about(link, "SELECT * FROM %.*s(NULL)", table);

    if (all && catalog->depth <= MOST_VIEW_DEPTH)
        infer_view(link, name, &shapes);
    for (int i = 0; i < sqlite3_column_count(all); i++)
        catalog_put_column(columns, slice_of(sqlite3_column_name(all, i)),
                           column_shape(all, &shapes, i, internal));
    sqlite3_finalize(all);
    buffer_clear(&shapes);
}

/* Times are text to SQLite, and 10:00:00 is spelt in many ways. */
static void collate_times(const struct chore *chore, struct buffer *text)
{
    struct scanner scanner = scanner_on(DIALECT_SQLITE, chore->native);

    for (const uint16_t *number = chore->placeholders; scanner.current.kind != LEXEME_END;) {
        struct lexeme lexeme = scanner_take(&scanner);
        buffer_put(text, lexeme.gap);
        buffer_put(text, lexeme.text);
        if (!lexeme_is(&lexeme, "?"))
            continue;
        const struct parameter_type *type = &chore->types[*number++ - 1];
        if (native_is_time(parameter_type_meant(type)) ||
            (!type->cast && native_is_time(type->peer)))
            buffer_put(text, SLICE(" COLLATE " NATIVE_INSTANT_COLLATION " "));
    }
}

static bool is_pragma(const struct chore *chore)
{
    return slice_starts_folded(chore->native, "PRAGMA");
}

static bool prepare(struct sqlite_link *link, struct chore *chore, struct plan *plan,
                    struct error *error)
{
    struct buffer *text = &chore->scratch;
    sqlite3_stmt *statement = nullptr;

    buffer_reset(text);
    if (chore->placeholder_count > 0)
        collate_times(chore, text);
    else
        buffer_put(text, chore->native);
    buffer_put_u8(text, 0); /* or SQLite would copy it */
    if (text->failed)
        return error_no_memory(error);
    if (sqlite3_prepare_v3(link->db, text->data, (int)buffer_size(text), SQLITE_PREPARE_PERSISTENT,
                           &statement, nullptr) != SQLITE_OK)
        return database_fail(link, error);
    /* The authorizer has judged a pragma, and SQLite calls even a look at journal_mode a write. */
    if (!statement || (!sqlite3_stmt_readonly(statement) && !is_pragma(chore))) {
        sqlite3_finalize(statement);
        error_set(error, SQLSTATE_READ_ONLY, "cannot execute a write on a read-only source");
        return error_hint(error, "Only read the data, with SELECT.");
    }
    plan->prepared = statement;
    return true;
}

static int bind_value(sqlite3_stmt *statement, int index, const struct parameter *parameter)
{
    struct slice bytes = parameter->bytes;

    switch (parameter->value.kind) {
    case NATIVE_NULL:
        return sqlite3_bind_null(statement, index);
    case NATIVE_INTEGER:
        return sqlite3_bind_int64(statement, index, parameter->value.integer);
    case NATIVE_REAL:
        return sqlite3_bind_double(statement, index, parameter->value.real);
    case NATIVE_BYTES:
        return sqlite3_bind_blob(statement, index, bytes.data, (int)bytes.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_text(statement, index, bytes.data, (int)bytes.size, SQLITE_STATIC);
    }
}

/* Returns the result of the first step. */
static int start(const struct chore *chore, sqlite3_stmt *statement)
{
    if (chore->goal != REQUEST_EXECUTE)
        return SQLITE_DONE;
    for (size_t i = 0; i < chore->placeholder_count; i++) {
        int code =
            bind_value(statement, (int)i + 1, &chore->parameters[chore->placeholders[i] - 1]);
        if (code != SQLITE_OK)
            return code;
    }
    return sqlite3_step(statement);
}

static bool describe(struct chore *chore, const struct plan *plan, struct error *error)
{
    sqlite3_stmt *statement = plan->prepared;
    bool internal = is_pragma(chore) || sqlite3_stmt_isexplain(statement);

    if (!chore_set_width(chore, (size_t)sqlite3_column_count(statement), error))
        return false;
    for (size_t i = 0; i < chore->width; i++) {
        chore->columns[i].name = slice_of(sqlite3_column_name(statement, (int)i));
        chore->cells[i].shape = column_shape(statement, &plan->shapes, (int)i, internal);
    }
    chore_describe(chore);
    return true;
}

static bool put_row(struct chore *chore, sqlite3_stmt *statement, struct error *error)
{
    for (size_t i = 0; i < chore->width; i++) {
        if (!value_fetch(chore, statement, i, error))
            return false;
    }
    return chore_put_row(chore, error);
}

static bool answer(struct sqlite_link *link, struct chore *chore, const struct plan *plan,
                   struct error *error)
{
    /* The first step may prepare the statement again, which would free its columns' names. */
    int code = start(chore, plan->prepared);

    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return database_fail(link, error);
    if (!describe(chore, plan, error))
        return false;
    while (code == SQLITE_ROW) {
        if (!put_row(chore, plan->prepared, error))
            return false;
        code = chore_wants_row(chore) ? sqlite3_step(plan->prepared) : SQLITE_DONE;
    }
    return code == SQLITE_DONE || database_fail(link, error);
}

static bool run_plan(struct sqlite_link *link, struct chore *chore, struct error *error)
{
    struct plan *plan = plans_get(&link->plans, chore, error);

    if (!plan || (!plan->prepared && !prepare(link, chore, plan, error)))
        return false;
    bool answered = chore_read_parameters(chore, error) && answer(link, chore, plan, error);
    sqlite3_reset(plan->prepared);
    sqlite3_clear_bindings(plan->prepared);
    return answered;
}

bool query_run(struct threaded_link *threaded, struct chore *chore, struct error *error)
{
    struct sqlite_link *link = CONTAINER_OF(threaded, struct sqlite_link, threaded);
    bool answered =
        database_begin(link, error) && run_plan(link, chore, error) && database_verify(link, error);

    database_end(link);
    /* An interruption may have cut an inference short. */
    if (threaded->abandoned)
        plans_clear(&link->plans);
    return answered;
}
