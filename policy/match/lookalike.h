/*
 * Text that was meant as a binding, in the spelling of some other tool. Taken literally it would
 * equal nothing and find nothing, and so satisfy every `ne` and every `expect: absent`.
 */
#pragma once

#include "protocol/slice.h"

/* Whether it is `value`, or starts with "ctx." or "arg.". */
bool lookalike_is_binding_name(struct slice name);

/* The name in text that is nothing but one binding, in any spelling; otherwise a NULL slice. */
struct slice lookalike_whole(struct slice text);

/*
 * Whether the text holds a binding in any spelling but {name}. One that could be ordinary text,
 * such as :name, counts if it has a binding's name, or fills a place between two `bounds`.
 */
bool lookalike_within(struct slice text, const char *bounds);
