/* An INI file as the same tree that YAML gives, so that one loader serves both. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"

enum {
    INI_LINE_BYTES = 64 << 10,
};

/*
 * Fills a zeroed node with a map of sections, each keyed by its heading. Keys of the form A.B
 * gather in a map under A. Faulty lines are reported and left out; repeats are kept. False if it
 * stopped before the end. Clear the node either way.
 */
bool ini_read(struct node *root, struct slice text, struct faults *faults);
void ini_clear(struct node *root);
