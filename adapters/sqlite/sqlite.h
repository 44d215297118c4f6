#pragma once

#include "adapters/adapter.h"

extern const struct adapter sqlite_adapter;
