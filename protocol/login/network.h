/* IP addresses and networks. An IPv4 address is kept in its IPv6 form, ::ffff:A.B.C.D. */
#pragma once

#include "protocol/slice.h"

enum {
    IP_V4_BYTES = 4,
    IP_V6_BYTES = 16,
    IP_TEXT_BYTES = 48,
};

struct ip {
    unsigned char bytes[IP_V6_BYTES];
};

/* From IP_V4_BYTES or IP_V6_BYTES in network order. */
struct ip ip_of(struct slice bytes);

/* From a numeric address of either family. */
[[nodiscard]] bool ip_parse(struct slice text, struct ip *ip);
void ip_print(const struct ip *ip, char text[IP_TEXT_BYTES]);
bool ip_is_loopback(const struct ip *ip);

struct network {
    struct ip base;
    unsigned bits; /* of the IPv6 form */
};

/* From ADDRESS or ADDRESS/BITS, with no bit of the address set beyond those. */
[[nodiscard]] bool network_parse(struct slice text, struct network *network);
bool network_contains(const struct network *network, const struct ip *ip);
