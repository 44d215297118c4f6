/* The Sources that serve records over HTTP. */
#pragma once

#include "adapters/adapter.h"

extern const struct adapter http_adapter;
extern const struct adapter mcp_adapter;
