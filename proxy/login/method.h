/* Which kinds of login a connection may use. */
#pragma once

#include "protocol/login/scram.h"
#include "proxy/config/config.h"

/* How a client has reached us. */
struct route {
    bool local;     /* by loopback or a Unix socket */
    const SSL *tls; /* NULL for plaintext */
};

/* An unknown user, which is NULL here and below, is asked for a password like any other. */
enum auth_method method_of(const struct user *user);

/* Whether the user's method may be tried on this route. For `cert` and `trust`, that is all. */
[[nodiscard]] bool method_permitted(const struct user *user, struct route route,
                                    struct error *error);

/* Fills `salt_key`, from the configuration's `salt_secret` or `tls`. */
[[nodiscard]] bool method_make_salt_key(struct config *config);

/* The secret that a password must fit: the user's, or a mock that none does. */
[[nodiscard]] bool method_secret(const struct config *config, struct slice name,
                                 struct scram_secret *secret, struct error *error);
