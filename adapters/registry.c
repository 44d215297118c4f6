#include "adapters/adapter.h"
#include "adapters/mysql/adapter.h"
#include "adapters/postgres/postgres.h"
#include "adapters/sqlite/sqlite.h"
#include "adapters/web/web.h"

const struct adapter *const adapters[] = {
    &postgres_adapter, &mysql_adapter, &sqlite_adapter, &http_adapter, &mcp_adapter, nullptr,
};
