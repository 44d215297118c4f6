/* A client's prepared statements, whether by Parse or by PREPARE. The session owns them. */
#pragma once

#include "protocol/message.h"
#include "proxy/session/roster.h"
#include "proxy/session/scripts.h"

struct session;

struct prepared {
    struct named named;
    struct judged *judged;
    const struct statement *statement;
    struct buffer data; /* the parameters' types, then its columns' message */
    uint32_t types_size;
    uint32_t charged; /* of the session's bytes */
    bool described;   /* the types are the Source's, and the columns are there */
    bool by_sql;
    char name[];
};

static inline struct slice prepared_name(const struct prepared *prepared)
{
    return prepared->named.entry.key;
}

struct prepared *prepared_find(const struct session *session, struct slice name);
/* Replaces the unnamed statement. Any other name must be new. */
struct prepared *prepared_add(struct session *session, struct slice name, struct judged *judged,
                              const struct statement *statement, struct slice types,
                              struct error *error);
/* Keeps what the Source says of it. A failure changes nothing. */
[[nodiscard]] bool prepared_describe(struct session *session, struct prepared *prepared,
                                     struct slice types, struct message columns,
                                     struct error *error);
struct slice prepared_types(const struct prepared *prepared);
struct slice prepared_columns(const struct prepared *prepared);
/* NULL is harmless. */
void prepared_drop(struct session *session, struct prepared *prepared);
void prepared_drop_all(struct session *session, bool unnamed_too);
