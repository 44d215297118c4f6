#include "adapters/web/records.h"

#include "policy/document/text.h"
#include "protocol/message.h"
#include "protocol/result.h"
#include "protocol/values/type.h"

bool records_parse(struct slice text, struct json_object **reply, struct error *error)
{
    return exact_json_parse(text_skip_mark(text), reply, error) ||
           error_set(error, error->sqlstate, "could not read the reply: %s", error->message);
}

static bool put_row(struct buffer *out, struct json_object *record, bool binary,
                    struct error *error)
{
    struct slice text = exact_json_text(record);

    if (!text.data)
        return error_no_memory(error);
    size_t mark = message_begin(out, BACKEND_DATA_ROW);
    buffer_put_u16(out, 1);
    buffer_put_u32(out, (uint32_t)text.size + binary);
    if (binary)
        buffer_put_u8(out, JSONB_VERSION);
    buffer_put(out, text);
    message_end(out, mark);
    return true;
}

static bool put_rows(struct buffer *out, struct json_object *selected,
                     const struct record_choice *choice, struct error *error)
{
    bool many = json_object_is_type(selected, json_type_array);
    size_t count = many ? json_object_array_length(selected) : selected != nullptr;
    bool suspended = choice->row_limit > 0 && choice->row_limit <= count;

    for (size_t i = 0; i < (suspended ? choice->row_limit : count); i++) {
        struct json_object *record = many ? json_object_array_get_idx(selected, i) : selected;
        /* Were `false` or `[null]` a row, it would satisfy "expect: row". */
        if (!json_object_is_type(record, json_type_object)) {
            error_set(error, SQLSTATE_BAD_DATA, "reply has a record that is not an object");
            return error_hint(error, "Select an object, an array of objects, or null.");
        }
        if (!put_row(out, record, choice->binary, error))
            return false;
    }
    if (suspended)
        message_put_empty(out, BACKEND_PORTAL_SUSPENDED);
    else
        result_put_count(out, count);
    return !out->failed || error_no_memory(error);
}

bool records_put(struct buffer *out, struct json_object *reply, const struct record_choice *choice,
                 struct error *error)
{
    const struct column column = {SLICE("record"), TYPE_JSONB, choice->binary};
    struct json_object *selected = reply;

    if (choice->path && *choice->path && !exact_json_find(reply, choice->path, &selected)) {
        error_set(error, SQLSTATE_BAD_DATA, "reply has nothing at the selected path");
        return error_hint(error, "Select by keys and array positions, such as data.0.order.");
    }
    result_put_columns(out, &column, 1);
    return put_rows(out, selected, choice, error);
}
