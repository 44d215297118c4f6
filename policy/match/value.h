/* One value, read from its text, and how two of them compare. */
#pragma once

#include "policy/match/number.h"
#include "protocol/values/moment.h"

/* A way to read a value. A column's type picks one, and the operand is then read the same way. */
enum value_kind {
    VALUE_OPAQUE, /* known only not to be NULL */
    VALUE_TEXT,
    VALUE_PADDED, /* char(n), whose trailing spaces do not count */
    VALUE_LABEL,  /* an enum, citext or the like: a custom type that prints as a plain word */
    VALUE_NUMBER,
    VALUE_INSTANT,
    VALUE_TIME,
    VALUE_INTERVAL,
    VALUE_BOOLEAN,
    VALUE_UUID,
    VALUE_BYTES,
    VALUE_KINDS,
};

enum value_kind value_kind_of(uint32_t type);

/* Borrows its text. Kinds that share a field never read one text in two different ways. */
struct value {
    struct slice text;
    unsigned tried; /* a bit for each kind that it has been read as */
    unsigned kinds; /* and for each of those that it proved to be */
    struct number number;
    struct moment moment;
    char bytes[16]; /* of a boolean or a UUID */
};

static inline void value_init(struct value *value, struct slice text)
{
    value->text = text;
    value->tried = value->kinds = 0;
}

struct value value_of_instant(struct moment instant);

/* For value_read(). */
void value_try(struct value *value, enum value_kind kind, struct buffer *scratch);

/* Whether it can be read as `kind`. Only the first time costs anything. */
static inline bool value_read(struct value *value, enum value_kind kind, struct buffer *scratch)
{
    if (!(value->tried & 1U << kind))
        value_try(value, kind, scratch);
    return value->kinds & 1U << kind;
}

/* After this nothing writes to the value, so threads can share it. Fails only without memory. */
[[nodiscard]] bool value_read_fully(struct value *value);

/* Whether a value that has been read fully is above or below anything; and any text. */
bool value_has_order(const struct value *value);
bool value_orders_text(struct value *value);

/* Bits, so that an operator can name those that satisfy it. */
enum relation {
    RELATION_UNKNOWN = 0,
    RELATION_EQUAL = 1,
    RELATION_LESS = 2,
    RELATION_GREATER = 4,
    RELATION_UNEQUAL = 8, /* and with no order */
};

/*
 * These take a value that is of `kind`, and an operand that has been tried as that. Text is equal
 * only to the same text, but is ordered by the number or the time that it spells.
 */
enum relation value_equate(const struct value *value, enum value_kind kind, struct value *operand);
enum relation value_order(const struct value *value, enum value_kind kind, struct value *operand);
/* RELATION_EQUAL if the operand is a substring. */
enum relation value_search(const struct value *value, enum value_kind kind, struct value *operand);

/* Some order of all the values of a kind, for sorting them. */
int value_collate(const struct value *a, const struct value *b, enum value_kind kind);

bool value_is_empty(const struct value *value, enum value_kind kind);
