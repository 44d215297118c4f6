/* From a Source's JSON to rows of one jsonb column. No error quotes the JSON. */
#pragma once

#include "policy/match/json.h"
#include "protocol/buffer.h"

/* Which records the asker wants, and how. */
struct record_choice {
    const char *path; /* dotted; NULL or empty for the whole reply */
    bool binary;
    uint32_t row_limit; /* 0 for none */
};

/* As exact_json_parse(), for text that a Source sent. */
[[nodiscard]] bool records_parse(struct slice text, struct json_object **reply,
                                 struct error *error);

/* Appends a RowDescription, a DataRow for each record, and CommandComplete or PortalSuspended. */
[[nodiscard]] bool records_put(struct buffer *out, struct json_object *reply,
                               const struct record_choice *choice, struct error *error);
