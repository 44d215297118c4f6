/* The files that settings come from, and those that they name. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"

enum {
    ORIGIN_FILE_BYTES = 16 << 20,
};

/* Appends the whole of faults->file, or reports why it cannot. */
bool origin_read(struct faults *faults, struct buffer *contents);

/* As document_parse(), on a text that stands for faults->file or on that file. NULL on a fault. */
struct node *origin_parse(struct faults *faults, struct slice text);
struct node *origin_read_document(struct faults *faults);

/* The absolute form of a path that faults->file names, for the caller to free. NULL on a fault. */
char *origin_path(struct faults *faults, const char *path);

/* Whether a file could be used in that way, or made. They touch nothing; errno says why not. */
bool origin_can_read(const char *path);
bool origin_can_append(const char *path);
bool origin_can_replace(const char *path);

/* Readers see the old text or the new, and never a part, even after a crash. Sets errno. */
[[nodiscard]] bool origin_replace(const char *path, struct slice text);
