/* Drivers quote a Source's settings in their errors, and one that a variable gave may be secret. */
#pragma once

#include "adapters/adapter.h"

/* Puts what was written, such as ${env:DB_USER}, wherever the error has a `concealed` value. */
void conceal_settings(const struct source *source, struct error *error);
