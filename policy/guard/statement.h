/* One statement, as the guard understands it. It belongs to a script, and never changes. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

/* The SQL that a Source speaks. */
enum dialect {
    DIALECT_NONE, /* only what the proxy answers itself */
    DIALECT_POSTGRES,
    DIALECT_SQLITE,
    DIALECT_MYSQL,
};

static inline bool dialect_is_foreign(enum dialect dialect)
{
    return dialect == DIALECT_SQLITE || dialect == DIALECT_MYSQL;
}

enum statement_kind {
    STATEMENT_REFUSED, /* `refusal` says why */
    STATEMENT_EMPTY,

    /* Run by the Source. Only the first two occur outside DIALECT_POSTGRES. */
    STATEMENT_QUERY,   /* SELECT, VALUES, TABLE; a dialect's own SHOW, DESCRIBE or PRAGMA */
    STATEMENT_EXPLAIN, /* of an EXECUTE: `name` is the prepared statement */
    STATEMENT_COPY_OUT,
    STATEMENT_DECLARE, /* `name` */
    STATEMENT_FETCH,   /* also MOVE; `name` */
    STATEMENT_PREPARE, /* `name` */
    STATEMENT_EXECUTE, /* `name` */

    /* Answered by the proxy, in every dialect. */
    STATEMENT_BEGIN,               /* `modes` */
    STATEMENT_COMMIT,              /* STATEMENT_CHAINS */
    STATEMENT_ROLLBACK,            /* STATEMENT_CHAINS */
    STATEMENT_SAVEPOINT,           /* `name` */
    STATEMENT_RELEASE,             /* `name` */
    STATEMENT_ROLLBACK_TO,         /* `name` */
    STATEMENT_SET_TRANSACTION,     /* `modes` */
    STATEMENT_SET_CHARACTERISTICS, /* `modes` */
    STATEMENT_SET,                 /* also RESET of one name; changes[0] */
    STATEMENT_RESET_ALL,
    STATEMENT_SHOW,       /* `name`, in lower case; "all" for SHOW ALL */
    STATEMENT_DEALLOCATE, /* `name`, NULL for ALL */
    STATEMENT_CLOSE,      /* `name`, NULL for ALL */
    STATEMENT_DISCARD_ALL,
    STATEMENT_NOTHING, /* has nothing to act on: UNLISTEN, DISCARD PLANS, SET CONSTRAINTS */
    STATEMENT_CALL,    /* a SELECT of one function that the proxy provides; `call` */
    STATEMENT_RELOAD,

    STATEMENT_KIND_COUNT,
};

enum statement_flag {
    STATEMENT_CHAINS = 1 << 0, /* AND CHAIN */
    /* Reads the transaction's clock: now(), CURRENT_DATE, age(x), 'today'::date and the like. */
    STATEMENT_READS_CLOCK = 1 << 1,
    /* Holds a literal such as 'now' or 'today', which preparing would freeze. */
    STATEMENT_FREEZES = 1 << 2,
    /* May look at settings: current_setting(), set_config(), pg_settings, pg_stat_activity. */
    STATEMENT_READS_SETTINGS = 1 << 3,
    /* Names pg_prepared_statements or its function. */
    STATEMENT_READS_PREPARED = 1 << 4,
    /* From a match: it reads only catalogs with no user data, and calls only harmless built-ins. */
    STATEMENT_EXEMPT = 1 << 5,
    /* Names no table, view or catalog at all. */
    STATEMENT_TABLELESS = 1 << 6,
};

enum isolation {
    ISOLATION_UNSTATED,
    ISOLATION_READ_UNCOMMITTED,
    ISOLATION_READ_COMMITTED,
    ISOLATION_REPEATABLE_READ,
    ISOLATION_SERIALIZABLE,
};

/* As SHOW prints them. */
extern const char *const isolation_names[];

enum stated {
    STATED_NOT,
    STATED_OFF,
    STATED_ON,
};

/* READ WRITE is accepted and changes nothing, so access is not among them. */
struct transaction_modes {
    enum isolation isolation;
    enum stated deferrable;
};

/* A SET, a RESET, or a call of set_config(). The session decides whether the name is harmless. */
struct setting_change {
    const char *name;  /* lower case; TIME ZONE is "timezone", NAMES "client_encoding", and so on */
    const char *value; /* of a SET, as set_config() would take it; NULL for DEFAULT and RESET */
    bool local;
};

enum {
    ARGUMENTS_UNKNOWN = -1
};

/* A name that the Source may resolve as a function, to be checked against its catalog. */
struct function_use {
    const char *name; /* without its schema, cut to 63 bytes as PostgreSQL would */
    int arguments;    /* 1 for field notation, as in x.name */
    bool certain;     /* it is a call or a cast, and cannot be a column or a keyword */
};

enum builtin {
    BUILTIN_GROUND_CHECK,
    BUILTIN_GROUND_REQUIRE,
    BUILTIN_GROUND_FETCH,
    BUILTIN_ADVISORY_UNLOCK_ALL,
    /* The rest are recognised only outside DIALECT_POSTGRES. */
    BUILTIN_VERSION,
    BUILTIN_CURRENT_SCHEMA,
    BUILTIN_CURRENT_DATABASE,
    BUILTIN_CURRENT_USER,
    BUILTIN_CURRENT_SETTING,
    BUILTIN_SET_CONFIG,
    BUILTIN_CONSTANT,    /* a ping such as SELECT 1; one integer argument */
    BUILTIN_TYPE_SEARCH, /* a driver looks for an extension's type in pg_type, and finds none */
    BUILTIN_TYPE_KIND,   /* asyncpg asks whether a built-in type is a scalar */

    BUILTIN_COUNT,
};

/* A literal or a parameter. Casts around it are dropped. */
struct argument {
    const char *literal; /* NULL for a parameter and for SQL NULL */
    unsigned parameter;  /* from 1, or 0 */
};

struct builtin_call {
    enum builtin function;
    struct argument arguments[3];
    size_t argument_count;
    const char *const *columns; /* the names after SELECT; none for `*` */
    size_t column_count;
};

/* A query in a dialect other than PostgreSQL's, rewritten for its driver. */
struct native_query {
    struct slice text;
    const uint16_t *placeholders; /* for each "?" in order, the parameter's number, from 1 */
    size_t placeholder_count;
};

struct statement {
    enum statement_kind kind;
    unsigned flags;
    struct slice text; /* within the script's text; the first statement starts where that does */
    const char *tag;   /* static; the CommandComplete of what the proxy answers */
    const char *name;
    const struct error *refusal;

    size_t parameter_count;          /* the highest $n */
    const uint32_t *parameter_types; /* outside DIALECT_POSTGRES: what casts say, else 0; or NULL */

    const struct setting_change *changes;
    size_t change_count;
    const struct function_use *functions; /* each once */
    size_t function_count;
    /* What STATEMENT_EXEMPT takes for PostgreSQL's own: names with spaces between them, or NULL. */
    const char *presumed;

    struct transaction_modes modes;
    struct builtin_call call;
    struct native_query native;
};
