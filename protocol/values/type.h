/* The PostgreSQL types that the proxy reads or produces itself. */
#pragma once

#include "protocol/slice.h"

enum type_oid {
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_CHAR = 18,
    TYPE_NAME = 19,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_OID = 26,
    TYPE_JSON = 114,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_UNKNOWN = 705,
    TYPE_BPCHAR = 1042,
    TYPE_VARCHAR = 1043,
    TYPE_DATE = 1082,
    TYPE_TIME = 1083,
    TYPE_TIMESTAMP = 1114,
    TYPE_TIMESTAMPTZ = 1184,
    TYPE_INTERVAL = 1186,
    TYPE_NUMERIC = 1700,
    TYPE_VOID = 2278,
    TYPE_UUID = 2950,
    TYPE_JSONB = 3802,
};

/* The byte that comes before the text in binary jsonb. */
enum {
    JSONB_VERSION = 1
};

/* The length that a RowDescription gives: -1 if it varies or the type is not one of the above. */
int type_size(uint32_t type);

/* The type that a cast names, in any letter case ("integer", "int4", "double precision"), or 0. */
uint32_t type_named(struct slice name);

/* The name that PostgreSQL's messages use, or NULL if the type is not one of the above. */
const char *type_name(uint32_t type);

/* For an array of one of the above, the type of its elements; otherwise 0. */
uint32_t type_element(uint32_t array);

/* Whether the binary form is the text itself. */
bool type_is_text(uint32_t type);

/* Whether CREATE TYPE or an extension made it, as with every enum. */
bool type_is_custom(uint32_t type);
