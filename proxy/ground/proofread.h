/* Has each rule's queries described by their Sources, which finds a slip without running them. */
#pragma once

#include "proxy/config/config.h"

/*
 * Adds a fault for each query that fails, or lacks a column that its check matches. No value is
 * bound. `left_out` names the Sources that are not to be asked.
 */
void proofread_rules(struct config *config, const struct strings *left_out, struct faults *faults);
