#include "adapters/web/header.h"

#include <ctype.h>
#include <openssl/evp.h>

#define WRAPPER_START "=?base64?"
#define WRAPPER_END "?="

bool header_name_is_valid(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        if (!isalnum((unsigned char)c) && (c == '\0' || !strchr("!#$%&'*+-.^_`|~", c)))
            return false;
    }
    return name.size > 0;
}

bool header_value_is_valid(struct slice value)
{
    for (size_t i = 0; i < value.size; i++) {
        if (iscntrl((unsigned char)value.data[i]))
            return false;
    }
    return true;
}

void header_put_wrapped(struct buffer *out, struct slice text)
{
    if (slice_is_ascii(text) && header_value_is_valid(text) && slice_trim(text).size == text.size &&
        !slice_starts_folded(text, WRAPPER_START)) {
        buffer_put(out, text);
        return;
    }
    buffer_put(out, SLICE(WRAPPER_START));
    unsigned char *room = (unsigned char *)buffer_reserve(out, (text.size + 2) / 3 * 4 + 1);
    if (room)
        out->end += (size_t)EVP_EncodeBlock(room, (const unsigned char *)text.data, (int)text.size);
    buffer_put(out, SLICE(WRAPPER_END));
}
