/* The PROXY header, and the addresses and networks that decide whose header is believed. */
#include "protocol/login/preamble.h"
#include "tests/fuzz/fuzz.h"

enum {
    PREFIXES = 2 * PREAMBLE_LINE_BYTES
};

struct reading {
    enum decoded decoded;
    struct preamble preamble;
    size_t taken;
};

/* Reads a copy with no slack after it. */
static struct reading read_prefix(struct slice bytes, size_t size)
{
    char *copy = malloc(size ? size : 1);
    struct slice input = {memcpy(copy, bytes.data, size), size};
    struct reading reading;
    struct error error = {};

    reading.decoded = preamble_next(&input, &reading.preamble, &error);
    reading.taken = size - input.size;
    REQUIRE((reading.decoded == DECODED_INVALID) == (*error.message != '\0'));
    REQUIRE(reading.decoded != DECODED_NEED_MORE || reading.taken == 0);
    free(copy);
    return reading;
}

static bool same_ip(const struct ip *a, const struct ip *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static void check_ip(const struct ip *ip)
{
    char text[IP_TEXT_BYTES];
    struct ip again;

    ip_print(ip, text);
    REQUIRE(ip_parse(slice_of(text), &again) && same_ip(ip, &again));
    REQUIRE(ip_is_loopback(ip) == (strcmp(text, "::1") == 0 || strncmp(text, "127.", 4) == 0));
}

/* Neither how the bytes arrive nor what follows them changes a header's meaning. */
static void check_header(struct slice bytes)
{
    struct reading whole = read_prefix(bytes, bytes.size);
    bool complete = whole.decoded == DECODED_COMPLETE;

    for (size_t size = 0; size < bytes.size && size < PREFIXES; size++) {
        struct reading part = read_prefix(bytes, size);
        REQUIRE(part.decoded == whole.decoded || part.decoded == DECODED_NEED_MORE);
        if (!complete)
            continue;
        REQUIRE(part.taken == (size < whole.taken ? 0 : whole.taken));
        REQUIRE(!part.taken || (part.preamble.has_client == whole.preamble.has_client &&
                                same_ip(&part.preamble.client, &whole.preamble.client)));
    }
    if (complete && whole.preamble.has_client)
        check_ip(&whole.preamble.client);
}

/* A network holds the addresses that differ from its base in no bit of its prefix. */
static void check_network(struct slice text)
{
    struct network network;

    if (!network_parse(text, &network))
        return;
    check_ip(&network.base);
    for (unsigned bit = 0; bit < 8 * IP_V6_BYTES; bit++) {
        struct ip other = network.base;
        other.bytes[bit / 8] ^= (unsigned char)(0x80U >> bit % 8);
        REQUIRE(network_contains(&network, &other) == (bit >= network.bits));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_header(fuzz_slice(data, size));
    check_network(fuzz_slice(data, size));
    return 0;
}
