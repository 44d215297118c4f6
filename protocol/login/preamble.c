#include "protocol/login/preamble.h"

#include "protocol/cursor.h"
#include "protocol/values/scan.h"

#define TEXT_SIGNATURE SLICE("PROXY ")
#define BINARY_SIGNATURE SLICE("\r\n\r\n\0\r\nQUIT\n")

enum {
    PORT_DIGITS = 5
};

/* Each holds the version too. */
enum command {
    COMMAND_LOCAL = 0x20,
    COMMAND_PROXY = 0x21,
};

/* An address family, and a transport. */
enum transport {
    TRANSPORT_UNKNOWN = 0x00,
    TRANSPORT_TCP4 = 0x11,
    TRANSPORT_TCP6 = 0x21,
    TRANSPORT_UNIX = 0x31,
};

static bool agrees(struct slice input, struct slice signature)
{
    size_t size = input.size < signature.size ? input.size : signature.size;

    return slice_equal((struct slice){input.data, size}, (struct slice){signature.data, size});
}

bool preamble_begins(struct slice input)
{
    return agrees(input, TEXT_SIGNATURE) || agrees(input, BINARY_SIGNATURE);
}

static bool read_address(struct slice *line, bool v6, struct ip *ip)
{
    if (!scan_char(line, ' '))
        return false;
    struct slice word = scan_until(line, " ");
    return ip_parse(word, ip) && v6 == (memchr(word.data, ':', word.size) != nullptr);
}

static bool skip_port(struct slice *line)
{
    int64_t port = 0;

    return scan_char(line, ' ') && scan_number(line, 1, PORT_DIGITS, &port) && port <= UINT16_MAX;
}

static bool read_line(struct slice text, struct preamble *preamble)
{
    struct slice line = slice_after(text, TEXT_SIGNATURE.size);
    struct slice transport = scan_until(&line, " ");
    bool v6 = slice_is(transport, "TCP6");
    struct ip server;

    preamble->has_client = v6 || slice_is(transport, "TCP4");
    if (!preamble->has_client)
        return slice_is(transport, "UNKNOWN");
    if (!read_address(&line, v6, &preamble->client) || !read_address(&line, v6, &server) ||
        !skip_port(&line))
        return false;
    return skip_port(&line) && line.size == 0;
}

static enum decoded next_text(struct slice *input, struct preamble *preamble)
{
    size_t most = input->size < PREAMBLE_LINE_BYTES ? input->size : PREAMBLE_LINE_BYTES;
    const char *end = memmem(input->data, most, "\r\n", 2);

    if (!end)
        return most < PREAMBLE_LINE_BYTES ? DECODED_NEED_MORE : DECODED_INVALID;
    struct slice text = {input->data, (size_t)(end - input->data)};
    *input = slice_after(*input, text.size + 2);
    return read_line(text, preamble) ? DECODED_COMPLETE : DECODED_INVALID;
}

/* Extensions may follow the addresses and ports. None is of use here. */
static bool read_addresses(struct slice bytes, unsigned transport, struct preamble *preamble)
{
    struct cursor body = cursor_on(bytes);
    size_t size = transport == TRANSPORT_TCP4 ? IP_V4_BYTES : IP_V6_BYTES;

    if (transport != TRANSPORT_TCP4 && transport != TRANSPORT_TCP6)
        return transport == TRANSPORT_UNKNOWN || transport == TRANSPORT_UNIX;
    struct slice client = cursor_bytes(&body, size);
    cursor_bytes(&body, size + 2 * sizeof(uint16_t));
    if (!body.failed)
        *preamble = (struct preamble){true, ip_of(client)};
    return !body.failed;
}

static enum decoded next_binary(struct slice *input, struct preamble *preamble)
{
    struct cursor cursor = cursor_on(*input);

    cursor_bytes(&cursor, BINARY_SIGNATURE.size);
    unsigned command = cursor_u8(&cursor);
    unsigned transport = cursor_u8(&cursor);
    struct slice body = cursor_bytes(&cursor, cursor_u16(&cursor));
    if (cursor.failed)
        return DECODED_NEED_MORE;
    *input = cursor.rest;
    return command == COMMAND_LOCAL ||
                   (command == COMMAND_PROXY && read_addresses(body, transport, preamble))
               ? DECODED_COMPLETE
               : DECODED_INVALID;
}

enum decoded preamble_next(struct slice *input, struct preamble *preamble, struct error *error)
{
    *preamble = (struct preamble){};
    if (!input->size)
        return DECODED_NEED_MORE;
    if (!preamble_begins(*input)) {
        error_set(error, SQLSTATE_PROTOCOL_VIOLATION,
                  "expected a PROXY header from an address in trusted_proxies");
        error_hint(error, "Connect through the balancer, and have it send the header.");
        return DECODED_INVALID;
    }
    enum decoded decoded =
        (agrees(*input, TEXT_SIGNATURE) ? next_text : next_binary)(input, preamble);
    if (decoded == DECODED_INVALID)
        error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "invalid PROXY header");
    return decoded;
}
