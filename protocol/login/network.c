#include "protocol/login/network.h"

#include "protocol/values/scan.h"

#include <arpa/inet.h>
#include <limits.h>

enum {
    V4_START = IP_V6_BYTES - IP_V4_BYTES,
    V4_START_BITS = V4_START * CHAR_BIT,
    ALL_BITS = IP_V6_BYTES * CHAR_BIT,
    BITS_DIGITS = 3,
};

static const struct network all_of_v4 = {{{[10] = 0xff, 0xff}}, V4_START_BITS};

struct ip ip_of(struct slice bytes)
{
    struct ip ip = all_of_v4.base;

    memcpy(ip.bytes + (IP_V6_BYTES - bytes.size), bytes.data, bytes.size);
    return ip;
}

bool ip_parse(struct slice text, struct ip *ip)
{
    char copy[IP_TEXT_BYTES] = "";

    if (!text.size || text.size >= sizeof copy || memchr(text.data, '\0', text.size))
        return false;
    memcpy(copy, text.data, text.size);
    *ip = all_of_v4.base;
    return strchr(copy, ':') ? inet_pton(AF_INET6, copy, ip->bytes) == 1
                             : inet_pton(AF_INET, copy, ip->bytes + V4_START) == 1;
}

void ip_print(const struct ip *ip, char text[IP_TEXT_BYTES])
{
    if (network_contains(&all_of_v4, ip))
        inet_ntop(AF_INET, ip->bytes + V4_START, text, IP_TEXT_BYTES);
    else
        inet_ntop(AF_INET6, ip->bytes, text, IP_TEXT_BYTES);
}

bool ip_is_loopback(const struct ip *ip)
{
    return network_contains(&all_of_v4, ip)
               ? ip->bytes[V4_START] == IN_LOOPBACKNET
               : memcmp(ip->bytes, &in6addr_loopback, IP_V6_BYTES) == 0;
}

bool network_contains(const struct network *network, const struct ip *ip)
{
    struct ip masked = {};
    size_t whole = network->bits / CHAR_BIT;

    memcpy(masked.bytes, ip->bytes, whole);
    if (whole < IP_V6_BYTES)
        masked.bytes[whole] =
            ip->bytes[whole] & (unsigned char)(0xff00U >> network->bits % CHAR_BIT);
    return memcmp(masked.bytes, network->base.bytes, IP_V6_BYTES) == 0;
}

bool network_parse(struct slice text, struct network *network)
{
    struct slice address = scan_until(&text, "/");
    unsigned implied = memchr(address.data, ':', address.size) ? 0 : all_of_v4.bits;
    int64_t bits = ALL_BITS - implied;

    if (scan_char(&text, '/') && !scan_number(&text, 1, BITS_DIGITS, &bits))
        return false;
    network->bits = implied + (unsigned)bits;
    return !text.size && network->bits <= ALL_BITS && ip_parse(address, &network->base) &&
           network_contains(network, &network->base);
}
