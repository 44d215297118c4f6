#include "adapters/web/tool.h"

#include "adapters/web/header.h"
#include "adapters/web/records.h"
#include "adapters/web/rpc.h"
#include "adapters/web/status.h"

#define MARK "x-mcp-header"

enum {
    MOST_HEADERS = 100,
    MOST_HEADER_BYTES = 64 << 10,
};

/* A walk over a tool's input schema. */
struct survey {
    struct strings names; /* of the headers that it declares */
    struct pairs *headers;
    struct error *error;
};

static bool check_tool(struct json_object *tool, const char *name, struct error *error)
{
    struct json_object *annotations = json_object_object_get(tool, "annotations");

    if (!json_object_get_boolean(rpc_member(annotations, "readOnlyHint", json_type_boolean))) {
        error_set(error, SQLSTATE_READ_ONLY, "cannot call tool \"%s\", which is not read-only",
                  name);
        return error_hint(error, "The server must list it with annotations.readOnlyHint true.");
    }
    if (slice_is(rpc_text(json_object_object_get(tool, "execution"), "taskSupport"), "required"))
        return error_set(error, SQLSTATE_UNSUPPORTED,
                         "cannot call tool \"%s\", which runs only as a task", name);
    return true;
}

bool tool_find(struct json_object *page, const char *name, struct json_object **tool,
               struct error *error)
{
    struct json_object *tools = rpc_member(page, "tools", json_type_array);

    *tool = nullptr;
    if (!tools)
        return error_set(error, SQLSTATE_BAD_DATA, "result of tools/list has no list of tools");
    for (size_t i = 0; i < json_object_array_length(tools); i++) {
        struct json_object *entry = json_object_array_get_idx(tools, i);
        if (!slice_is(rpc_text(entry, "name"), name))
            continue;
        if (!check_tool(entry, name, error))
            return false;
        *tool = entry;
    }
    return true;
}

static bool refuse_mark(struct survey *survey, const char *reason)
{
    return error_set(survey->error, SQLSTATE_BAD_DATA, "tool has an invalid " MARK ": %s", reason);
}

static bool declare(struct survey *survey, struct json_object *schema)
{
    struct slice name = rpc_text(schema, MARK);
    struct slice type = rpc_text(schema, "type");

    if (!header_name_is_valid(name))
        return refuse_mark(survey, "it is not a header's name");
    if (!slice_is(type, "string") && !slice_is(type, "integer") && !slice_is(type, "boolean"))
        return refuse_mark(survey, "its property is not a string, an integer or a boolean");
    if (survey->names.count == MOST_HEADERS)
        return error_set(survey->error, SQLSTATE_PAST_LIMIT,
                         "tool has more than the limit of %d arguments for headers", MOST_HEADERS);
    for (size_t i = 0; i < survey->names.count; i++) {
        if (slice_is_folded(name, survey->names.items[i]))
            return refuse_mark(survey, "two properties have the same one");
    }
    return strings_add(&survey->names, name) || error_no_memory(survey->error);
}

static bool mirror(struct survey *survey, struct slice suffix, struct json_object *argument)
{
    struct buffer name = {};
    struct buffer value = {};
    struct slice text = exact_json_text(argument);

    if (text.size > MOST_HEADER_BYTES)
        return error_set(survey->error, SQLSTATE_PAST_LIMIT,
                         "argument for a header is longer than the limit of %d bytes",
                         MOST_HEADER_BYTES);
    buffer_printf(&name, "Mcp-Param-%.*s", SLICE_ARGS(suffix));
    header_put_wrapped(&value, text);
    bool set = !name.failed && !value.failed &&
               pairs_set(survey->headers, buffer_slice(&name), buffer_slice(&value));
    buffer_clear(&name);
    buffer_clear(&value);
    return set || error_no_memory(survey->error);
}

/* Whether a mark is anywhere in a part of a schema that "properties" alone does not lead to. */
static bool hides_mark(const char *keyword, struct json_object *part)
{
    static const char *const data[] = {"const", "default", "enum", "examples"};
    bool found = rpc_text(part, MARK).data != nullptr;

    for (size_t i = 0; i < COUNT_OF(data); i++) {
        if (strcmp(keyword, data[i]) == 0)
            return false;
    }
    if (json_object_is_type(part, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(part); i++)
            found |= hides_mark("", json_object_array_get_idx(part, i));
    } else if (json_object_is_type(part, json_type_object)) {
        json_object_object_foreach (part, key, member)
            found |= hides_mark(key, member);
    }
    return found;
}

static bool check_keywords(struct survey *survey, struct json_object *schema)
{
    json_object_object_foreach (schema, keyword, part) {
        if (strcmp(keyword, "properties") != 0 && hides_mark(keyword, part))
            return refuse_mark(survey, "it is not on a plain property");
    }
    return true;
}

static bool survey_schema(struct survey *survey, struct json_object *schema,
                          struct json_object *argument)
{
    struct json_object *properties = rpc_member(schema, "properties", json_type_object);

    if (!json_object_is_type(schema, json_type_object))
        return true;
    if (!check_keywords(survey, schema))
        return false;
    if (json_object_object_get_ex(schema, MARK, nullptr) &&
        (!declare(survey, schema) ||
         (argument && !mirror(survey, rpc_text(schema, MARK), argument))))
        return false;
    if (!properties)
        return true;
    json_object_object_foreach (properties, name, property) {
        if (!survey_schema(survey, property, json_object_object_get(argument, name)))
            return false;
    }
    return true;
}

bool tool_add_headers(struct json_object *tool, struct json_object *arguments,
                      struct pairs *headers, struct error *error)
{
    struct survey survey = {.headers = headers, .error = error};
    bool valid = survey_schema(&survey, json_object_object_get(tool, "inputSchema"), arguments);

    strings_clear(&survey.names);
    return valid;
}

static struct slice lone_text(struct json_object *result)
{
    struct json_object *content = rpc_member(result, "content", json_type_array);

    if (!content || json_object_array_length(content) != 1)
        return (struct slice){};
    struct json_object *block = json_object_array_get_idx(content, 0);
    return slice_is(rpc_text(block, "type"), "text") ? rpc_text(block, "text") : (struct slice){};
}

bool tool_output(struct json_object *result, struct json_object **output, struct error *error)
{
    struct json_object *failed = json_object_object_get(result, "isError");

    *output = nullptr;
    if (failed &&
        (!json_object_is_type(failed, json_type_boolean) || json_object_get_boolean(failed)))
        return error_set(error, SQLSTATE_SOURCE_FAILED, "tool reported an error");
    /* Some servers write null for "no structured content", so a null there is not absence. */
    *output = json_object_get(json_object_object_get(result, "structuredContent"));
    if (*output)
        return true;
    struct slice text = lone_text(result);
    if (text.data)
        return records_parse(text, output, error);
    return error_set(error, SQLSTATE_BAD_DATA,
                     "tool returned neither structured content nor one block of JSON text");
}
