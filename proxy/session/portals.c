/* A client's prepared statements and portals. A cursor is a portal, as it is in PostgreSQL. */
#include "proxy/session/internal.h"

#include "protocol/limits.h"

#include <stdlib.h>

enum {
    MOST_SPARE_PORTALS = 256,
    NAME_BYTES = 63, /* PostgreSQL ignores the rest of a name */
    MOST_CLOSED_BYTES = 2 * LIMIT_PORTALS * (NAME_BYTES + 1),
};

static struct slice significant(struct slice name)
{
    return (struct slice){name.data, name.size < NAME_BYTES ? name.size : NAME_BYTES};
}

/* The unnamed one is first in its list, and in no table: most clients never need a table. */
struct prepared *prepared_find(const struct session *session, struct slice name)
{
    if (name.size) {
        struct table_entry *entry = table_find(&session->prepared, significant(name));
        return entry ? CONTAINER_OF(entry, struct prepared, entry) : NULL;
    }
    struct prepared *first = CONTAINER_OF(session->prepared_list.next, struct prepared, place);
    return ring_is_empty(&session->prepared_list) || first->entry.key.size ? NULL : first;
}

static bool enlist(struct table *table, struct table_entry *entry, struct ring *list,
                   struct ring *place, struct slice name)
{
    entry->key = name;
    ring_init(place);
    if (name.size == 0)
        ring_prepend(list, place);
    else if (table_add(table, entry, name))
        ring_append(list, place);
    return !ring_is_empty(place);
}

static void delist(struct table *table, struct table_entry *entry, struct ring *place)
{
    if (entry->key.size)
        table_remove(table, entry);
    ring_remove(place);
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
    struct buffer data = {0};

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
    delist(&session->prepared, &prepared->entry, &prepared->place);
    judged_release(prepared->judged);
    buffer_clear(&prepared->data);
    free(prepared);
}

void prepared_drop_all(struct session *session, bool unnamed_too)
{
    RING_EACH (node, &session->prepared_list) {
        struct prepared *prepared = CONTAINER_OF(node, struct prepared, place);
        if (prepared->entry.key.size || unnamed_too)
            prepared_drop(session, prepared);
    }
    if (session->prepared.count == 0)
        table_clear(&session->prepared, NULL);
}

static bool prepared_check_new(const struct session *session, struct slice name,
                               struct error *error)
{
    if (prepared_find(session, name))
        return error_set(error, SQLSTATE_DUPLICATE_STATEMENT,
                         "prepared statement \"%.*s\" already exists", SLICE_ARGS(name));
    if (name.size && session->prepared.count == LIMIT_PREPARED_STATEMENTS)
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "a client may have at most %d prepared statements",
                         LIMIT_PREPARED_STATEMENTS);
    return true;
}

static struct prepared *new_prepared(struct session *session, struct slice name,
                                     struct error *error)
{
    if (!prepared_check_new(session, name, error))
        return NULL;
    name = significant(name);

    struct prepared *prepared = calloc(1, sizeof *prepared + name.size);
    if (prepared) {
        name.data = memcpy(prepared->name, name.data, name.size);
        if (enlist(&session->prepared, &prepared->entry, &session->prepared_list, &prepared->place,
                   name))
            return prepared;
    }
    free(prepared);
    error_no_memory(error);
    return NULL;
}

struct prepared *prepared_add(struct session *session, struct slice name, struct judged *judged,
                              const struct statement *statement, struct slice types,
                              struct error *error)
{
    struct prepared *prepared = name.size ? NULL : prepared_find(session, name);

    if (!prepared && !(prepared = new_prepared(session, name, error)))
        return NULL;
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
    return NULL;
}

struct portal *portal_find(const struct session *session, struct slice name)
{
    if (name.size) {
        struct table_entry *entry = table_find(&session->portals, significant(name));
        return entry ? CONTAINER_OF(entry, struct portal, entry) : NULL;
    }
    struct portal *first = CONTAINER_OF(session->portal_list.next, struct portal, place);
    return ring_is_empty(&session->portal_list) || first->entry.key.size ? NULL : first;
}

struct slice portal_upstream_name(const struct portal *portal)
{
    return portal->entry.key.size ? portal->entry.key : SLICE("groundwire unnamed portal");
}

void portal_close_upstream(struct session *session, struct slice name)
{
    struct buffer *names = &session->transaction.closed_portals;

    for (struct cursor cursor = cursor_on(buffer_slice(names)); cursor.rest.size && !cursor.failed;)
        if (slice_equal(cursor_string(&cursor), name))
            return;
    buffer_put_string(names, name);
}

static size_t bytes_in(const struct portal *portal)
{
    return portal->judged->script->bytes + buffer_size(&portal->data) +
           buffer_size(&portal->columns) + portal->rows.end;
}

