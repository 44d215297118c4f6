/*
 * An error as PostgreSQL would report it. A function that can fail takes a `struct error *` last,
 * and returns false or NULL after filling it.
 */
#pragma once

#include "protocol/base.h"

#define SQLSTATE_CANNOT_CONNECT "08001"
#define SQLSTATE_CONNECTION_FAILURE "08006"
#define SQLSTATE_PROTOCOL_VIOLATION "08P01"
#define SQLSTATE_UNSUPPORTED "0A000"
#define SQLSTATE_BAD_DATA "22000"
#define SQLSTATE_BAD_ENCODING "22021"
#define SQLSTATE_BAD_PARAMETER "22023"
#define SQLSTATE_BAD_TEXT "22P02"
#define SQLSTATE_BAD_BINARY "22P03"
#define SQLSTATE_ACTIVE_TRANSACTION "25001"
#define SQLSTATE_READ_ONLY "25006"
#define SQLSTATE_NO_TRANSACTION "25P01"
#define SQLSTATE_FAILED_TRANSACTION "25P02"
#define SQLSTATE_IDLE_TRANSACTION "25P03"
#define SQLSTATE_NO_STATEMENT "26000"
#define SQLSTATE_BAD_AUTHORIZATION "28000"
#define SQLSTATE_BAD_PASSWORD "28P01"
#define SQLSTATE_NO_PORTAL "34000"
#define SQLSTATE_SERVER_FAULT "38500" /* HTTP 5xx */
#define SQLSTATE_NO_SAVEPOINT "3B001"
#define SQLSTATE_NO_DATABASE "3D000"
#define SQLSTATE_CONFLICT "40001" /* the transaction may be tried again */
#define SQLSTATE_NOT_PERMITTED "42501"
#define SQLSTATE_SYNTAX "42601"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_UNDEFINED_FUNCTION "42883"
#define SQLSTATE_NO_PARAMETER "42P02"
#define SQLSTATE_DUPLICATE_PORTAL "42P03"
#define SQLSTATE_DUPLICATE_STATEMENT "42P05"
#define SQLSTATE_OUT_OF_MEMORY "53200"
#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"
#define SQLSTATE_PAST_LIMIT "54000"
#define SQLSTATE_WRONG_STATE "55000"
#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_SHUTDOWN "57P01"
#define SQLSTATE_CONFIGURATION "F0000"
#define SQLSTATE_BLOCKED "GW001"
#define SQLSTATE_HELD "GW002"
#define SQLSTATE_INTERNAL "XX000"

struct error {
    char sqlstate[6];
    char message[512];   /* lower case, no full stop */
    char detail[256];    /* facts, as sentences; may be empty */
    char hint[512];      /* what would work, as sentences; may be empty */
    unsigned position;   /* of a character in the statement, from 1; or 0 */
    const char *routine; /* static; only where drivers look for one */
};

/* Each returns false, for `return error_set(...)`. Text that is too long is cut. */
[[gnu::format(printf, 3, 4)]]
bool error_set(struct error *error, const char *sqlstate, const char *format, ...);
[[gnu::format(printf, 2, 3)]]
bool error_detail(struct error *error, const char *format, ...);
[[gnu::format(printf, 2, 3)]]
bool error_hint(struct error *error, const char *format, ...);
/* Puts some words and a colon before the message, and keeps the rest. */
[[gnu::format(printf, 2, 3)]]
bool error_prefix(struct error *error, const char *format, ...);
bool error_no_memory(struct error *error);
