/* HTTP exchanges with one site, one after another, on a connection that is kept alive. */
#pragma once

#include "adapters/web/site.h"

#include <curl/curl.h>

enum transfer_state {
    TRANSFER_IDLE,
    TRANSFER_RUNNING,
    TRANSFER_LINGERING, /* its owner has read enough; a clean end would save the connection */
    TRANSFER_COMPLETE,
    TRANSFER_FAILED,
};

/* Everything is copied. */
struct http_exchange {
    const char *method;
    const char *url;
    const struct pairs *headers; /* the site's own replace any of the same name */
    struct slice body;           /* a NULL slice for none */
    int delay_ms;                /* before it starts */
};

/* Set the first two fields of a zeroed one. It opens nothing until it is started. */
struct transfer {
    const struct site *site;
    /* The body has grown, or the exchange is over. It may call any function here but the last. */
    void (*progressed)(struct transfer *transfer);

    enum transfer_state state;
    int status;         /* 0 until the headers are in */
    struct buffer body; /* decoded; the owner may consume it */
    size_t body_bytes;  /* consumed ones too */
    CURLcode failure;

    size_t header_bytes;
    bool headers_ended;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    struct loop *loop; /* NULL while detached */
    struct watch *watches;
    struct event timer;
    struct event linger;
};

static inline bool transfer_is_active(const struct transfer *transfer)
{
    return transfer->state == TRANSFER_RUNNING || transfer->state == TRANSFER_LINGERING;
}

/* An exchange stands still while the transfer is detached. Detaching twice is harmless. */
void transfer_attach(struct transfer *transfer, struct loop *loop);
void transfer_detach(struct transfer *transfer);

/* Starts an exchange, on an attached transfer that is not active. */
[[nodiscard]] bool transfer_start(struct transfer *transfer, const struct http_exchange *exchange,
                                  struct error *error);

/* Completes a running exchange shortly, even if the server never ends it. */
void transfer_wind_down(struct transfer *transfer);

/* Describes TRANSFER_FAILED, and returns false. */
bool transfer_fail(const struct transfer *transfer, struct error *error);

/* A header of the reply, borrowed until the next call; or a NULL slice. */
struct slice transfer_header(const struct transfer *transfer, const char *name);
/* From the reply's Retry-After; or 0. */
int transfer_retry_after_ms(const struct transfer *transfer);

/*
 * Drops the exchange and the connection of a detached transfer, which can then be used again. If
 * it is active this may wait for the resolver, so it belongs on a helper thread.
 */
void transfer_clear(struct transfer *transfer);
