/*
 * Text with holes, as in "/orders/{value}". A name is a letter or "_", then letters, digits, "_",
 * "-" or ".". "{{name}}" is the text "{name}", and any other brace stands for itself.
 */
#pragma once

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
MUST_CHECK bool template_names(struct slice text, struct strings *names);
