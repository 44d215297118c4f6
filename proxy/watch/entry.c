#include "proxy/watch/entry.h"

#include "policy/document/document.h"
#include "policy/guard/guard.h"
#include "protocol/cursor.h"
#include "protocol/values/moment.h"

#include <inttypes.h>
#include <time.h>

static const char *const keys[ENTRY_TEXTS] = {
    [ENTRY_USER] = "user",         [ENTRY_ADDRESS] = "address",     [ENTRY_SOURCE] = "source",
    [ENTRY_RULE] = "rule",         [ENTRY_MODE] = "mode",           [ENTRY_REASON] = "reason",
    [ENTRY_SQLSTATE] = "sqlstate", [ENTRY_STATEMENT] = "statement",
};

/* JSON must be UTF-8, which a client's text need not be. */
static void put_text(struct buffer *out, struct slice text)
{
    if (slice_is_utf8(text)) {
        node_put_escaped(out, text);
        return;
    }
    for (size_t i = 0; i < text.size; i++) {
        struct slice byte = {text.data + i, 1};
        node_put_escaped(out, slice_is_ascii(byte) ? byte : SLICE("\uFFFD"));
    }
}

static void put_member(struct buffer *out, const char *key, struct slice text)
{
    if (text.size == 0)
        return;
    buffer_put(out, SLICE(",\""));
    buffer_put(out, slice_of(key));
    buffer_put(out, SLICE("\":\""));
    put_text(out, text);
    buffer_put_u8(out, '"');
}

static void put_time(struct buffer *out, int64_t micros)
{
    static _Thread_local time_t stamped;
    static _Thread_local char stamp[32];
    time_t seconds = micros / MICROS_PER_SECOND;
    struct tm parts;

    if (seconds != stamped || !*stamp)
        (void)strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &parts));
    stamped = seconds;
    buffer_printf(out, ",\"time\":\"%s.%06" PRId64 "Z\"", stamp, micros % MICROS_PER_SECOND);
}

/* What was cut off might have shown the quotes to be unbalanced, so none of them is trusted. */
static struct slice redact(const struct audit_entry *entry, struct buffer *scratch)
{
    struct slice raw = entry->texts[ENTRY_STATEMENT];

    if (raw.size == 0)
        return SLICE("");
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
    const char *literal = entry->cut ? memchr(text.data, '?', text.size) : NULL;
    return literal ? (struct slice){text.data, (size_t)(literal + 1 - text.data)} : text;
}

void audit_entry_put(struct buffer *out, const struct audit_entry *entry, uint64_t sequence,
                     struct buffer *scratch)
{
    buffer_printf(out, "{\"seq\":%" PRIu64, sequence);
    put_time(out, entry->time);
    put_member(out, "event", slice_of(entry->event));
    put_member(out, "outcome", slice_of(entry->outcome));
    for (size_t i = 0; i < ENTRY_TEXTS; i++)
        put_member(out, keys[i], i == ENTRY_STATEMENT ? redact(entry, scratch) : entry->texts[i]);
    if (entry->cut)
        buffer_put(out, SLICE(",\"truncated\":true"));
    if (entry->timed)
        buffer_printf(out, ",\"duration_ms\":%" PRId64 ".%03" PRId64, entry->took_us / 1000,
                      entry->took_us % 1000);
    if (entry->dropped)
        buffer_printf(out, ",\"lines\":%" PRIu64, entry->dropped);
    buffer_put_u8(out, '}');
}
