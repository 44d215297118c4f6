#include "proxy/session/roster.h"

struct slice roster_name(struct slice name)
{
    return (struct slice){name.data, name.size < ROSTER_NAME_BYTES ? name.size : ROSTER_NAME_BYTES};
}

struct named *roster_find(const struct roster *roster, struct slice name)
{
    if (name.size) {
        struct table_entry *entry = table_find(&roster->table, roster_name(name));
        return entry ? CONTAINER_OF(entry, struct named, entry) : nullptr;
    }
    struct named *first = CONTAINER_OF(roster->all.next, struct named, place);
    return ring_is_empty(&roster->all) || first->entry.key.size ? nullptr : first;
}

bool roster_add(struct roster *roster, struct named *named, struct slice name)
{
    named->entry.key = name;
    ring_init(&named->place);
    if (name.size == 0)
        ring_prepend(&roster->all, &named->place);
    else if (table_add(&roster->table, &named->entry, roster_name(name)))
        ring_append(&roster->all, &named->place);
    return !ring_is_empty(&named->place);
}

void roster_remove(struct roster *roster, struct named *named)
{
    ring_remove(&named->place);
    if (named->entry.key.size == 0)
        return;
    table_remove(&roster->table, &named->entry);
    if (roster->table.count == 0)
        table_clear(&roster->table, nullptr);
}
