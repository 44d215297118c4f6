/* The life of a request on an HTTP or MCP link, apart from what is said to the server. */
#pragma once

#include "adapters/web/records.h"
#include "adapters/web/transfer.h"

struct web_link;

/* What differs between the two adapters. */
struct web_protocol {
    size_t link_size; /* of a struct that starts with a web_link */
    /* Starts the first exchange. The lookup is borrowed for the call; NULL asks for no records. */
    bool (*ask)(struct web_link *link, const struct lookup *lookup, struct error *error);
    /*
     * Takes in what the transfer has received, and may settle the outcome. After a large reply it
     * runs on a helper thread, so it must touch neither the request nor an event.
     */
    void (*digest)(struct web_link *link);
    /* Carries on after a `digest` that settled nothing. NULL digests only whole replies. */
    bool (*proceed)(struct web_link *link, struct error *error);
};

enum web_stage {
    WEB_IDLE,
    WEB_SUBMITTED,
    WEB_ASKING,
    WEB_DIGESTING, /* a helper thread has the link */
    WEB_ANSWERING,
    WEB_ABANDONED, /* until the pool can be told what became of the link */
};

enum web_outcome {
    WEB_OPEN,
    WEB_ANSWERED,
    WEB_FAILED,
};

struct web_link {
    struct link link;
    const struct web_protocol *protocol;
    enum web_stage stage;
    struct request *request; /* NULL once it is abandoned */
    struct transfer transfer;
    struct job job;
    struct task tidying;

    /* Copied from the request, which may be gone by the time of `digest`. */
    struct record_choice choice;
    struct buffer select;
    bool absent; /* the reply's status is one of the lookup's absent_statuses */

    enum web_outcome outcome;
    struct buffer answer; /* the messages that the asker has yet to get */
    struct error error;
};

/* These settle the outcome: with the selected records, or with `error`, which is already set. */
void web_link_answer(struct web_link *link, struct json_object *reply);
void web_link_fail(struct web_link *link);

/* Asks without a lookup and waits for the outcome, on a link that is not attached. */
[[nodiscard]] bool web_link_ask_alone(struct web_link *link, int timeout_ms, struct error *error);

/* The rest are as in `struct adapter`. */
struct link *web_link_new(struct source *source, const struct web_protocol *protocol,
                          struct error *error);
void web_link_close(struct link *base);
bool web_link_attach(struct link *base);
void web_link_detach(struct link *base);
void web_link_submit(struct link *base, struct request *request);
void web_link_flush(struct link *base);
void web_link_abandon(struct link *base, struct request *request);
void web_link_resume(struct link *base);
