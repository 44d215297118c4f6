#include "policy/dialect/shape.h"

#include "protocol/values/scan.h"

enum {
    MOST_SCALE = 30
};

/* Within a family, the last holds the values of all the others. */
static const struct rank {
    uint32_t type;
    enum {
        FAMILY_NONE,
        FAMILY_NUMBER,
        FAMILY_INSTANT,
    } family;
} ranks[] = {
    {TYPE_BOOL, FAMILY_NUMBER},
    {TYPE_INT2, FAMILY_NUMBER},
    {TYPE_INT4, FAMILY_NUMBER},
    {TYPE_INT8, FAMILY_NUMBER},
    {TYPE_NUMERIC, FAMILY_NUMBER},
    {TYPE_FLOAT4, FAMILY_NUMBER},
    {TYPE_FLOAT8, FAMILY_NUMBER},
    {TYPE_DATE, FAMILY_INSTANT},
    {TYPE_TIMESTAMP, FAMILY_INSTANT},
    {TYPE_TIMESTAMPTZ, FAMILY_INSTANT},
    {0, FAMILY_NONE},
};

/* The first row with a part of the declaration decides. SQLite finds affinities the same way. */
static const struct {
    const char *part;
    uint32_t type;
} declarations[] = {
    {"INTERVAL", 0},
    {"POINT", 0},
    {"INT", TYPE_INT8},
    {"CHAR", TYPE_TEXT},
    {"CLOB", TYPE_TEXT},
    {"TEXT", TYPE_TEXT},
    {"BLOB", TYPE_BYTEA},
    {"BYTEA", TYPE_BYTEA},
    {"BINARY", TYPE_BYTEA},
    {"REAL", TYPE_FLOAT8},
    {"FLOA", TYPE_FLOAT8},
    {"DOUB", TYPE_FLOAT8},
    {"BOOL", TYPE_BOOL},
    {"NUMERIC", TYPE_NUMERIC},
    {"DECIMAL", TYPE_NUMERIC},
    {"MONEY", TYPE_NUMERIC},
    {"SIGNED", TYPE_INT8},
    {"TIMESTAMPTZ", TYPE_TIMESTAMPTZ},
    {"TIMESTAMP WITH TIME ZONE", TYPE_TIMESTAMPTZ},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"DATETIME", TYPE_TIMESTAMP},
    {"DATE", TYPE_DATE},
    {"TIME", TYPE_TIME},
    {"JSON", TYPE_JSON},
};

static const struct rank *rank_of(uint32_t type)
{
    const struct rank *rank = ranks;

    while (rank->type && rank->type != type)
        rank++;
    return rank;
}

struct shape shape_of(uint32_t type)
{
    return (struct shape){type, type == TYPE_NUMERIC ? SCALE_ANY : 0};
}

bool shape_is_number(struct shape shape)
{
    return rank_of(shape.type)->family == FAMILY_NUMBER;
}

struct shape shape_join(struct shape a, struct shape b)
{
    const struct rank *first = rank_of(a.type);
    const struct rank *second = rank_of(b.type);

    if (a.type == TYPE_VOID || b.type == TYPE_VOID)
        return a.type == TYPE_VOID ? b : a;
    if (a.type != b.type && (first->family == FAMILY_NONE || first->family != second->family))
        return SHAPE_UNKNOWN;

    struct shape joined = first > second ? a : b;
    joined.scale = a.scale > b.scale ? a.scale : b.scale;
    if (a.scale == SCALE_ANY || b.scale == SCALE_ANY)
        joined.scale = SCALE_ANY;
    joined.guess = a.guess || b.guess;
    joined.steered = a.steered || b.steered;
    return joined;
}

static bool has_part(struct slice text, const char *part)
{
    for (; text.size; text = slice_after(text, 1)) {
        if (slice_starts_folded(text, part))
            return true;
    }
    return false;
}

static int declared_scale(struct slice declaration)
{
    int64_t scale = 0;

    scan_until(&declaration, ",");
    scan_while(&declaration, ", ");
    return scan_number(&declaration, 1, 2, &scale) && scale <= MOST_SCALE ? (int)scale : SCALE_ANY;
}

struct shape shape_declared(struct slice declaration)
{
    for (size_t i = 0; i < COUNT_OF(declarations); i++) {
        uint32_t type = declarations[i].type;
        if (!has_part(declaration, declarations[i].part))
            continue;
        if (type == TYPE_NUMERIC)
            return (struct shape){type, declared_scale(declaration)};
        return type ? shape_of(type) : SHAPE_UNKNOWN;
    }
    return SHAPE_UNKNOWN;
}
