/* One entry of the audit log, and its line of JSON. */
#pragma once

#include "policy/guard/statement.h"
#include "protocol/buffer.h"

enum entry_text {
    ENTRY_USER,
    ENTRY_ADDRESS,
    ENTRY_SOURCE,
    ENTRY_RULE,
    ENTRY_MODE,
    ENTRY_REASON,
    ENTRY_SQLSTATE,
    ENTRY_STATEMENT, /* with its literals, until the line is made */
    ENTRY_TEXTS,
};

/* Each text is cut to this. */
enum {
    ENTRY_TEXT_BYTES = 16 << 10
};

struct audit_entry {
    const char *event; /* static, as is the outcome */
    const char *outcome;
    int64_t time;
    int64_t took_us;
    bool timed;
    bool cut; /* the statement was longer */
    enum dialect dialect;
    uint64_t dropped;                /* lines */
    struct slice texts[ENTRY_TEXTS]; /* empty ones are left out */
};

/* Appends the line, with no line break. */
void audit_entry_put(struct buffer *out, const struct audit_entry *entry, uint64_t sequence,
                     struct buffer *scratch);
