/* libyaml's complaints, with the line and the likely cause. */
#pragma once

#include "protocol/error.h"
#include "protocol/slice.h"

#include <yaml.h>

/* Describes why the parser gave up on the text, and returns the line. */
unsigned syntax_explain(const yaml_parser_t *parser, struct slice text, struct error *error);
