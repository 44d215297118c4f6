/* The one entry point that decides what SQL text may do. */
#pragma once

#include "policy/guard/statement.h"

struct guard_options {
    enum dialect dialect;
    /* The Source's major version. If it is newer than our grammar, tokens are judged instead. */
    int server_version;
    /* The text is in a single-byte or EUC encoding, not UTF-8. */
    bool legacy_encoding;
};

/* The statements of one Query or Parse message. */
struct script {
    struct slice text; /* a copy, NUL-terminated */
    const struct statement *statements;
    size_t count; /* at least 1: blank text is one STATEMENT_EMPTY */
    size_t bytes; /* roughly, the memory it takes */
    /* The text as a whole is faulty (syntax, encoding, a limit): one STATEMENT_REFUSED. */
    bool malformed;
};

/* The stack that judging needs for each byte of text, beyond a megabyte. */
enum {
    GUARD_STACK_PER_BYTE = 256
};

/* Judges text, on any long-lived thread. The caller frees the script. NULL only without memory. */
struct script *guard_judge(struct slice text, const struct guard_options *options);

void script_free(struct script *script);
