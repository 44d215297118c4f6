#include "protocol/login/base64.h"

#include <assert.h>
#include <openssl/evp.h>

enum {
    MOST_CHARACTERS = BASE64_MOST_BYTES / 3 * 4
};

static struct slice encode(const unsigned char *bytes, size_t size, char text[MOST_CHARACTERS + 1])
{
    assert(size <= BASE64_MOST_BYTES);
    return (struct slice){text, (size_t)EVP_EncodeBlock((unsigned char *)text, bytes, (int)size)};
}

void base64_put(struct buffer *out, const unsigned char *bytes, size_t size)
{
    char text[MOST_CHARACTERS + 1];

    buffer_put(out, encode(bytes, size, text));
}

size_t base64_read(struct slice text, unsigned char *bytes, size_t size)
{
    unsigned char decoded[BASE64_MOST_BYTES];
    char again[MOST_CHARACTERS + 1];

    if (text.size > MOST_CHARACTERS)
        return 0;
    int padded = EVP_DecodeBlock(decoded, (const unsigned char *)text.data, (int)text.size);
    if (padded <= 0)
        return 0;
    size_t count = (size_t)padded;
    count -= (size_t)(text.data[text.size - 1] == '=') + (text.data[text.size - 2] == '=');

    /* OpenSSL lets white space and stray padding through. */
    if (count > size || !slice_equal(text, encode(decoded, count, again)))
        return 0;
    memcpy(bytes, decoded, count);
    return count;
}
