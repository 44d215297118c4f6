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

/* What libyaml misreads as the start of a value, it finds fault with only further down. */
static unsigned find_cause(struct slice text, unsigned faulty, struct error *error)
{
    struct slice words = SLICE("");
    for (unsigned line = 1; line <= faulty; line++) {
        words = text_take_line(&text);
        if (slice_starts(slice_trim(words), "//")) {
            error_hint(error, "A comment starts with #, not //.");
            return line;
        }
        if (line + 1 >= faulty && !text_check_visible(words, error))
            return line;
    }
    error_hint(error, "%s", hint_for(words));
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
    return find_cause(text, (unsigned)parser->problem_mark.line + 1, error);
}
