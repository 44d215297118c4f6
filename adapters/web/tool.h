/* What an MCP server says of a tool, and what a call of it returns. */
#pragma once

#include "policy/match/json.h"
#include "protocol/pairs.h"

/*
 * Looks through one page of tools/list. `tool` is borrowed from it, and NULL if this page lacks
 * the name. Fails for a tool that may not be called.
 */
[[nodiscard]] bool tool_find(struct json_object *page, const char *name, struct json_object **tool,
                             struct error *error);

/* Sets the Mcp-Param headers that the tool's schema asks for. `arguments` may be NULL. */
[[nodiscard]] bool tool_add_headers(struct json_object *tool, struct json_object *arguments,
                                    struct pairs *headers, struct error *error);

/* The JSON in the result of tools/call. Release it with json_object_put(). */
[[nodiscard]] bool tool_output(struct json_object *result, struct json_object **output,
                               struct error *error);
