/* The one entry point that decides what SQL text may do. */
#pragma once

#include "policy/guard/statement.h"
#include "protocol/buffer.h"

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
    /* It is one plain query, so the verdict holds for every text with the same outline. */
    bool general;
};

/* The stack that judging needs for each byte of text, beyond a megabyte. */
enum {
    GUARD_STACK_PER_BYTE = 256
};

/* Past these, or LIMIT_STATEMENT_BYTES, comes SQLSTATE 54000. */
enum {
    GUARD_LIMIT_OPERATOR_RUN = 64,    /* operator characters and comment openers with no gap */
    GUARD_LIMIT_TERMS = 200000,       /* lexemes to be parsed, other than commas and parentheses */
    GUARD_LIMIT_DEPTH = 100000,       /* levels of the parse tree; an operator takes two */
    GUARD_LIMIT_STATEMENTS = 10000,   /* in one text */
    GUARD_LIMIT_REWRITTEN = 16 << 20, /* bytes, of a text's statements for SQLite or MySQL */
    GUARD_LIMIT_PARAMETER = 65535,    /* the highest $n: a Bind message can carry no more */
};

/* The first of the guard's checks, for a caller that would otherwise copy the text. */
[[nodiscard]] bool guard_check_size(struct slice text, struct error *error);

/* Judges text, on any long-lived thread. The caller frees the script. NULL only without memory. */
struct script *guard_judge(struct slice text, const struct guard_options *options);

/* Appends the text without its literals, and returns true, if it has such an outline. */
bool guard_outline(struct buffer *out, struct slice text, const struct guard_options *options);
/* Does what guard_judge() would, given a `general` script with the same outline as the text. */
struct script *guard_judge_like(struct slice text, const struct script *model);

void script_free(struct script *script);

/*
 * Appends the text for an audit log: each literal and the value of a SET become "?", and comments
 * and white space one space. It need not parse. Where the end of a string or a comment is in doubt,
 * all that follows is left out.
 */
void guard_redact(struct buffer *out, struct slice text, enum dialect dialect);