bool portal_charge(struct session *session, struct portal *portal, struct error *error)
{
    if (portal->rows.failed)
        return error_no_memory(error);
    return session_charge(session, &portal->charged, bytes_in(portal), error);
}

void portal_consume(struct session *session, struct portal *portal, size_t size)
{
    buffer_consume(&portal->rows, size);
    if (buffer_size(&portal->rows) == 0)
        buffer_recycle(&portal->rows);
    session_refund(session, &portal->charged, bytes_in(portal));
}

void portal_free(struct portal *portal)
{
    buffer_clear(&portal->data);
    buffer_clear(&portal->columns);
    buffer_clear(&portal->rows);
    free(portal);
}

static void recycle(struct sessions *sessions, struct portal *portal)
{
    judged_release(portal->judged);
    if (sessions->spare_portal_count == MOST_SPARE_PORTALS) {
        portal_free(portal);
        return;
    }
    buffer_recycle(&portal->data);
    buffer_recycle(&portal->columns);
    buffer_recycle(&portal->rows);
    *portal =
        (struct portal){.data = portal->data, .columns = portal->columns, .rows = portal->rows};
    ring_init(&portal->place);
    ring_prepend(&sessions->spare_portals, &portal->place);
    sessions->spare_portal_count++;
}

void portal_drop(struct session *session, struct portal *portal)
{
    if (!portal)
        return;
    if (portal->upstream)
        portal_close_upstream(session, portal_upstream_name(portal));
    if (session->exchange && session->exchange->portal == portal)
        session->exchange->portal = NULL;
    session_refund(session, &portal->charged, 0);
    delist(&session->portals, &portal->entry, &portal->place);
    recycle(session->worker->sessions, portal);
}

void portals_drop_since(struct session *session, uint64_t savepoint)
{
    RING_EACH (node, &session->portal_list) {
        struct portal *portal = CONTAINER_OF(node, struct portal, place);
        if (portal->savepoint >= savepoint)
            portal_drop(session, portal);
    }
}

bool portals_any_open(const struct session *session)
{
    RING_EACH (node, &session->portal_list)
        if (CONTAINER_OF(node, struct portal, place)->state == PORTAL_OPEN)
            return true;
    return false;
}

bool portal_check_new(const struct session *session, struct slice name, struct error *error)
{
    if (portal_find(session, name))
        return error_set(error, SQLSTATE_DUPLICATE_PORTAL, "cursor \"%.*s\" already exists",
                         SLICE_ARGS(name));
    /* Those that failed may be open upstream, until some request succeeds in closing them. */
    if (name.size && (session->portals.count == LIMIT_PORTALS ||
                      buffer_size(&session->transaction.closed_portals) > MOST_CLOSED_BYTES))
        return error_set(error, SQLSTATE_PAST_LIMIT,
                         "a client may have at most %d portals and cursors", LIMIT_PORTALS);
    return true;
}

static struct portal *blank_portal(struct sessions *sessions)
{
    if (sessions->spare_portal_count == 0)
        return calloc(1, sizeof(struct portal));
    sessions->spare_portal_count--;
    return CONTAINER_OF(ring_take(&sessions->spare_portals), struct portal, place);
}

/* Copies the three into the portal, and enters it under the copy of the name. */
static bool enter(struct session *session, struct portal *portal, struct slice name,
                  struct slice types, const struct bind *bind)
{
    buffer_put_string(&portal->data, name);
    buffer_put(&portal->data, types);
    buffer_put(&portal->data, bind->wire);
    if (portal->data.failed)
        return false;

    struct cursor copy = cursor_on(buffer_slice(&portal->data));
    struct error unused;
    name = cursor_string(&copy);
    portal->types = cursor_bytes(&copy, types.size);
    return bind_decode(copy.rest, &portal->bind, &unused) &&
           enlist(&session->portals, &portal->entry, &session->portal_list, &portal->place, name);
}

struct portal *portal_add(struct session *session, struct slice name, struct judged *judged,
                          const struct statement *statement, struct slice types,
                          const struct bind *bind, struct error *error)
{
    if (!name.size) {
        portal_drop(session, portal_find(session, name));
        transaction_trim(session);
    }
    if (!portal_check_new(session, name, error))
        return NULL;

    struct portal *portal = blank_portal(session->worker->sessions);
    if (!portal || !enter(session, portal, significant(name), types, bind)) {
        if (portal)
            portal_free(portal);
        error_no_memory(error);
        return NULL;
    }
    portal->judged = judged_retain(judged);
    portal->statement = statement;
    portal->savepoint = session->transaction.savepoint_serial;
    if (portal_charge(session, portal, error))
        return portal;
    portal_drop(session, portal);
    return NULL;
}
