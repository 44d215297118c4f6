/*
 * pg_query_parse() ends the process if memory runs out anywhere but in the grammar itself. So its
 * steps are taken here, under a handler that covers them all. Not every package of libpg_query has
 * headers for them, so they are declared here, and only versions known to agree are accepted.
 */
#include "policy/guard/parser.h"

#include "policy/dialect/scanner.h"
#include "policy/guard/guard.h"

#include <pg_query.h>
#include <setjmp.h>
#include <stdlib.h>

static_assert(PG_VERSION_NUM >= 150000 && PG_VERSION_NUM < 180000, "needs libpg_query 15 to 17");

enum {
    SET_UP_BYTES = 32 << 10,
    RAW_PARSE_DEFAULT = 0,
};

/* The start of PostgreSQL's ErrorData. */
struct error_data {
    int level;
    bool switches[4];
    const char *file;
    int line;
    const char *function;
    const char *domains[2];
    int code;
    const char *message;
};

extern thread_local sigjmp_buf *PG_exception_stack;
extern thread_local void *error_context_stack;
extern thread_local void *CurrentMemoryContext;
extern thread_local void *TopMemoryContext;

void *pg_query_enter_memory_context();
void pg_query_exit_memory_context(void *context);
void *raw_parser(const char *text, int mode);
char *pg_query_nodes_to_json(const void *statements);
int geterrcode();
int geterrposition();
struct error_data *CopyErrorData();
void FlushErrorState();

/* Copying the message can run out of memory, and then this is called again. */
static void take_error(void *context, struct error *error)
{
    char sqlstate[sizeof error->sqlstate] = "";

    error_context_stack = nullptr;
    CurrentMemoryContext = context ? context : TopMemoryContext;
    for (size_t i = 0; i < sizeof sqlstate - 1; i++) /* six bits a character */
        sqlstate[i] = (char)('0' + (geterrcode() >> 6 * i & 0x3f));
    if (strcmp(sqlstate, SQLSTATE_OUT_OF_MEMORY) != 0) {
        error_set(error, sqlstate, "%s", CopyErrorData()->message);
        error->position = (unsigned)geterrposition();
    } else {
        error_no_memory(error);
    }
    FlushErrorState();
}

/* A thread's first parse sets up what errors need, and cannot report a failure to do so. */
static bool check_set_up(struct error *error)
{
    if (TopMemoryContext)
        return true;

    void *volatile room = malloc(SET_UP_BYTES);
    bool found = room != nullptr;

    free(room);
    return found || error_no_memory(error);
}

static char *parse(const char *text, struct error *error)
{
    void *volatile context = nullptr;
    char *volatile json = nullptr;
    sigjmp_buf handler;

    PG_exception_stack = &handler;
    if (sigsetjmp(handler, 0) == 0) {
        context = pg_query_enter_memory_context();
        json = strdup(pg_query_nodes_to_json(raw_parser(text, RAW_PARSE_DEFAULT)));
        if (!json)
            error_no_memory(error);
    } else {
        take_error(context, error);
    }
    PG_exception_stack = nullptr;
    if (context)
        pg_query_exit_memory_context(context);
    return json;
}

/* Time and memory go by the terms, but for a run of operators, whose time goes by its square. */
static bool check_bounds(struct slice text, struct error *error)
{
    struct scanner scanner = scanner_on(DIALECT_POSTGRES, text);
    size_t terms = 0;

    for (; scanner.current.kind != LEXEME_END; scanner_advance(&scanner)) {
        char first = *scanner.current.text.data;
        terms += first != ',' && first != '(' && first != ')';
    }
    if (scanner.longest_run > GUARD_LIMIT_OPERATOR_RUN) {
        error_set(error, SQLSTATE_PAST_LIMIT,
                  "run of operator characters and comment openers is past the limit of %d",
                  GUARD_LIMIT_OPERATOR_RUN);
        return error_hint(error, "Put spaces between them.");
    }
    if (terms <= GUARD_LIMIT_TERMS)
        return true;
    error_set(error, SQLSTATE_PAST_LIMIT,
              "query is past the limit of %d words, values and operator characters",
              GUARD_LIMIT_TERMS);
    return error_hint(error, "Pass many values as one array, as in id = ANY($1).");
}

/* A quick look, which clears most texts without scanning them. */
static bool may_be_past_bounds(struct slice text)
{
    size_t run = 0;

    for (size_t i = 0; i < text.size && run <= GUARD_LIMIT_OPERATOR_RUN; i++)
        run = text.data[i] == ' ' ? 0 : run + 1;
    return run > GUARD_LIMIT_OPERATOR_RUN || text.size > GUARD_LIMIT_TERMS;
}

char *parser_to_json(const char *text, struct error *error)
{
    if (may_be_past_bounds(slice_of(text)) && !check_bounds(slice_of(text), error))
        return nullptr;
    return check_set_up(error) ? parse(text, error) : nullptr;
}
