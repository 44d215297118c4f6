#pragma once

#include "adapters/adapter.h"

extern const struct adapter mysql_adapter;
