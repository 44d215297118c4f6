#include "protocol/values/type.h"

enum {
    FIRST_CUSTOM_OID = 16384
};

static const struct type {
    uint32_t oid;
    uint32_t array;
    int size;
    bool text;
    const char *names[4];
} types[] = {
    {TYPE_TEXT, 1009, -1, true, {"text"}},
    {TYPE_VARCHAR, 1015, -1, true, {"character varying", "varchar"}},
    {TYPE_INT8, 1016, 8, false, {"bigint", "int8"}},
    {TYPE_INT4, 1007, 4, false, {"integer", "int4", "int"}},
    {TYPE_INT2, 1005, 2, false, {"smallint", "int2"}},
    {TYPE_NUMERIC, 1231, -1, false, {"numeric", "decimal", "dec"}},
    {TYPE_FLOAT8, 1022, 8, false, {"double precision", "float8", "float"}},
    {TYPE_FLOAT4, 1021, 4, false, {"real", "float4"}},
    {TYPE_BOOL, 1000, 1, false, {"boolean", "bool"}},
    {TYPE_TIMESTAMPTZ, 1185, 8, false, {"timestamp with time zone", "timestamptz"}},
    {TYPE_TIMESTAMP, 1115, 8, false, {"timestamp without time zone", "timestamp"}},
    {TYPE_DATE, 1182, 4, false, {"date"}},
    {TYPE_TIME, 1183, 8, false, {"time without time zone", "time"}},
    {TYPE_INTERVAL, 1187, 16, false, {"interval"}},
    {TYPE_UUID, 2951, 16, false, {"uuid"}},
    {TYPE_JSONB, 3807, -1, false, {"jsonb"}},
    {TYPE_JSON, 199, -1, true, {"json"}},
    {TYPE_BYTEA, 1001, -1, false, {"bytea"}},
    {TYPE_BPCHAR, 1014, -1, true, {"character", "bpchar", "char"}},
    {TYPE_NAME, 1003, 64, true, {"name"}},
    {TYPE_CHAR, 1002, 1, false, {"\"char\""}},
    {TYPE_OID, 1028, 4, false, {"oid"}},
    {TYPE_UNKNOWN, 0, -2, true, {"unknown"}},
    {TYPE_VOID, 0, 4, false, {"void"}},
};

static const struct type *find(uint32_t oid)
{
    static const struct type other = {.size = -1};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].oid == oid)
            return &types[i];
    return &other;
}

int type_size(uint32_t type)
{
    return find(type)->size;
}

const char *type_name(uint32_t type)
{
    return find(type)->names[0];
}

bool type_is_text(uint32_t type)
{
    return find(type)->text;
}

bool type_is_custom(uint32_t type)
{
    return type >= FIRST_CUSTOM_OID;
}

uint32_t type_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (const char *const *known = types[i].names; *known; known++)
            if (slice_is_folded(name, *known))
                return types[i].oid;
    return 0;
}

uint32_t type_element(uint32_t array)
{
    for (size_t i = 0; array && i < COUNT_OF(types); i++)
        if (types[i].array == array)
            return types[i].oid;
    return 0;
}
