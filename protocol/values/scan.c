#include "protocol/values/scan.h"

static struct slice take(struct slice *rest, size_t size)
{
    struct slice taken = {rest->data, size};

    *rest = slice_after(*rest, size);
    return taken;
}

bool scan_word(struct slice *rest, const char *word)
{
    if (!slice_starts_folded(*rest, word))
        return false;
    take(rest, strlen(word));
    return true;
}

static struct slice take_run(struct slice *rest, const char *set, bool member)
{
    size_t size = 0;

    while (size < rest->size && (rest->data[size] && strchr(set, rest->data[size])) == member)
        size++;
    return take(rest, size);
}

struct slice scan_while(struct slice *rest, const char *set)
{
    return take_run(rest, set, true);
}

struct slice scan_until(struct slice *rest, const char *set)
{
    return take_run(rest, set, false);
}

struct slice scan_digits(struct slice *rest)
{
    size_t size = 0;

    while (size < rest->size && rest->data[size] >= '0' && rest->data[size] <= '9')
        size++;
    return take(rest, size);
}

struct slice scan_letters(struct slice *rest)
{
    return scan_while(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

int scan_sign(struct slice *rest)
{
    return scan_char(rest, '+') || !scan_char(rest, '-') ? 1 : -1;
}

bool scan_number(struct slice *rest, size_t least, size_t most, int64_t *number)
{
    struct slice after = *rest;
    struct slice digits = scan_digits(&after);

    if (digits.size < least || digits.size > most)
        return false;
    *number = 0;
    for (size_t i = 0; i < digits.size; i++)
        *number = *number * 10 + (digits.data[i] - '0');
    *rest = after;
    return true;
}

bool scan_json_number(struct slice *rest)
{
    scan_char(rest, '-');
    if (!scan_char(rest, '0') && !scan_digits(rest).size)
        return false;
    if (scan_char(rest, '.') && !scan_digits(rest).size)
        return false;
    if (!scan_char(rest, 'e') && !scan_char(rest, 'E'))
        return true;
    scan_sign(rest);
    return scan_digits(rest).size > 0;
}
