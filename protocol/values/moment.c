#include "protocol/values/moment.h"

#include "protocol/values/scan.h"

#include <stdckdint.h>

enum {
    YEAR_DIGITS = 7,
    HOUR_DIGITS = 10,
    NANO_DIGITS = 9,
    DAYS_PER_400_YEARS = 146097,
    DAYS_BEFORE_1970 = 719528,
};

static int64_t divide_down(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

/* Days from 1970 to the first of a month. The month 13 is the next year's January. */
static int64_t days_before(int64_t year, int64_t month)
{
    /* The months' lengths follow from rounding, but for the two days that February lacks. */
    int64_t earlier = (367 * month - 362) / 12 - (month > 2 ? 2 : 0);
    int64_t last = month > 2 ? year : year - 1; /* whose February is over */
    int64_t leap_days = divide_down(last, 4) - divide_down(last, 100) + divide_down(last, 400) + 1;

    return year * 365 + leap_days + earlier - DAYS_BEFORE_1970;
}

struct civil_date moment_date(struct moment moment, int64_t *seconds)
{
    int64_t days = divide_down(moment.seconds, SECONDS_PER_DAY);
    /* The estimate is never too early. */
    struct civil_date date = {divide_down((days + DAYS_BEFORE_1970) * 400, DAYS_PER_400_YEARS) + 1};

    while (days_before(date.year, 1) > days)
        date.year--;
    date.month = (days - days_before(date.year, 1)) / 31 + 1;
    if (days_before(date.year, date.month + 1) <= days)
        date.month++;
    date.day = days - days_before(date.year, date.month) + 1;
    *seconds = moment.seconds - days * SECONDS_PER_DAY;
    return date;
}

/* The four digits of the year are what tell this style from all of PostgreSQL's others. */
static bool scan_date(struct slice *rest, struct civil_date *date)
{
    return scan_number(rest, 4, YEAR_DIGITS, &date->year) && scan_char(rest, '-') &&
           scan_number(rest, 2, 2, &date->month) && scan_char(rest, '-') &&
           scan_number(rest, 2, 2, &date->day) && date->year >= 1 && date->month >= 1 &&
           date->month <= 12 && date->day >= 1;
}

static bool scan_nanos(struct slice *rest, int64_t *nanos)
{
    struct slice digits = scan_digits(rest);
    struct slice finer = slice_after(digits, NANO_DIGITS);

    for (size_t i = 0; i < NANO_DIGITS; i++)
        *nanos = *nanos * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    scan_while(&finer, "0");
    return digits.size > 0 && finer.size == 0;
}

bool moment_scan_clock(struct slice *rest, struct moment *moment)
{
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;

    *moment = (struct moment){};
    if (!scan_number(rest, 1, HOUR_DIGITS, &hours) || !scan_char(rest, ':') ||
        !scan_number(rest, 2, 2, &minutes))
        return false;
    if (scan_char(rest, ':') && (!scan_number(rest, 2, 2, &seconds) ||
                                 (scan_char(rest, '.') && !scan_nanos(rest, &moment->nanos))))
        return false;
    moment->seconds = hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE + seconds;
    /* A leap second runs over into the next minute. */
    return minutes < 60 && seconds <= 60;
}

static bool scan_time(struct slice *rest, struct moment *moment)
{
    return moment_scan_clock(rest, moment) &&
           moment_compare(*moment, (struct moment){SECONDS_PER_DAY}) <= 0;
}

/* HH, HHMM, HH:MM or HH:MM:SS */
static bool scan_offset(struct slice *rest, int64_t *offset)
{
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;

    if (scan_number(rest, 4, 4, &hours)) {
        minutes = hours % 100;
        hours /= 100;
    } else if (!scan_number(rest, 2, 2, &hours) ||
               (scan_char(rest, ':') && !scan_number(rest, 2, 2, &minutes)) ||
               (scan_char(rest, ':') && !scan_number(rest, 2, 2, &seconds))) {
        return false;
    }
    *offset = hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE + seconds;
    return minutes < 60 && seconds < 60;
}

static bool scan_zoned_time(struct slice *rest, struct moment *moment)
{
    int64_t offset = 0;

    if (!scan_time(rest, moment))
        return false;
    scan_char(rest, ' ');
    if (rest->size == 0 || (rest->data[0] != '+' && rest->data[0] != '-'))
        return rest->size == 0 || scan_word(rest, "Z") || scan_word(rest, "UTC");
    int sign = scan_sign(rest);
    if (!scan_offset(rest, &offset))
        return false;
    moment->seconds -= sign * offset;
    return true;
}

static bool parse_infinity(struct slice text, struct moment *moment)
{
    moment->seconds = scan_sign(&text) < 0 ? INT64_MIN : INT64_MAX;
    return slice_is_folded(text, "infinity");
}

bool moment_parse(struct slice text, struct moment *moment)
{
    struct civil_date date;
    struct slice rest = text;

    *moment = (struct moment){};
    if (!scan_date(&rest, &date))
        return parse_infinity(text, moment);
    if (rest.size >= 3 && slice_is_folded(slice_after(rest, rest.size - 3), " BC")) {
        rest.size -= 3;
        date.year = 1 - date.year;
    }
    if ((scan_char(&rest, ' ') || scan_word(&rest, "T")) && !scan_zoned_time(&rest, moment))
        return false;

    int64_t days = days_before(date.year, date.month) + date.day - 1;
    moment->seconds += days * SECONDS_PER_DAY;
    return rest.size == 0 && days < days_before(date.year, date.month + 1);
}

bool moment_parse_time(struct slice text, struct moment *moment)
{
    return scan_time(&text, moment) && text.size == 0;
}

struct moment moment_from_micros(int64_t micros)
{
    int64_t rest = micros % MICROS_PER_SECOND;

    return (struct moment){divide_down(micros, MICROS_PER_SECOND),
                           (rest < 0 ? rest + MICROS_PER_SECOND : rest) * NANOS_PER_MICRO};
}

bool moment_to_micros(struct moment moment, int64_t *micros)
{
    int64_t fraction = (moment.nanos + NANOS_PER_MICRO / 2) / NANOS_PER_MICRO;

    return !ckd_mul(micros, moment.seconds, MICROS_PER_SECOND) &&
           !ckd_add(micros, *micros, fraction);
}

bool moment_is_finite(struct moment moment)
{
    return moment.seconds != INT64_MAX && moment.seconds != INT64_MIN;
}

int moment_compare(struct moment a, struct moment b)
{
    if (a.seconds != b.seconds)
        return a.seconds < b.seconds ? -1 : 1;
    return (a.nanos > b.nanos) - (a.nanos < b.nanos);
}
