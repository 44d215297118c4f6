#include "protocol/values/interval.h"

#include "protocol/values/decimal.h"
#include "protocol/values/forms.h"
#include "protocol/values/scan.h"

#include <stdckdint.h>

enum {
    DAYS_PER_MONTH = 30,
    MONTHS_PER_YEAR = 12,
    COUNT_DIGITS = 18,
};

static const struct unit {
    const char *names[6];
    struct interval size;
} units[] = {
    {{"s", "sec", "secs", "second", "seconds"}, {.micros = MICROS_PER_SECOND}},
    {{"m", "min", "mins", "minute", "minutes"},
     {.micros = (int64_t)SECONDS_PER_MINUTE * MICROS_PER_SECOND}},
    {{"h", "hour", "hours"}, {.micros = (int64_t)SECONDS_PER_HOUR * MICROS_PER_SECOND}},
    {{"d", "day", "days"}, {.days = 1}},
    {{"w", "week", "weeks"}, {.days = 7}},
    {{"mon", "mons", "month", "months"}, {.months = 1}},
    {{"year", "years"}, {.months = MONTHS_PER_YEAR}},
};

static const struct unit *find_unit(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (slice_is_folded(name, *known))
                return &units[i];
    return nullptr;
}

static bool add(struct interval *sum, struct interval size, int64_t count)
{
    return !ckd_add(&sum->micros, sum->micros, (__int128_t)size.micros * count) &&
           !ckd_add(&sum->days, sum->days, (__int128_t)size.days * count) &&
           !ckd_add(&sum->months, sum->months, (__int128_t)size.months * count);
}

/* A number always has a unit, so the SQL standard's style, whose signs reach further, fails. */
static bool scan_part(struct slice *rest, struct interval *sum)
{
    int sign = scan_sign(rest);
    struct slice after = *rest;
    struct moment clock;
    int64_t count = 0;

    if (moment_scan_clock(&after, &clock)) {
        *rest = after;
        /* In two steps, since the most negative length has no positive twin. */
        return add(sum, (struct interval){MICROS_PER_SECOND}, sign * clock.seconds) &&
               moment_to_micros((struct moment){.nanos = clock.nanos}, &count) &&
               add(sum, (struct interval){count}, sign);
    }
    if (!scan_number(rest, 1, COUNT_DIGITS, &count))
        return false;
    scan_while(rest, " ");
    const struct unit *unit = find_unit(scan_letters(rest));
    return unit && add(sum, unit->size, sign * count);
}

bool interval_parse(struct slice text, struct interval *interval)
{
    *interval = (struct interval){};
    do {
        if (!scan_part(&text, interval))
            return false;
    } while (scan_while(&text, " ").size);
    return text.size == 0;
}

struct moment interval_length(struct interval interval)
{
    struct moment length = moment_from_micros(interval.micros);

    length.seconds += ((int64_t)interval.months * DAYS_PER_MONTH + interval.days) * SECONDS_PER_DAY;
    return length;
}

/* `previous` is the last part that was printed, or 0. After a negative one, a plus is shown. */
static void put_sign(struct buffer *out, int64_t part, int64_t *previous)
{
    if (*previous)
        buffer_put_u8(out, ' ');
    if (part < 0 || *previous < 0)
        buffer_put_u8(out, part < 0 ? '-' : '+');
    *previous = part;
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static void put_part(struct buffer *out, int64_t count, const char *unit, int64_t *previous)
{
    if (count == 0)
        return;
    put_sign(out, count, previous);
    decimal_put(out, magnitude(count), 1);
    buffer_printf(out, " %s%s", unit, count == 1 ? "" : "s");
}

/* As PostgreSQL 17 and later keep it. */
static struct interval infinite(int sign)
{
    return sign < 0 ? (struct interval){INT64_MIN, INT32_MIN, INT32_MIN}
                    : (struct interval){INT64_MAX, INT32_MAX, INT32_MAX};
}

static bool is_finite(struct interval interval)
{
    struct interval end = infinite(interval.micros < 0 ? -1 : 1);

    return interval.micros != end.micros || interval.days != end.days ||
           interval.months != end.months;
}

bool interval_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    int64_t micros = (int64_t)cursor_u64(binary);
    int32_t days = (int32_t)cursor_u32(binary);
    int32_t months = (int32_t)cursor_u32(binary);
    int64_t previous = 0;

    if (!is_finite((struct interval){micros, days, months}))
        return infinity_put(out, micros < 0);
    put_part(out, months / MONTHS_PER_YEAR, "year", &previous);
    put_part(out, months % MONTHS_PER_YEAR, "mon", &previous);
    put_part(out, days, "day", &previous);
    if (micros || !previous) {
        put_sign(out, micros, &previous);
        clock_put(out, magnitude(micros));
    }
    return true;
}

bool interval_pack(struct buffer *out, uint32_t, struct slice text)
{
    struct slice word = text;
    struct interval interval = infinite(scan_sign(&word));

    if (!slice_is_folded(word, "infinity") &&
        !(interval_parse(text, &interval) && is_finite(interval)))
        return false;
    buffer_put_u64(out, (uint64_t)interval.micros);
    buffer_put_u32(out, (uint32_t)interval.days);
    buffer_put_u32(out, (uint32_t)interval.months);
    return true;
}
