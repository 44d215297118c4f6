/* Has each rule's queries described by their Sources, which finds a slip without running them. */
#pragma once

#include "proxy/config/config.h"

/* Adds a fault, in the Source's own words, for each query that fails. No value is bound. */
void proofread_rules(struct config *config, struct faults *faults);
