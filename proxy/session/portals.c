#include "proxy/session/portals.h"

#include "protocol/limits.h"
#include "proxy/session/exchange.h"
#include "proxy/session/internal.h"

#include <stdlib.h>

enum {
    MOST_SPARE_PORTALS = 256,
    MOST_CLOSED_BYTES = 2 * LIMIT_PORTALS * (ROSTER_NAME_BYTES + 1),
};

struct portal *portal_find(const struct session *session, struct slice name)
{
    struct named *named = roster_find(&session->portals, name);

    return named ? CONTAINER_OF(named, struct portal, named) : nullptr;
}

struct slice portal_upstream_name(const struct portal *portal)
{
    return portal_name(portal).size ? portal_name(portal) : SLICE("groundwire unnamed portal");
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
    ring_init(&portal->named.place);
    ring_prepend(&sessions->spare_portals, &portal->named.place);
    sessions->spare_portal_count++;
}

void portal_drop(struct session *session, struct portal *portal)
{
    if (!portal)
        return;
    if (portal->upstream)
        portal_close_upstream(session, portal_upstream_name(portal));
    if (session->exchange && session->exchange->portal == portal)
        session->exchange->portal = nullptr;
    session_refund(session, &portal->charged, 0);
    roster_remove(&session->portals, &portal->named);
    recycle(session->worker->sessions, portal);
}

void portals_drop_since(struct session *session, uint64_t savepoint)
{
    RING_EACH (node, &session->portals.all) {
        struct portal *portal = CONTAINER_OF(node, struct portal, named.place);
        if (portal->savepoint >= savepoint)
            portal_drop(session, portal);
    }
}

bool portals_any_open(const struct session *session)
{
    RING_EACH (node, &session->portals.all)
        if (CONTAINER_OF(node, struct portal, named.place)->state == PORTAL_OPEN)
            return true;
    return false;
}

size_t portals_backlog(const struct session *session)
{
    size_t bytes = 0;

    RING_EACH (node, &session->portals.all) {
        const struct portal *portal = CONTAINER_OF(node, struct portal, named.place);
        bytes += portal->data.capacity + portal->rows.capacity;
    }
    return bytes;
}

bool portal_check_new(const struct session *session, struct slice name, struct error *error)
{
    if (portal_find(session, name))
        return error_set(error, SQLSTATE_DUPLICATE_PORTAL, "cursor \"%.*s\" already exists",
                         SLICE_ARGS(name));
    /* Those that failed may be open upstream, until some request succeeds in closing them. */
    if (name.size && (session->portals.table.count == LIMIT_PORTALS ||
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
    return CONTAINER_OF(ring_take(&sessions->spare_portals), struct portal, named.place);
}

/* Copies its name, types and values into the portal, and enters it under that name. */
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
           roster_add(&session->portals, &portal->named, name);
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
        return nullptr;

    struct portal *portal = blank_portal(session->worker->sessions);
    if (!portal || !enter(session, portal, roster_name(name), types, bind)) {
        if (portal)
            portal_free(portal);
        error_no_memory(error);
        return nullptr;
    }
    portal->judged = judged_retain(judged);
    portal->statement = statement;
    portal->savepoint = session->transaction.savepoint_serial;
    if (portal_charge(session, portal, error))
        return portal;
    portal_drop(session, portal);
    return nullptr;
}
