#include "proxy/watch/entry.h"

#include "policy/document/document.h"
#include "policy/guard/guard.h"
#include "protocol/cursor.h"
#include "protocol/values/decimal.h"
#include "protocol/values/moment.h"

#include <time.h>

#define OPENING(key) {",\"" key "\":\"", sizeof key + 4}

static const struct slice openings[ENTRY_TEXTS] = {
    [ENTRY_USER] = OPENING("user"),         [ENTRY_ADDRESS] = OPENING("address"),
    [ENTRY_SOURCE] = OPENING("source"),     [ENTRY_RULE] = OPENING("rule"),
    [ENTRY_MODE] = OPENING("mode"),         [ENTRY_REASON] = OPENING("reason"),
    [ENTRY_SQLSTATE] = OPENING("sqlstate"), [ENTRY_STATEMENT] = OPENING("statement"),
};

static inline bool is_plain(const char *bytes, size_t size)
{
    uint8_t awkward = 0;

    for (size_t i = 0; i < size; i++)
        awkward |= ((signed char)bytes[i] < ' ') | (bytes[i] == '"') | (bytes[i] == '\\');
    return !awkward;
}

/* In blocks, which the compiler checks with a few vector instructions each. */
static bool needs_no_escape(struct slice text)
{
    const size_t block = 16;
    size_t at = 0;

    for (; text.size - at >= block; at += block)
        if (!is_plain(text.data + at, block))
            return false;
    return is_plain(text.data + at, text.size - at);
}

/* JSON must be UTF-8, which a client's text need not be. */
static void put_text(struct buffer *out, struct slice text)
{
    if (needs_no_escape(text)) {
        buffer_put(out, text);
        return;
    }
    if (slice_is_utf8(text)) {
        node_put_escaped(out, text);
        return;
    }
    for (size_t i = 0; i < text.size; i++) {
        struct slice byte = {text.data + i, 1};
        node_put_escaped(out, slice_is_ascii(byte) ? byte : SLICE("\uFFFD"));
    }
}

static void put_member(struct buffer *out, struct slice opening, struct slice text)
{
    buffer_put(out, opening);
    put_text(out, text);
    buffer_put(out, SLICE("\""));
}

static void put_time(struct buffer *out, int64_t micros)
{
    static thread_local time_t stamped;
    static thread_local char stamp[48];
    time_t seconds = micros / MICROS_PER_SECOND;
    struct tm parts;

    if (seconds != stamped || !*stamp)
        (void)strftime(stamp, sizeof stamp, ",\"time\":\"%FT%T.", gmtime_r(&seconds, &parts));
    stamped = seconds;
    buffer_put(out, slice_of(stamp));
    decimal_put(out, (uint64_t)(micros % MICROS_PER_SECOND), 6);
    buffer_put(out, SLICE("Z\""));
}

/* What was cut off might have shown the quotes to be unbalanced, so none of them is trusted. */
static struct slice redact(const struct audit_entry *entry, struct buffer *scratch)
{
    struct slice raw = entry->texts[ENTRY_STATEMENT];

    if (raw.size == 0)
        return raw;
    /* The scratch keeps the last dialect, text and redaction, as a busy client repeats itself. */
    struct cursor last = cursor_on(buffer_slice(scratch));
    if (scratch->failed || cursor_u8(&last) != entry->dialect ||
        !slice_equal(cursor_value(&last), raw)) {
        buffer_reset(scratch);
        buffer_put_u8(scratch, (uint8_t)entry->dialect);
        buffer_put_u32(scratch, (uint32_t)raw.size);
        buffer_put(scratch, raw);
        guard_redact(scratch, raw, entry->dialect);
    }

    struct slice text = slice_after(buffer_slice(scratch), 1 + sizeof(uint32_t) + raw.size);
    const char *literal = entry->cut ? memchr(text.data, '?', text.size) : nullptr;
    return literal ? (struct slice){text.data, (size_t)(literal + 1 - text.data)} : text;
}

static void put_duration(struct buffer *out, uint64_t micros)
{
    buffer_put(out, SLICE(",\"duration_ms\":"));
    decimal_put(out, micros / 1000, 1);
    buffer_put(out, SLICE("."));
    decimal_put(out, micros % 1000, 3);
}

/* There is a line for each verdict, and printf would cost more than all the rest of it. */
void audit_entry_put(struct buffer *out, const struct audit_entry *entry, uint64_t sequence,
                     struct buffer *scratch)
{
    buffer_put(out, SLICE("{\"seq\":"));
    decimal_put(out, sequence, 1);
    put_time(out, entry->time);
    put_member(out, (struct slice)OPENING("event"), slice_of(entry->event));
    put_member(out, (struct slice)OPENING("outcome"), slice_of(entry->outcome));
    for (size_t i = 0; i < ENTRY_TEXTS; i++) {
        struct slice text = i == ENTRY_STATEMENT ? redact(entry, scratch) : entry->texts[i];
        if (text.size)
            put_member(out, openings[i], text);
    }
    if (entry->cut)
        buffer_put(out, SLICE(",\"truncated\":true"));
    if (entry->timed)
        put_duration(out, (uint64_t)entry->took_us);
    if (entry->dropped) {
        buffer_put(out, SLICE(",\"lines\":"));
        decimal_put(out, entry->dropped, 1);
    }
    buffer_put(out, SLICE("}"));
}
