#include "proxy/bench/parameter.h"

#include "policy/document/text.h"
#include "protocol/values/scan.h"
#include "proxy/config/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool take_range(struct bench_parameter *parameter, const char *range, struct error *error)
{
    char *middle = nullptr;
    char *end = nullptr;
    errno = 0;
    int64_t low = strtoll(range, &middle, 10);
    bool dotted = middle != range && slice_starts(slice_of(middle), "..");
    int64_t high = dotted ? strtoll(middle + 2, &end, 10) : 0;
    if (!dotted || end == middle + 2 || *end || errno || high < low) {
        error_set(error, SQLSTATE_BAD_PARAMETER, "invalid range \"%s\"", range);
        return error_hint(error, "Give two integers, the lower first, as in random:1..1000.");
    }
    parameter->first = low;
    parameter->span = (uint64_t)high - (uint64_t)low;
    return true;
}

static bool index_values(struct bench_parameter *parameter, size_t count, struct error *error)
{
    parameter->values = calloc(count, sizeof *parameter->values);
    if (!parameter->values || parameter->text.failed)
        return error_no_memory(error);
    const char *value = parameter->text.data;
    for (size_t i = 0; i < count; i++, value += strlen(value) + 1)
        parameter->values[i] = value;
    parameter->span = count - 1;
    return true;
}

static bool take_lines(struct bench_parameter *parameter, const char *path, struct slice rest,
                       struct error *error)
{
    if (!slice_is_utf8(rest))
        return error_set(error, SQLSTATE_BAD_PARAMETER, "%s: the file is not UTF-8 text", path);
    size_t count = 0;
    for (; rest.size; scan_while(&rest, "\r\n")) {
        struct slice line = scan_until(&rest, "\r\n");
        if (!slice_trim(line).size)
            continue;
        buffer_put_string(&parameter->text, line);
        count++;
    }
    if (!count)
        return error_set(error, SQLSTATE_BAD_PARAMETER, "%s: the file holds no values", path);
    return index_values(parameter, count, error);
}

static bool take_file(struct bench_parameter *parameter, const char *path, struct error *error)
{
    struct faults faults = {.file = path};
    struct buffer contents = {};
    parameter->path = path;
    bool ok = origin_read(&faults, &contents)
                  ? take_lines(parameter, path, text_skip_mark(buffer_slice(&contents)), error)
                  : error_set(error, SQLSTATE_BAD_PARAMETER, "%.*s",
                              SLICE_ARGS(slice_trim(buffer_slice(&faults.text))));
    buffer_clear(&contents);
    faults_clear(&faults);
    return ok;
}

bool bench_parameter_init(struct bench_parameter *parameter, const char *form, struct error *error)
{
    struct slice rest = slice_of(form);
    if (scan_word(&rest, "random:"))
        return take_range(parameter, rest.data, error);
    if (scan_word(&rest, "file:"))
        return take_file(parameter, rest.data, error);
    scan_word(&rest, "text:");
    buffer_put_string(&parameter->text, rest);
    return index_values(parameter, 1, error);
}

void bench_parameter_clear(struct bench_parameter *parameter)
{
    buffer_clear(&parameter->text);
    free(parameter->values);
    *parameter = (struct bench_parameter){};
}

const char *bench_parameter_draw(const struct bench_parameter *parameter, uint64_t *seed,
                                 struct bench_digits *digits)
{
    uint64_t random = slice_hash(SLICE("draw"), ++*seed);
    uint64_t choice = parameter->span == UINT64_MAX ? random : random % (parameter->span + 1);
    if (parameter->values)
        return parameter->values[choice];
    (void)snprintf(digits->text, sizeof digits->text, "%" PRId64,
                   (int64_t)((uint64_t)parameter->first + choice));
    return digits->text;
}
