/* What a judge finds in a statement, and its refusals. */
#include "policy/guard/judge.h"

#include "policy/guard/names.h"

#include <ctype.h>
#include <stdio.h>

#define READ_HINT "Only reads run here: SELECT, VALUES, TABLE, SHOW, EXPLAIN and COPY TO STDOUT."

bool judge_refuse(struct judge *judge, const char *what, const char *hint)
{
    error_set(judge->error, SQLSTATE_READ_ONLY, "cannot execute %s on a read-only connection",
              what);
    return error_hint(judge->error, "%s", hint ? hint : READ_HINT);
}

static const char *hint_for(struct lexeme command)
{
    if (lexeme_is(&command, "lock"))
        return "For a consistent view, use BEGIN ISOLATION LEVEL REPEATABLE READ.";
    if (lexeme_among(&command, "listen notify"))
        return "Notifications are not relayed. Use SELECT to look for changes.";
    if (lexeme_among(&command, "do call"))
        return "Write it as a SELECT, which may call functions that only read.";
    return nullptr;
}

bool judge_refuse_command(struct judge *judge)
{
    static const char unfinished[] = "create alter drop or replace unique temp temporary unlogged "
                                     "materialized refresh foreign event default security";
    struct scanner scanner = scanner_on(DIALECT_POSTGRES, judge->statement.text);
    struct lexeme command = scanner_take(&scanner);
    char what[2 * NAME_BYTES];

    while (lexeme_is(&command, ";"))
        command = scanner_take(&scanner);
    (void)snprintf(what, sizeof what, "%.*s", SLICE_ARGS(command.text));
    for (struct lexeme word = command; lexeme_among(&word, unfinished);) {
        size_t size = strlen(what);

        word = scanner_take(&scanner);
        if (word.kind == LEXEME_WORD && word.text.size < sizeof what - size - 1)
            (void)snprintf(what + size, sizeof what - size, " %.*s", SLICE_ARGS(word.text));
    }
    for (char *at = what; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return judge_refuse(judge, what, hint_for(command));
}

bool judge_refuse_lock(struct judge *judge, const char *clause)
{
    return judge_refuse(judge, clause, "Leave out the locking clause: a plain SELECT works.");
}

bool judge_refuse_into(struct judge *judge)
{
    return judge_refuse(judge, "SELECT INTO", "Leave out INTO, and the rows are returned.");
}

bool judge_refuse_copy(struct judge *judge, const char *what)
{
    return judge_refuse(judge, what, "COPY works only with TO STDOUT.");
}

bool judge_refuse_hold(struct judge *judge)
{
    error_set(judge->error, SQLSTATE_UNSUPPORTED, "cursors WITH HOLD are not supported");
    return error_hint(judge->error,
                      "Declare the cursor without WITH HOLD, and fetch in the same transaction.");
}

static bool refuse_set_config(struct judge *judge)
{
    return judge_refuse(judge, "this call of set_config()",
                        "Use SET, or a plain SELECT set_config('name', value, true or false) in "
                        "which the first and last arguments are literals.");
}

static bool refuse_ground(struct judge *judge, const char *name)
{
    if (!names_have("check require fetch", name)) {
        error_set(judge->error, SQLSTATE_UNDEFINED_FUNCTION, "function ground.%s() does not exist",
                  name);
        return error_hint(judge->error, "Use ground.check, ground.require or ground.fetch.");
    }
    error_set(judge->error, SQLSTATE_UNSUPPORTED, "this use of ground.%s() is not supported", name);
    return error_hint(judge->error,
                      "Write SELECT * FROM ground.%s(%s), or list columns in place of *, with no "
                      "other clause. Each argument is a literal or a parameter.",
                      name,
                      strcmp(name, "fetch") ? "rule, args [, ctx]" : "args [, path [, selector]]");
}

static bool refuse_encoding(struct judge *judge)
{
    error_set(judge->error, SQLSTATE_READ_ONLY,
              "cannot check a function or field name that is not ASCII in this client encoding");
    return error_hint(judge->error, "Connect with client_encoding=UTF8.");
}

static bool list_function(struct judge *judge, struct function_use use)
{
    struct statement *statement = &judge->statement;
    struct entry {
        struct table_entry link;
        int arguments;
        bool certain;
        char name[NAME_BYTES + 1];
    } fresh = {.arguments = use.arguments, .certain = use.certain};
    size_t size = strnlen(use.name, NAME_BYTES);
    struct slice key = {(char *)&fresh.arguments,
                        sizeof fresh.arguments + sizeof fresh.certain + size};

    if (judge->options->legacy_encoding && !slice_is_ascii(slice_of(use.name)))
        return refuse_encoding(judge);
    statement->flags |= names_function_flags(use.name, use.arguments);
    memcpy(fresh.name, use.name, size);
    if (table_find(&judge->functions, key))
        return true;
    struct entry *entry = arena_copy(&judge->arena, &fresh, sizeof fresh);
    if (!entry)
        return error_no_memory(judge->error);
    key.data = (char *)&entry->arguments;

    use.name = entry->name;
    statement->functions = arena_append(&judge->arena, statement->functions,
                                        statement->function_count++, &use, sizeof use);
    if (!statement->functions || !table_add(&judge->functions, &entry->link, key))
        return error_no_memory(judge->error);
    return true;
}

bool judge_function(struct judge *judge, struct dotted_name function, int arguments)
{
    const char *name = function.name;
    bool certain = arguments != ARGUMENTS_UNKNOWN || *function.qualifier;

    if (strcmp(function.qualifier, "ground") == 0 &&
        (arguments != ARGUMENTS_UNKNOWN || names_have("check require fetch", name)))
        return refuse_ground(judge, name);
    if (strcmp(name, "set_config") == 0)
        return refuse_set_config(judge);
    return list_function(judge, (struct function_use){name, arguments, certain});
}

bool judge_field(struct judge *judge, const char *name)
{
    return !name || !*name || list_function(judge, (struct function_use){name, 1, false});
}

bool judge_parameter(struct judge *judge, long number)
{
    if (number < 0 || number > GUARD_LIMIT_PARAMETER) {
        error_set(judge->error, SQLSTATE_PAST_LIMIT, "parameter number is past the limit of %d",
                  GUARD_LIMIT_PARAMETER);
        return error_hint(judge->error, "Pass many values as one array, as in id = ANY($1).");
    }
    if ((size_t)number > judge->statement.parameter_count)
        judge->statement.parameter_count = (size_t)number;
    return true;
}

bool judge_change(struct judge *judge, const char *name, const char *value, bool local)
{
    struct statement *statement = &judge->statement;
    struct setting_change change = {arena_lower(&judge->arena, slice_of(name)), value, local};

    statement->changes = arena_append(&judge->arena, statement->changes, statement->change_count++,
                                      &change, sizeof change);
    return statement->changes || error_no_memory(judge->error);
}

void judge_literal(struct judge *judge, struct slice literal)
{
    if (names_tell_time(literal))
        judge->statement.flags |= STATEMENT_READS_CLOCK | STATEMENT_FREEZES;
}

const char *judge_keep(struct judge *judge, const char *text)
{
    return text ? arena_string(&judge->arena, slice_of(text)) : nullptr;
}
