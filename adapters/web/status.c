#include "adapters/web/status.h"

static const struct meaning {
    int least;
    int most;
    const char *sqlstate;
    const char *hint;
} meanings[] = {
    {300, 399, SQLSTATE_SOURCE_FAILED, "Redirects are never followed. Use the final address."},
    {401, 401, SQLSTATE_BAD_AUTHORIZATION, "Check the credentials in the source's headers."},
    {403, 403, SQLSTATE_NOT_PERMITTED, "Check what the source's credentials may read."},
    {429, 429, SQLSTATE_CONNECTION_FAILURE, "Try again later."},
    {502, 504, SQLSTATE_CONNECTION_FAILURE, "Try again later."},
};

static const struct meaning *meaning_of(int status)
{
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (status >= meanings[i].least && status <= meanings[i].most)
            return &meanings[i];
    }
    return nullptr;
}

bool status_has_answer(int status)
{
    return status == STATUS_OK || status == 201 || status == 203;
}

bool status_is_general(int status)
{
    return meaning_of(status) != nullptr;
}

bool status_fail(int status, struct error *error)
{
    const struct meaning *meaning = meaning_of(status);
    const char *otherwise = status >= 500 ? SQLSTATE_SERVER_FAULT : SQLSTATE_SOURCE_FAILED;

    error_set(error, meaning ? meaning->sqlstate : otherwise, "server answered with HTTP status %d",
              status);
    return meaning && error_hint(error, "%s", meaning->hint);
}
