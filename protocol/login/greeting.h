/* The packets that open a connection, which have no type byte, and the server's first answers. */
#pragma once

#include "protocol/message.h"

enum greeting_kind {
    GREETING_STARTUP,
    GREETING_CANCEL,
    GREETING_SSL_REQUEST,
    GREETING_GSS_REQUEST,
    GREETING_TLS_HELLO, /* direct TLS; its bytes stay in the input */
};

struct greeting {
    enum greeting_kind kind;
    uint16_t minor_version;  /* of a startup packet */
    struct slice parameters; /* of a startup packet; points into the input */
    uint32_t process;        /* of a CancelRequest, as is `secret` */
    uint32_t secret;
};

/* Takes one packet off the front of `input`. The error is filled if it is invalid. */
[[nodiscard]] enum decoded greeting_next(struct slice *input, struct greeting *greeting,
                                         struct error *error);

/* Writes NegotiateProtocolVersion, if a startup packet asks for anything beyond protocol 3.0. */
void greeting_negotiate(const struct greeting *greeting, struct buffer *out);

/* Whether a startup parameter asks for an extension of the protocol. */
bool greeting_is_extension(struct slice name);

enum authentication {
    AUTHENTICATION_OK = 0,
    AUTHENTICATION_PASSWORD = 3,
    AUTHENTICATION_SASL = 10,
    AUTHENTICATION_SASL_CONTINUE = 11,
    AUTHENTICATION_SASL_FINAL = 12,
};

void authentication_put(struct buffer *out, enum authentication code, struct slice data);
