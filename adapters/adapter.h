/* The one interface to every kind of Source. */
#pragma once

#include "adapters/field.h"
#include "adapters/request.h"
#include "runtime/crew.h"

#include <stdatomic.h>

enum adapter_capability {
    /* Reproduces a `struct request_session`, and keeps a transaction open for a lease. */
    ADAPTER_SESSIONS = 1 << 0,
    /* Takes further requests on a link before the first is done. */
    ADAPTER_PIPELINES = 1 << 1,
    /* Answers a `struct lookup`, with rows of one jsonb column named "record". */
    ADAPTER_RECORDS = 1 << 2,
};

/* The most requests that a link with ADAPTER_PIPELINES is given between two flushes. */
enum {
    PIPELINE_DEPTH = 16
};

/* A named system of record. An adapter's own settings struct starts with one. Shared by threads. */
struct source {
    const struct adapter *adapter;
    char *name;
    int pool_size;
    bool require_read_only;
    struct pairs concealed; /* values that came from variables, each with what was written */

    /* The adapter's fields, or its `prepare`, fill these. */
    int timeout_ms;
    char *database; /* the upstream database's name, or NULL */
    bool forward_context;

    atomic_int references;
    struct source_share *_Atomic share; /* the pools' */
};

enum link_state {
    LINK_READY,  /* can take a request */
    LINK_BUSY,   /* answering, or tidying up */
    LINK_BROKEN, /* to be closed */
};

/* How a link reports to its pool. Any of them may call back into `abandon`, and nothing else. */
struct link_host {
    /* Use link_enter(). */
    void (*changed)(struct link *link);
    /* The last reply has been given. Forget the request first. */
    void (*finished)(struct link *link, struct request *request);
    /*
     * The request has had no row, and must go to another link. Forget it first. `cause` is NULL,
     * unless the link failed: then the request ends with it if it cannot be tried again.
     */
    void (*returned)(struct link *link, struct request *request, const struct error *cause);
};

/* One connection to a Source. An adapter's own connection struct starts with one. */
struct link {
    /* Set by `connect`, for ADAPTER_SESSIONS: the server's ParameterStatus, and its defaults. */
    struct pairs parameters;

    /* Set by the pool before `attach`. */
    struct source *source;
    const struct link_host *host;
    struct loop *loop;
    struct crew *crew; /* this Source's own helper threads */
    void *owner;
    enum link_state state;
};

static inline void link_enter(struct link *link, enum link_state state)
{
    link->state = state;
    link->host->changed(link);
}

struct adapter {
    const char *name;
    enum dialect dialect;
    unsigned capabilities;
    size_t source_size;         /* of its settings struct */
    const struct field *fields; /* offsets are into that struct */

    /* Checks the fields together and derives what it needs. Opens no connection. Optional. */
    bool (*prepare)(struct source *source, struct error *error);
    /* Frees what `prepare` made, even if that failed or never ran. Optional. */
    void (*dispose)(struct source *source);

    /* For ADAPTER_RECORDS: refuses a lookup that it could never answer, whatever the values. */
    bool (*vet)(const struct source *source, const struct lookup *lookup, struct error *error);

    /* These three block, so they run on helper threads. */
    /* Logs in, and refuses a privileged login. Unreachable is class 08. */
    struct link *(*connect)(struct source *source, struct error *error);
    /* Frees a link that is not attached, once whatever it started has stopped at the Source. */
    void (*close)(struct link *link);
    /* Tries the Source, and appends lines that say what its login could write. */
    bool (*inspect)(struct source *source, struct buffer *report, struct error *error);

    /* The rest run on the link's loop. Only `flush` and `resume` may call the host or the asker. */
    /* Starts its events. A ready link may be detached, then attached to another loop. */
    bool (*attach)(struct link *link);
    /* Stops its events. The link is ready or broken, so no task or job refers to it. */
    void (*detach)(struct link *link);
    /* Takes a request. The pool has made the link busy. */
    void (*submit)(struct link *link, struct request *request);
    /* Starts what was submitted. */
    void (*flush)(struct link *link);
    /* Forgets the request at once, stops its work at the Source, and later leaves LINK_BUSY. */
    void (*abandon)(struct link *link, struct request *request);
    /* A request's `paused` has been cleared. */
    void (*resume)(struct link *link);
    /* For ADAPTER_SESSIONS: ends the transaction of a lease. The pool has made the link busy. */
    void (*release)(struct link *link);
};

/* Every adapter, and then NULL. */
extern const struct adapter *const adapters[];
