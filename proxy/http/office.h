/*
 * The listener of `http_listen`, on the main thread. It answers /healthz and /metrics, and gives
 * every other path to the console, with `secure` true under TLS. Off loopback with no certificate
 * there is no console.
 */
#pragma once

#include "proxy/config/config.h"

struct staff;
struct office;

enum {
    OFFICE_HEADER_BYTES = 16 << 10,
    OFFICE_BODY_BYTES = 1 << 20,
    OFFICE_REQUEST_BYTES = 2 << 20, /* as it is sent, with the framing of its chunks */
    OFFICE_CONNECTIONS = 128,
    OFFICE_PATIENCE_SECONDS = 10, /* for a whole request to arrive */
};

/*
 * Binds and logs the address, on staff->home, after instruments_start(). Without `http_listen` it
 * succeeds and leaves `*office` NULL. A reload changes its certificate, but not its address.
 */
[[nodiscard]] bool office_open(struct office **office, struct staff *staff,
                               const struct config *config, struct error *error);

/* Such as "http://127.0.0.1:6480", with the port that was bound. NULL for NULL. */
const char *office_url(const struct office *office);

/* Once staff->home has stopped running, and before instruments_stop(). Harmless for NULL. */
void office_close(struct office *office);
