/* The pragmas that SQLite may be asked, by a statement or by a pragma_*() table. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

/* False, with SQLSTATE 25006, unless the pragma only reads. */
bool pragma_check(struct slice name, bool has_argument, struct error *error);
