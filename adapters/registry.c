#include "adapters/adapter.h"
#include "adapters/web/web.h"

const struct adapter *const adapters[] = {
    &http_adapter,
    &mcp_adapter,
    NULL,
};
