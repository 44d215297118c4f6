/* PostgreSQL's own grammar, from libpg_query. */
#pragma once

#include "protocol/error.h"

/* The parse tree as JSON, for the caller to free. Text past a limit is not parsed. */
char *parser_to_json(const char *text, struct error *error);
