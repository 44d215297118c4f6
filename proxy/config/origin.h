/* The file that a setting came from, and what its text refers to: other files, the environment. */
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
MUST_CHECK bool origin_replace(const char *path, struct slice text);

/* How the value of a variable is appended: buffer_put(), or a function that escapes it. */
typedef void origin_writer(struct buffer *out, struct slice text);

/* The text with each ${env:NAME} replaced, for the caller to free. NULL on a fault. */
char *origin_expand(struct faults *faults, unsigned line, struct slice text, origin_writer *put);

/* Whether a scalar, which may be NULL, has a ${env:NAME} anywhere. */
bool origin_refers(const struct node *written);
/* Whether the text ends with a ${env:NAME}. */
bool origin_ends_in_reference(struct slice text);
/* Whether its last word is a $NAME or $env:NAME, which only a shell would replace. */
bool origin_ends_in_shell_variable(struct slice text);

/* What a fault may show of a value: itself or, if it has a reference, what was written. */
const char *origin_shown(const struct node *written, const char *value);

/* Likewise for an error that quotes such a value. In both, `written` may be NULL. */
void origin_conceal(const struct node *written, struct error *error);
