#include "proxy/login/method.h"

#include "certs/tls.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

static bool anywhere(const struct user *, struct route)
{
    return true;
}

static bool certified(const struct user *user, struct route route)
{
    return route.tls && tls_client_is(route.tls, slice_of(user->name));
}

static bool encrypted(const struct user *, struct route route)
{
    return route.tls != nullptr;
}

static bool nearby(const struct user *, struct route route)
{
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

/*
 * A verifier's salt outlives the process, so the others must too, or they would give it away. The
 * key cannot come from a password or a verifier: a salt would then let anyone test guesses.
 */
bool method_make_salt_key(struct config *config)
{
    static_assert(sizeof config->salt_key == TLS_SECRET_BYTES, "either source fills the key");
    const char *secret = config->salt_secret;

    if (secret)
        return SHA256((const unsigned char *)secret, strlen(secret), config->salt_key);
    if (config->tls)
        return tls_derive_secret(config->tls, "groundwire salts", config->salt_key);
    return RAND_bytes(config->salt_key, sizeof config->salt_key) == 1;
}

/* A verifier may have any cost and size of salt. Each is as common among mocks as among users. */
static void disguise(struct scram_secret *mock, const struct config *config)
{
    const struct scram_secret *model = nullptr;
    uint64_t best = 0;
    uint64_t lot = 0;

    /* The highest draw wins, so a change of one user leaves most mocks as they were. */
    memcpy(&lot, mock->salt + sizeof mock->salt - sizeof lot, sizeof lot);
    for (const struct user *user = config->users; user < config->users + config->user_count;
         user++) {
        uint64_t draw = slice_hash(slice_of(user->name), lot);
        if (user->secret && draw >= best) {
            best = draw;
            model = user->secret;
        }
    }
    if (model) {
        mock->iterations = model->iterations;
        mock->salt_size = model->salt_size;
    }
}

bool method_secret(const struct config *config, struct slice name, struct scram_secret *secret,
                   struct error *error)
{
    const struct user *user = config_user(config, name);

    /* Made for every user, so that the answer takes as long for one who exists. */
    if (!scram_secret_mock(secret, name, config->salt_key))
        return error_no_memory(error);
    disguise(secret, config);
    if (user && user->secret)
        *secret = *user->secret;
    return true;
}
