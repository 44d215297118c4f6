#include "proxy/bench/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase phrase_count(uint64_t count)
{
    if (count < 1000)
        return phrase_format("%" PRIu64, count);
    return phrase_format("%s,%03" PRIu64, phrase_count(count / 1000).text, count % 1000);
}

struct phrase phrase_duration(double microseconds)
{
    if (microseconds < 999.5)
        return phrase_format("%.0f µs", microseconds);
    if (microseconds < 999500)
        return phrase_format("%.3g ms", microseconds / 1e3);
    return phrase_format("%.4g s", round(microseconds / 1e4) / 100);
}

struct phrase phrase_value(const struct score *score, const struct score_measure *measure)
{
    double value = score_value(score, measure);
    if (measure->thousandths)
        return score->latencies.count ? phrase_duration(value) : phrase_format("-");
    if (value < 100)
        return phrase_format("%.3g/s", value);
    return phrase_format("%s/s", phrase_count((uint64_t)llround(value)).text);
}

struct phrase phrase_ratio(double ratio)
{
    return ratio > 0 ? phrase_format("%.*fx", ratio < 100 ? 2 : 0, ratio) : (struct phrase){};
}

struct phrase phrase_workload(const struct workload *workload)
{
    struct phrase pace = workload->rate > 0 ? phrase_format("%.10g a second", workload->rate)
                                            : phrase_format("closed loop");
    return phrase_format("%u client%s, %s, %s, %s, %u round%s of %g s", workload->clients,
                         workload->clients == 1 ? "" : "s",
                         workload->reconnect ? "a new connection for each check"
                                             : "kept connections",
                         workload->autocommit ? "autocommit" : "read-only transactions", pace.text,
                         workload->rounds, workload->rounds == 1 ? "" : "s", workload->seconds);
}

/* Takes one character: a space for any that does not print, and "?" for a stray byte. */
static struct slice take_printable(struct slice *rest)
{
    struct slice taken = {rest->data, 1};
    while (taken.size < 4 && taken.size < rest->size && !slice_is_utf8(taken))
        taken.size++;
    bool valid = slice_is_utf8(taken);
    *rest = slice_after(*rest, valid ? taken.size : 1);
    if (!valid || slice_is(taken, "\xef\xbf\xbe") || slice_is(taken, "\xef\xbf\xbf"))
        return SLICE("?"); /* XML forbids those two */
    uint8_t lead = (uint8_t)taken.data[0];
    bool control = lead < ' ' || lead == 0x7f || (lead == 0xc2 && (uint8_t)taken.data[1] < 0xa0);
    return control ? SLICE(" ") : taken;
}

struct phrase phrase_line(const char *text, size_t most)
{
    struct phrase line = {};
    size_t size = 0;
    size_t width = 0;
    for (struct slice rest = slice_trim(slice_of(text)); rest.size;) {
        struct slice next = take_printable(&rest);
        if (slice_is(next, " ") && size && line.text[size - 1] == ' ')
            continue;
        if (rest.size && (++width >= most || size + 8 >= sizeof line.text)) {
            next = SLICE("…");
            rest.size = 0;
        }
        memcpy(line.text + size, next.data, next.size);
        size += next.size;
    }
    return line;
}

size_t phrase_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}
