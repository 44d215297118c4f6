/* The header of HAProxy's PROXY protocol, version 1 or 2, in which a balancer names its client. */
#pragma once

#include "protocol/login/network.h"
#include "protocol/message.h"

enum {
    PREAMBLE_LINE_BYTES = 107, /* of version 1, with its CRLF */
};

struct preamble {
    bool has_client; /* false for the balancer's own connection, or a client with no IP address */
    struct ip client;
};

/* Takes one header off the front of `input`. The error is filled if it is invalid. */
[[nodiscard]] enum decoded preamble_next(struct slice *input, struct preamble *preamble,
                                         struct error *error);

/* Whether the input agrees with the start of a header, for as far as it goes. */
bool preamble_begins(struct slice input);
