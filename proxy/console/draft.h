/* The console's file with one entry changed, and its faults as the page may show them. No I/O. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"

/* Set all but the last two on a zeroed draft. What is set is borrowed. */
struct draft {
    const char *path;
    const char *part; /* "sources" or "rules" */
    const char *name;
    const struct node *body; /* NULL removes the entry */

    struct buffer text;
    struct node *root; /* read back from `text` */
};

/* Applies the change to a document, which may be NULL. Clear the draft either way. */
[[nodiscard]] bool draft_write(struct draft *draft, const struct node *document,
                               struct error *error);
void draft_clear(struct draft *draft);

/*
 * Appends {"faults": [{"place", "message"}]} for the lines of a `struct faults`. A place is a path
 * of keys, which means more on a form than a line does. No message quotes a variable's value.
 */
void draft_put_faults(const struct draft *draft, struct slice faults, struct buffer *out);
