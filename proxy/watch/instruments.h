/* The life of the operator's instruments, which the staff keeps. On the main thread. */
#pragma once

#include "proxy/config/config.h"

struct staff;

/* Once `home` is set, and before any worker runs. Stop them also on failure. */
[[nodiscard]] bool instruments_start(struct staff *staff, const struct config *config,
                                     struct error *error);

/*
 * The last step of a reload that may fail, before any worker is given the new configuration: opens
 * its audit log and starts counting its Sources and rules. On failure the old one stays in force.
 */
[[nodiscard]] bool instruments_adopt(struct staff *staff, const struct config *config,
                                     struct error *error);

/* Opens the audit log anew, for SIGHUP, whether or not the reload succeeds. */
void instruments_reopen(struct staff *staff);

/* Writes what is left of the audit log. No worker may be running. Harmless if never started. */
void instruments_stop(struct staff *staff);
