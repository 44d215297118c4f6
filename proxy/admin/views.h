/* What each SHOW of an admin answers. */
#pragma once

#include "proxy/admin/sheet.h"
#include "proxy/session/session.h"
#include "proxy/watch/census.h"

struct view {
    const char *name;
    struct {
        const char *name;
        uint32_t type;
    } columns[SHEET_COLUMNS];
    /* One of the two adds a row: for each Source of the census, or for each client. */
    void (*put_source)(struct sheet *sheet, const struct census *census, size_t index);
    void (*put_client)(const struct session_facts *facts, void *sheet);
};

/* NULL if there is none of that name. */
const struct view *view_named(const char *name);
