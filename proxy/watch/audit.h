/* The audit log. Each thread queues entries in a lane of its own, and one more writes them out. */
#pragma once

#include "proxy/watch/entry.h"

struct audit;

/* It writes nowhere until audit_open(). NULL without memory, descriptors or a thread. */
struct audit *audit_new(unsigned lanes);
/* Writes what is queued, unless the file takes nothing for some seconds. Harmless for NULL. */
void audit_free(struct audit *audit);

/* Turns to a file or, for NULL, to stderr. On failure it stays where it was. */
[[nodiscard]] bool audit_open(struct audit *audit, const char *path, struct error *error);

/* Stamps and copies the entry. Only one thread may use each lane. */
void audit_add(struct audit *audit, unsigned lane, struct audit_entry *entry);

/* How many lines did not reach the file. */
uint64_t audit_dropped(const struct audit *audit);

/* See activity_put(). */
void audit_put_recent(struct audit *audit, uint64_t after, struct buffer *out);
