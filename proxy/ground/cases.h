/* Rule tests: actions with the verdicts that they should get, and fixtures in place of Sources. */
#pragma once

#include "proxy/config/config.h"

#include <stdio.h>

/*
 * Runs the cases of faults->file, unless it has faults, and prints a line for each and totals. With
 * `live_sources`, a Source that a case has no fixture for is asked. Whether they all passed.
 */
bool cases_run(struct config *config, bool live_sources, FILE *out, struct faults *faults);
