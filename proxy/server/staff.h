/* The server's workers, as a whole: their threads, and how many connections they have. */
#pragma once

#include "proxy/server/listener.h"

/* Each is given once, in this order, though ORDER_FORCE may be left out. */
enum order {
    ORDER_DRAIN,  /* take no more clients, and end those that are idle */
    ORDER_FORCE,  /* end the rest */
    ORDER_FINISH, /* close the pools and stop; only once the staff is empty */
    ORDER_COUNT,
};

/* Set `home` and `emptied` on a zeroed staff. */
struct staff {
    struct loop *home;
    struct task emptied; /* posted to `home` when the last connection has gone, after ORDER_DRAIN */

    struct config *config; /* the main thread's reference to the one in force */
    atomic_bool draining;
    struct instruments *instruments; /* proxy/watch's */

    struct listeners listeners; /* on the first worker's loop */
    struct seat *seats;
    unsigned size;
    struct crew *judges;
    struct crew *hashers;

    atomic_int clients; /* those that have logged in */
    atomic_int duties;  /* connections, and one for each worker that has yet to drain */
};

/* Makes the workers and binds the listeners. Finish, join and clear it also on failure. */
[[nodiscard]] bool staff_prepare(struct staff *staff, struct config *config, struct error *error);
/* Starts the workers, after which clients are served. */
[[nodiscard]] bool staff_start(struct staff *staff, struct error *error);

/* On the main thread: a new reference to the configuration in force, for config_release(). */
struct config *staff_config(const struct staff *staff);

/* NULL past the last. Another thread may use only its `loop`, to post to it. */
struct worker *staff_worker(const struct staff *staff, unsigned index);

/* Whether ORDER_DRAIN has been given. From any thread. */
bool staff_is_draining(const struct staff *staff);

/* From any one thread. It does not wait. */
void staff_order(struct staff *staff, enum order order);

/* Waits for the workers to obey ORDER_FINISH. False if one is still at it after that long. */
[[nodiscard]] bool staff_join(struct staff *staff, int seconds);

/* No worker may be running. */
void staff_clear(struct staff *staff);
