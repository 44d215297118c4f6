#include "policy/dialect/lexeme.h"

static int folded(char c)
{
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

bool name_leads(struct slice name, const char *list)
{
    for (size_t i = 0; i < name.size; i++)
        if (folded(list[i]) != folded(name.data[i]) || list[i] <= ' ')
            return false;
    return name.size > 0 && list[name.size] <= ' ';
}

bool name_among(struct slice name, const char *list)
{
    /* Setting this bit folds a letter, and most items differ in their first. */
    int first = name.size ? *name.data | 0x20 : 0;

    while ((*list | 0x20) != first || !name_leads(name, list)) {
        const char *space = strchr(list, ' ');

        if (!space)
            return false;
        list = space + 1;
    }
    return true;
}

struct slice lexeme_name(const struct lexeme *lexeme)
{
    if (lexeme->kind != LEXEME_QUOTED && lexeme->kind != LEXEME_STRING)
        return lexeme->text;
    return (struct slice){lexeme->text.data + 1, lexeme->text.size - 2};
}

uint16_t lexeme_parameter(const struct lexeme *lexeme)
{
    unsigned number = 0;

    for (size_t at = 1; at < lexeme->text.size && number <= UINT16_MAX; at++)
        number = number * 10 + (unsigned)(lexeme->text.data[at] - '0');
    return number <= UINT16_MAX ? (uint16_t)number : 0;
}

bool lexeme_refuse(const struct lexeme *lexeme, struct error *error)
{
    if (lexeme->kind == LEXEME_END)
        return error_set(error, SQLSTATE_SYNTAX, "syntax error at end of input");
    return error_set(error, SQLSTATE_SYNTAX, "syntax error at or near \"%.*s\"",
                     SLICE_ARGS(lexeme->text));
}
