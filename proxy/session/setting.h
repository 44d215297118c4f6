/* The settings that a client may change. Any other is refused. */
#pragma once

#include "policy/guard/statement.h"

/* Who acts on a setting. A client's values are kept in this order. */
enum setting_scope {
    SCOPE_SOURCE,      /* sent with every statement; the Source checks the value */
    SCOPE_ENCODING,    /* likewise, but checked here; last, as it changes how values are read */
    SCOPE_PROXY,       /* sent only with a statement that may look at it */
    SCOPE_NOBODY,      /* accepted and shown, though there is nothing for it to limit */
    SCOPE_FIXED,       /* keeps its value, whatever is asked for */
    SCOPE_TRANSACTION, /* one of the transaction's modes */
};

enum {
    SETTING_VALUE_BYTES = 64
};

/* What a value is checked against. */
struct setting_bounds {
    int timeout_ms;
    bool has_session; /* the Source has ADAPTER_SESSIONS */
};

struct setting {
    const char *name; /* as PostgreSQL spells it; a final * stands for any ending */
    enum setting_scope scope;
    const char *fallback; /* where no PostgreSQL server says otherwise */
    bool reported;        /* by ParameterStatus */
    /* Writes the value as SHOW would print it. Optional. */
    bool (*check)(const char *text, const struct setting_bounds *bounds,
                  char value[SETTING_VALUE_BYTES], struct error *error);
};

/* Ends with a row that has no name. */
extern const struct setting setting_table[];

/* The row for a name in lower case, or NULL. */
const struct setting *setting_find(const char *name);
/* The same, but with the reason why there is none. */
const struct setting *setting_permit(const char *name, struct error *error);

/* These read values that `check` has written. */
int setting_milliseconds(const char *value);
enum isolation setting_isolation(const char *value);

void setting_print_duration(int milliseconds, char value[SETTING_VALUE_BYTES]);
