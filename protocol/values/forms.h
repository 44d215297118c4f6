/*
 * The rows of codec.c's table. A printer appends the text of the binary value at the cursor, and a
 * packer appends the binary form of a text. Both fail on a value that is not of their type.
 */
#pragma once

#include "protocol/buffer.h"
#include "protocol/cursor.h"

typedef bool printer(struct buffer *out, uint32_t type, struct cursor *binary);
typedef bool packer(struct buffer *out, uint32_t type, struct slice text);

printer integer_print, numeric_print, float_print;
packer integer_pack, numeric_pack, float_pack;

printer date_print, time_print, timestamp_print, interval_print;
packer date_pack, time_pack, timestamp_pack, interval_pack;

printer bool_print, bytea_print, char_print, uuid_print;
packer bool_pack, bytea_pack, char_pack, uuid_pack;

/* What NaN and the infinities are called, for numeric and both floats. */
enum special {
    SPECIAL_NONE,
    SPECIAL_NAN,
    SPECIAL_INFINITY,
    SPECIAL_MINUS_INFINITY,
};

enum special special_parse(struct slice text);
void special_put(struct buffer *out, enum special special);

/* HH:MM:SS, and a fraction if there is one. */
void clock_put(struct buffer *out, uint64_t micros);
/* The infinity of dates and times. Returns true. */
bool infinity_put(struct buffer *out, bool negative);
