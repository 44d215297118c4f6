/* The forms of date, time and the timestamps. */
#include "protocol/values/decimal.h"
#include "protocol/values/forms.h"
#include "protocol/values/moment.h"
#include "protocol/values/type.h"

enum {
    MICRO_DIGITS = 6,
    /* PostgreSQL's range, in days from 2000: from 4714-11-24 BC, until 294277 or 5874898. */
    FIRST_DAY = -2451545,
    END_OF_TIMESTAMPS = 106751983,
    END_OF_DATES = 2145031949,
};

static bool is_date(int64_t days)
{
    return days >= FIRST_DAY && days < END_OF_DATES;
}

static bool is_timestamp(int64_t micros)
{
    const int64_t day = (int64_t)SECONDS_PER_DAY * MICROS_PER_SECOND;

    return micros >= FIRST_DAY * day && micros < END_OF_TIMESTAMPS * day;
}

void clock_put(struct buffer *out, uint64_t micros)
{
    uint64_t seconds = micros / MICROS_PER_SECOND;
    uint64_t fraction = micros % MICROS_PER_SECOND;
    size_t width = MICRO_DIGITS;

    decimal_put(out, seconds / SECONDS_PER_HOUR, 2);
    buffer_put_u8(out, ':');
    decimal_put(out, seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE, 2);
    buffer_put_u8(out, ':');
    decimal_put(out, seconds % SECONDS_PER_MINUTE, 2);
    if (fraction == 0)
        return;
    for (; fraction % 10 == 0; fraction /= 10)
        width--;
    buffer_put_u8(out, '.');
    decimal_put(out, fraction, width);
}

bool infinity_put(struct buffer *out, bool negative)
{
    buffer_put(out, negative ? SLICE("-infinity") : SLICE("infinity"));
    return true;
}

static bool put_instant(struct buffer *out, uint32_t type, struct moment since_2000)
{
    int64_t seconds = 0;
    struct civil_date date =
        moment_date((struct moment){since_2000.seconds + EPOCH_SECONDS}, &seconds);

    decimal_put(out, (uint64_t)(date.year > 0 ? date.year : 1 - date.year), 4);
    buffer_put_u8(out, '-');
    decimal_put(out, (uint64_t)date.month, 2);
    buffer_put_u8(out, '-');
    decimal_put(out, (uint64_t)date.day, 2);
    if (type != TYPE_DATE) {
        buffer_put_u8(out, ' ');
        clock_put(out,
                  (uint64_t)(seconds * MICROS_PER_SECOND + since_2000.nanos / NANOS_PER_MICRO));
    }
    if (type == TYPE_TIMESTAMPTZ)
        buffer_put(out, SLICE("+00"));
    if (date.year <= 0)
        buffer_put(out, SLICE(" BC"));
    return true;
}

bool date_print(struct buffer *out, uint32_t type, struct cursor *binary)
{
    int64_t days = (int32_t)cursor_u32(binary);

    if (days == INT32_MAX || days == INT32_MIN)
        return infinity_put(out, days < 0);
    return is_date(days) && put_instant(out, type, (struct moment){days * SECONDS_PER_DAY});
}

/* A time of day other than midnight would be lost, so it does not fit. */
bool date_pack(struct buffer *out, uint32_t, struct slice text)
{
    struct moment moment;

    if (!moment_parse(text, &moment))
        return false;
    if (!moment_is_finite(moment)) {
        buffer_put_u32(out, (uint32_t)(moment.seconds < 0 ? INT32_MIN : INT32_MAX));
        return true;
    }
    int64_t days = (moment.seconds - EPOCH_SECONDS) / SECONDS_PER_DAY;
    buffer_put_u32(out, (uint32_t)days);
    return moment.seconds % SECONDS_PER_DAY == 0 && moment.nanos == 0 && is_date(days);
}

bool time_print(struct buffer *out, uint32_t, struct cursor *binary)
{
    uint64_t micros = cursor_u64(binary);

    clock_put(out, micros);
    return micros <= (uint64_t)SECONDS_PER_DAY * MICROS_PER_SECOND;
}

bool time_pack(struct buffer *out, uint32_t, struct slice text)
{
    struct moment moment;
    int64_t micros = 0;

    if (!moment_parse_time(text, &moment) || !moment_to_micros(moment, &micros))
        return false;
    buffer_put_u64(out, (uint64_t)micros);
    return true;
}

bool timestamp_print(struct buffer *out, uint32_t type, struct cursor *binary)
{
    int64_t micros = (int64_t)cursor_u64(binary);

    if (micros == INT64_MAX || micros == INT64_MIN)
        return infinity_put(out, micros < 0);
    return is_timestamp(micros) && put_instant(out, type, moment_from_micros(micros));
}

/* Even without a time zone the instant is kept, in UTC. PostgreSQL would drop the offset. */
bool timestamp_pack(struct buffer *out, uint32_t, struct slice text)
{
    struct moment moment;

    if (!moment_parse(text, &moment))
        return false;
    int64_t micros = moment.seconds;
    if (moment_is_finite(moment) &&
        !moment_to_micros((struct moment){moment.seconds - EPOCH_SECONDS, moment.nanos}, &micros))
        return false;
    buffer_put_u64(out, (uint64_t)micros);
    return !moment_is_finite(moment) || is_timestamp(micros);
}
