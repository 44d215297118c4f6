/*
 * Text with holes, as in "/orders/{value}". A name is a letter or "_", then letters, digits, "_",
 * "-" or ".". Any other brace stands for itself.
 */
#pragma once

#include "protocol/error.h"
#include "protocol/pairs.h"

struct template_part {
    struct slice text; /* points into the template; a name comes without its braces */
    bool is_name;
};

/* Takes one part off the front of `rest`. False at the end. */
bool template_next(struct slice *rest, struct template_part *part);

/*
 * Adds the names that are not in the list yet. It also reads JSON text whose strings are templates.
 * Fails only without memory.
 */
[[nodiscard]] bool template_names(struct slice text, struct strings *names);

/* These refuse a binding in another spelling, such as :name or ${name}. They quote no text. */
[[nodiscard]] bool template_vet_path(struct slice path, struct error *error);
[[nodiscard]] bool template_vet_json(const char *json, const char *what, struct error *error);
