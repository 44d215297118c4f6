#include "adapters/adapter.h"

const struct adapter *const adapters[] = {
    NULL,
};
