#include "policy/document/syntax.h"

#include "policy/document/text.h"
#include "protocol/values/scan.h"

#include <ctype.h>

static unsigned line_at(struct slice text, size_t offset)
{
    unsigned line = 0;
    for (struct slice rest = text; rest.size && text.size - rest.size <= offset; line++)
        text_take_line(&rest);
    return line;
}

struct clue {
    const char *sign;
    const char *hint;
};

static const struct clue line_clues[] = {
    {"```", "Remove the Markdown fence."},
    {"\t", "Indent with spaces: YAML does not allow tabs there."},
    {"${", "Between { } or [ ], put \"${env:NAME}\" in quotes."},
    {"\\", "Between double quotes a backslash starts an escape; single quotes keep it."},
    {"\u201d", "Curly quotes do not quote text: type straight ones."},
    {},
};

/* In libyaml's own words. */
static const struct clue problem_clues[] = {
    {"cannot start any token", "Put text that starts with a symbol in quotes."},
    {"expected comment or line break", "Put text that starts with > or | in quotes."},
    {"mapping values are not", "Line up the keys of a map, and quote text that holds \": \"."},
    {},
};

static const char *hint_for(struct slice text, const struct clue *clue)
{
    while (clue->sign && !memmem(text.data, text.size, clue->sign, strlen(clue->sign)))
        clue++;
    return clue->hint;
}

/* Such as "key:value" or "key = value". To YAML that is text, which runs on to the next line. */
static bool is_mistyped_pair(struct slice line)
{
    scan_while(&line, " -");
    if (!scan_while(&line, "abcdefghijklmnopqrstuvwxyz_").size)
        return false;
    if (scan_word(&line, ":"))
        return line.size && !isspace((unsigned char)*line.data);
    return slice_starts(slice_trim(line), "=");
}

static bool says_something(struct slice line)
{
    line = slice_trim(line);
    return line.size && *line.data != '#';
}

/* What libyaml misreads as the start of a value, it finds fault with only further down. */
static unsigned find_cause(struct slice text, unsigned faulty, const char *problem,
                           struct error *error)
{
    struct slice words = SLICE("");
    unsigned mistyped = 0;
    for (unsigned line = 1; line <= faulty; line++) {
        words = text_take_line(&text);
        if (slice_starts(slice_trim(words), "//")) {
            error_hint(error, "A comment starts with #, not //.");
            return line;
        }
        if (line + 1 >= faulty && !text_check_visible(words, error))
            return line;
        if (line < faulty && says_something(words))
            mistyped = is_mistyped_pair(words) ? line : 0;
    }
    if (mistyped && (strstr(problem, "mapping values") || strstr(problem, "expected ':'") ||
                     strstr(problem, "expected key"))) {
        error_set(error, SQLSTATE_SYNTAX, "invalid YAML: expected \"key: value\"");
        error_hint(error, "Put a colon and a space after the key.");
        return mistyped;
    }
    const char *hint = hint_for(words, line_clues);
    if (hint || (hint = hint_for(slice_of(problem), problem_clues)))
        error_hint(error, "%s", hint);
    return faulty;
}

unsigned syntax_explain(const yaml_parser_t *parser, struct slice text, struct error *error)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem) {
        error_no_memory(error);
        return 0;
    }
    if (parser->error == YAML_READER_ERROR) {
        error_set(error, SQLSTATE_SYNTAX, "invalid YAML: the text holds a control character");
        error_hint(error, "Remove it, or write it as an escape between double quotes.");
        return line_at(text, parser->problem_offset);
    }
    error_set(error, SQLSTATE_SYNTAX, "invalid YAML: %s", parser->problem);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        error_detail(error, "This was %s that starts on line %zu.", parser->context,
                     parser->context_mark.line + 1);
    return find_cause(text, (unsigned)parser->problem_mark.line + 1, parser->problem, error);
}
