/* Rule tests: actions with the verdicts that they should get, and fixtures in place of Sources. */
#pragma once

#include "proxy/config/config.h"

/*
 * Prints a line for each case and totals; faults in the file go to stderr. With `live_sources`, a
 * Source that a case has no fixture for is asked. Returns the exit status.
 */
int cases_run(struct config *config, const char *path, bool live_sources);
