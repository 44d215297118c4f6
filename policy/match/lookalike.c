#include "policy/match/lookalike.h"

#include "protocol/values/scan.h"

#define STARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define WORD STARTS "0123456789"

/* What makes a spelling a binding. */
enum evidence {
    EVIDENCE_ITSELF = 1 << 0,
    EVIDENCE_NAME = 1 << 1,
    EVIDENCE_PLACE = 1 << 2,
};

/* The first row that fits is taken. */
static const struct spelling {
    const char *open;
    const char *close;
    unsigned evidence;
} spellings[] = {
    {"${", "}", EVIDENCE_ITSELF},
    {"{{", "}}", EVIDENCE_ITSELF},
    {"%(", ")s", EVIDENCE_ITSELF},
    {"%(", ")", EVIDENCE_ITSELF},
    {"$(", ")", EVIDENCE_NAME | EVIDENCE_PLACE},
    {"$", "", EVIDENCE_NAME | EVIDENCE_PLACE},
    {":", "", EVIDENCE_NAME | EVIDENCE_PLACE},
    {"<", ">", EVIDENCE_NAME | EVIDENCE_PLACE},
    {"(", ")", EVIDENCE_NAME | EVIDENCE_PLACE},
    {"[", "]", EVIDENCE_NAME | EVIDENCE_PLACE},
    {"@", "", EVIDENCE_NAME},
    {"{ ", "}", EVIDENCE_PLACE}, /* within other text it is GraphQL's */
    {"{", "}", 0},
};

struct sighting {
    struct slice name;
    struct slice rest;
    unsigned evidence;
};

static bool is_in(const char *set, char c)
{
    return c && strchr(set, c);
}

bool lookalike_is_binding_name(struct slice name)
{
    return slice_is(name, "value") || slice_starts(name, "ctx.") || slice_starts(name, "arg.");
}

static bool sight_spelling(struct slice rest, const struct spelling *spelling,
                           struct sighting *found)
{
    const char *padding = *spelling->close ? " " : "";

    if (!scan_word(&rest, spelling->open))
        return false;
    scan_while(&rest, padding);
    struct slice name = scan_while(&rest, WORD ".-");
    scan_while(&rest, padding);
    if (!name.size || !is_in(STARTS, name.data[0]) || !scan_word(&rest, spelling->close))
        return false;
    *found = (struct sighting){name, rest, spelling->evidence};
    return true;
}

static bool sight(struct slice text, struct sighting *found)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text.size && text.data[0] == spellings[i].open[0] &&
            sight_spelling(text, &spellings[i], found))
            return true;
    return false;
}

struct slice lookalike_whole(struct slice text)
{
    struct sighting found;

    return sight(text, &found) && !found.rest.size ? found.name : (struct slice){};
}

static bool is_odata_segment(struct slice text)
{
    struct slice segment = scan_until(&text, "/?");

    return slice_is(segment, "$count") || slice_is(segment, "$metadata") ||
           slice_is(segment, "$ref") || slice_is(segment, "$batch");
}

/* `before` is NUL at the start of the text. */
static bool is_binding(char before, const struct sighting *found, const char *bounds)
{
    bool named = !is_in(WORD, before) && lookalike_is_binding_name(found->name);
    bool placed = (!before || is_in(bounds, before)) &&
                  (!found->rest.size || is_in(bounds, found->rest.data[0]));
    /* As in OData's ?$filter=... */
    bool is_key = is_in("?&", before) && slice_starts(found->rest, "=");

    return found->evidence & EVIDENCE_ITSELF || (found->evidence & EVIDENCE_NAME && named) ||
           (found->evidence & EVIDENCE_PLACE && placed && !is_key);
}

bool lookalike_within(struct slice text, const char *bounds)
{
    /* A GraphQL query may declare a variable of that name. */
    bool declared = text.size && memmem(text.data, text.size, "($value:", strlen("($value:"));
    struct sighting found;

    for (char before = '\0'; text.size; before = text.data[0], text = slice_after(text, 1)) {
        if ((declared && slice_starts(text, "$value")) || (before == '/' && is_odata_segment(text)))
            continue;
        if (sight(text, &found) && is_binding(before, &found, bounds))
            return true;
    }
    return false;
}
