#include "policy/match/envelope.h"

#include "policy/document/text.h"
#include "protocol/login/base64.h"
#include "protocol/values/scan.h"

enum {
    GROUP_CHARACTERS = 4,
    GROUP_BYTES = 3,
};

/* Padding is optional. */
static bool decode(struct buffer *out, struct slice text)
{
    for (; text.size; text = slice_after(text, GROUP_CHARACTERS)) {
        char group[GROUP_CHARACTERS] = {'=', '=', '=', '='};
        unsigned char bytes[GROUP_BYTES];

        for (size_t i = 0; i < sizeof group && i < text.size; i++)
            group[i] = (char)(text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i]);
        size_t size = base64_read((struct slice){group, sizeof group}, bytes, sizeof bytes);
        if (size == 0 || (size < sizeof bytes && text.size > sizeof group))
            return false;
        buffer_put(out, (struct slice){(const char *)bytes, size});
    }
    return true;
}

static bool put_text(struct buffer *out, struct slice text, struct error *error)
{
    if (!slice_is_utf8(text))
        return error_set(error, SQLSTATE_BAD_ENCODING, "the text is not valid UTF-8");
    buffer_put(out, text_skip_mark(text));
    return !out->failed || error_no_memory(error);
}

bool envelope_open(struct buffer *out, struct slice text, struct error *error)
{
    struct slice wrapped = slice_trim(text);
    struct buffer decoded = {};
    bool ok = false;

    if (!scan_word(&wrapped, "base64url:"))
        return put_text(out, text, error);
    if (!decode(&decoded, wrapped))
        error_set(error, SQLSTATE_BAD_PARAMETER, "the text after \"base64url:\" is not base64url");
    else
        ok = decoded.failed ? error_no_memory(error) : put_text(out, buffer_slice(&decoded), error);
    buffer_clear(&decoded);
    return ok;
}

/* Takes the size of a node, as if it were written out, from `room`. */
static bool fits(const struct node *node, size_t *room)
{
    size_t size = 1 + slice_of(node->key).size + slice_of(node->text).size;

    if (size > *room)
        return false;
    *room -= size;
    for (size_t i = 0; i < node->count; i++)
        if (!fits(&node->children[i], room))
            return false;
    return true;
}

struct node *envelope_parse(struct slice text, unsigned *line, struct error *error)
{
    struct node *root = document_parse(text, line, error);
    size_t room = ENVELOPE_EXPANSION * (text.size + 1);

    if (!root || fits(root, &room))
        return root;
    document_free(root);
    error_set(error, SQLSTATE_PAST_LIMIT, "aliases make the text more than %d times as long",
              ENVELOPE_EXPANSION);
    return nullptr;
}
