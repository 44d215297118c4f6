/* What an HTTP status means for a lookup. */
#pragma once

#include "protocol/error.h"

#define SQLSTATE_SOURCE_FAILED "38000"

enum http_status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_NOT_FOUND = 404,
};

/* The body is the whole answer. Not so for 202, 204 and 206. */
bool status_has_answer(int status);

/* The status is about the login, the address or the server's health, whatever was asked. */
bool status_is_general(int status);

/* Describes a status that brought no answer. Those worth another try are class 08. */
bool status_fail(int status, struct error *error);
