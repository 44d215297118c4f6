/* One value, read from its text, and how two of them compare. */
#pragma once

#include "protocol/values/decimal.h"
#include "protocol/values/moment.h"

/* A way to read a value. A column's type picks one; an operand is read in every way it can be. */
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
    unsigned kinds; /* a bit for each way in which it has been read */
    struct decimal number;
    struct moment moment;
    char bytes[16]; /* of a boolean or a UUID */
};

/* Reads `value->text` in one more way, if it can be. */
bool value_read(struct value *value, enum value_kind kind, struct buffer *scratch);

struct value value_of_instant(struct moment instant);

/* Bits, so that an operator can name those that satisfy it. */
enum relation {
    RELATION_UNKNOWN = 0,
    RELATION_EQUAL = 1,
    RELATION_LESS = 2,
    RELATION_GREATER = 4,
    RELATION_UNEQUAL = 8, /* and with no order */
};

/*
 * These take a value that has been read as `kind`. Text is equal only to the same text, but is
 * ordered by the number or the time that it spells.
 */
enum relation value_equate(const struct value *value, enum value_kind kind,
                           const struct value *operand);
enum relation value_order(const struct value *value, enum value_kind kind,
                          const struct value *operand);

/* RELATION_EQUAL if the operand is a substring. */
enum relation value_search(const struct value *value, enum value_kind kind,
                           const struct value *operand);

bool value_is_empty(const struct value *value, enum value_kind kind);
