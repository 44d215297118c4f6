#include "proxy/session/prepared.h"

#include "protocol/limits.h"
#include "proxy/session/internal.h"

#include <stdlib.h>

struct prepared *prepared_find(const struct session *session, struct slice name)
{
    struct named *named = roster_find(&session->prepared, name);

    return named ? CONTAINER_OF(named, struct prepared, named) : nullptr;
}

struct slice prepared_types(const struct prepared *prepared)
{
    return (struct slice){buffer_slice(&prepared->data).data, prepared->types_size};
}

struct slice prepared_columns(const struct prepared *prepared)
{
    return slice_after(buffer_slice(&prepared->data), prepared->types_size);
}

static bool charge(struct session *session, struct prepared *prepared, const struct buffer *data,
                   struct error *error)
{
    if (data->failed)
        return error_no_memory(error);
    return session_charge(session, &prepared->charged,
                          prepared->judged->script->bytes + buffer_size(data), error);
}

bool prepared_describe(struct session *session, struct prepared *prepared, struct slice types,
                       struct message columns, struct error *error)
{
    struct buffer data = {};

    buffer_put(&data, types);
    message_put(&data, columns);
    if (!charge(session, prepared, &data, error)) {
        buffer_clear(&data);
        return false;
    }
    buffer_clear(&prepared->data);
    prepared->data = data;
    prepared->types_size = (uint32_t)types.size;
    prepared->described = true;
    return true;
}

void prepared_drop(struct session *session, struct prepared *prepared)
{
    if (!prepared)
        return;
    session_refund(session, &prepared->charged, 0);
    roster_remove(&session->prepared, &prepared->named);
    judged_release(prepared->judged);
    buffer_clear(&prepared->data);
    free(prepared);
}

void prepared_drop_all(struct session *session, bool unnamed_too)
{
    RING_EACH (node, &session->prepared.all) {
        struct prepared *prepared = CONTAINER_OF(node, struct prepared, named.place);
        if (prepared_name(prepared).size || unnamed_too)
            prepared_drop(session, prepared);
    }
}

static bool prepared_check_new(const struct session *session, struct slice name,
                               struct error *error)
{
    if (prepared_find(session, name))
        return error_set(error, SQLSTATE_DUPLICATE_STATEMENT,
                         "prepared statement \"%.*s\" already exists", SLICE_ARGS(name));
    if (name.size && session->prepared.table.count == LIMIT_PREPARED_STATEMENTS)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "a client may have at most %d prepared statements",
                         LIMIT_PREPARED_STATEMENTS);
    return true;
}

static struct prepared *new_prepared(struct session *session, struct slice name,
                                     struct error *error)
{
    if (!prepared_check_new(session, name, error))
        return nullptr;
    name = roster_name(name);

    struct prepared *prepared = calloc(1, sizeof *prepared + name.size);
    if (prepared) {
        name.data = memcpy(prepared->name, name.data, name.size);
        if (roster_add(&session->prepared, &prepared->named, name))
            return prepared;
    }
    free(prepared);
    error_no_memory(error);
    return nullptr;
}

struct prepared *prepared_add(struct session *session, struct slice name, struct judged *judged,
                              const struct statement *statement, struct slice types,
                              struct error *error)
{
    struct prepared *prepared = name.size ? nullptr : prepared_find(session, name);

    if (!prepared && !(prepared = new_prepared(session, name, error)))
        return nullptr;
    judged_retain(judged);
    judged_release(prepared->judged);
    prepared->judged = judged;
    prepared->statement = statement;
    prepared->types_size = (uint32_t)types.size;
    prepared->described = false;
    buffer_recycle(&prepared->data);
    buffer_put(&prepared->data, types);
    if (charge(session, prepared, &prepared->data, error))
        return prepared;
    prepared_drop(session, prepared);
    return nullptr;
}
