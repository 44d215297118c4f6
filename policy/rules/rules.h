/* Named rules. Once loaded they never change, so threads share them. */
#pragma once

#include "policy/document/document.h"
#include "policy/document/faults.h"
#include "policy/guard/statement.h"
#include "policy/rules/lookup.h"

struct source;

/* What loading must know of a Source. */
struct rule_source {
    enum dialect dialect;
    bool records; /* it takes a `struct lookup` */
    /* Optional: refuses a lookup, as yet without values, that `source` could never answer. */
    bool (*vet)(const struct source *source, const struct lookup *lookup, struct error *error);
    const struct source *source;
};

struct rule_sources {
    /* False if there is no Source of that name, or none that may be used. */
    bool (*find)(void *context, struct slice name, struct rule_source *found);
    void *context;
    /* Optional: reports a name that was not found, with advice. */
    void (*refuse)(void *context, const char *name, unsigned line, struct faults *faults);
};

struct rules;

/* NULL without memory. */
struct rules *rules_new();
/* Harmless for NULL. */
void rules_free(struct rules *rules);

/* Adds the rules of a `rules:` map, and reports every fault. Borrows nothing. */
bool rules_load(struct rules *rules, const struct node *map, const struct rule_sources *sources,
                struct faults *faults);

/* Adds one rule from YAML or JSON, perhaps after "base64url:": a body, or a `ground:` block. */
[[nodiscard]] bool rules_add_text(struct rules *rules, struct slice name, struct slice text,
                                  const struct rule_sources *sources, struct error *error);

/* `rules` may be NULL. */
bool rules_contain(const struct rules *rules, struct slice name);
