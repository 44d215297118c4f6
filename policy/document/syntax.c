#include "policy/document/syntax.h"

#include "policy/document/text.h"

static unsigned line_at(struct slice text, size_t offset)
{
    unsigned line = 0;
    for (struct slice rest = text; rest.size && text.size - rest.size <= offset; line++)
        text_take_line(&rest);
    return line;
}

static const char *hint_for(struct slice line)
{
    static const struct {
        const char *sign;
        const char *hint;
    } hints[] = {
        {"```", "Remove the Markdown fence."},
        {"\t", "Indent with spaces: YAML does not allow tabs there."},
        {"${", "Between { } or [ ], put \"${env:NAME}\" in quotes."},
        {"\\", "Between double quotes a backslash starts an escape; single quotes keep it."},
        {"\u201d", "Curly quotes do not quote text: type straight ones."},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (memmem(line.data, line.size, hints[i].sign, strlen(hints[i].sign)))
            return hints[i].hint;
    return "";
}

/* What libyaml misreads as the start of a value, it finds fault with only on the next line. */
static unsigned find_cause(struct slice text, unsigned line, struct error *error)
{
    struct slice above = SLICE("");
    for (unsigned i = 1; i < line; i++)
        above = text_take_line(&text);
    struct slice faulty = text_take_line(&text);
    if (!text_check_visible(faulty, error))
        return line;
    if (!text_check_visible(above, error))
        return line - 1;
    if (slice_starts(slice_trim(above), "//") || slice_starts(slice_trim(faulty), "//"))
        error_hint(error, "A comment starts with #, not //.");
    else
        error_hint(error, "%s", hint_for(faulty));
    return line;
}

unsigned syntax_explain(const yaml_parser_t *parser, struct slice text, struct error *error)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem) {
        error_no_memory(error);
        return 0;
    }
    error_set(error, SQLSTATE_SYNTAX, "invalid YAML: %s", parser->problem);
    if (parser->error == YAML_READER_ERROR) {
        error_hint(error, "Save the text as UTF-8.");
        return line_at(text, parser->problem_offset);
    }
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        error_detail(error, "This was %s that starts on line %zu.", parser->context,
                     parser->context_mark.line + 1);
    return find_cause(text, (unsigned)parser->problem_mark.line + 1, error);
}
