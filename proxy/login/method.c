#include "proxy/login/method.h"

#include "certs/tls.h"

static bool anywhere(const struct user *user, struct route route)
{
    (void)user, (void)route;
    return true;
}

static bool certified(const struct user *user, struct route route)
{
    return route.tls && tls_client_is(route.tls, slice_of(user->name));
}

static bool encrypted(const struct user *user, struct route route)
{
    (void)user;
    return route.tls != NULL;
}

static bool nearby(const struct user *user, struct route route)
{
    (void)user;
    return route.local;
}

static const struct restriction {
    bool (*met)(const struct user *user, struct route route);
    const char *failure;
    const char *hint;
} restrictions[] = {
    [AUTH_SCRAM] = {anywhere},
    [AUTH_CERT] = {certified, "certificate authentication failed",
                   "Connect over TLS, with a client certificate whose common name is the user's."},
    [AUTH_PASSWORD] = {encrypted, "password authentication requires TLS",
                       "Connect with sslmode=verify-full."},
    [AUTH_TRUST] = {nearby, "trust authentication requires a local connection",
                    "Connect by loopback or a Unix socket."},
};

enum auth_method method_of(const struct user *user)
{
    return user ? (enum auth_method)user->auth : AUTH_SCRAM;
}

bool method_permitted(const struct user *user, struct route route, struct error *error)
{
    const struct restriction *restriction = &restrictions[method_of(user)];

    if (!route.local && !route.tls) {
        error_set(error, SQLSTATE_BAD_AUTHORIZATION, "connections from other hosts require TLS");
        return error_hint(error, "%s", restrictions[AUTH_PASSWORD].hint);
    }
    if (restriction->met(user, route))
        return true;
    error_set(error, SQLSTATE_BAD_AUTHORIZATION, "%s for user \"%s\"", restriction->failure,
              user->name);
    return error_hint(error, "%s", restriction->hint);
}

bool method_secret(const struct config *config, struct slice name, struct scram_secret *secret,
                   struct error *error)
{
    const struct user *user = config_user(config, name);
    const struct scram_secret *model = NULL;

    for (size_t i = 0; i < config->user_count && !model; i++)
        model = config->users[i].secret;
    /* Made for every user, so that the answer takes as long for one who exists. */
    if (!scram_secret_mock(secret, name, config->salt_key, model))
        return error_no_memory(error);
    if (user && user->secret)
        *secret = *user->secret;
    return true;
}
