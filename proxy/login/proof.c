/* How a client proves who it is. */
#include "proxy/login/machine.h"

#include "certs/tls.h"
#include "protocol/cursor.h"
#include "protocol/login/base64.h"
#include "proxy/login/method.h"

#include <openssl/rand.h>

enum {
    NONCE_BYTES = 18
};

static bool wrong_password(struct login *login)
{
    return error_set(&login->error, SQLSTATE_BAD_PASSWORD,
                     "password authentication failed for user \"%s\"", login->startup.user);
}

/* Hands the body of the client's next message to `use`, if all of it is there. */
static bool with_response(struct login *login, bool (*use)(struct login *, struct slice body))
{
    struct slice input = buffer_slice(&login->stream.in);
    struct message message = {};
    enum decoded decoded = message_next(&input, LOGIN_MESSAGE_BYTES, &message);

    if (decoded == DECODED_NEED_MORE)
        return true;
    if (message.type != FRONTEND_PASSWORD)
        return login_violation(login, "expected a password message");
    if (message.body.size > LOGIN_MESSAGE_BYTES)
        return error_set(&login->error, SQLSTATE_PAST_LIMIT,
                         "password message is longer than the limit of %d bytes",
                         LOGIN_MESSAGE_BYTES);
    if (decoded == DECODED_INVALID)
        return login_violation(login, "invalid message length");
    login_advance_to(login, input);
    return use(login, message.body);
}

static void hash_password(struct job *job)
{
    struct login *login = CONTAINER_OF(job, struct login, job);

    login->job_succeeded =
        scram_secret_accepts(&login->sasl.secret, login->password) || wrong_password(login);
    explicit_bzero((char *)login->password.data, login->password.size);
}

static void password_hashed(struct job *job)
{
    login_come_back(job, login_authenticated);
}

static bool check_password(struct login *login, struct slice body)
{
    struct cursor cursor = cursor_on(body);

    login->password = cursor_string(&cursor);
    if (!cursor_finished(&cursor))
        return login_violation(login, "invalid password message");
    return login_delegate(login, login->worker->hashers, hash_password, password_hashed);
}

static bool challenge(struct login *login, struct slice body)
{
    unsigned char random[NONCE_BYTES];
    struct buffer nonce = {};

    if (RAND_bytes(random, sizeof random) != 1)
        return error_set(&login->error, SQLSTATE_INTERNAL, "could not generate a nonce: %s",
                         tls_failure());
    base64_put(&nonce, random, sizeof random);
    bool sent = nonce.failed ? error_no_memory(&login->error)
                             : sasl_challenge(&login->sasl, body, buffer_slice(&nonce),
                                              stream_output(&login->stream), &login->error);
    buffer_clear(&nonce);
    login->state = LOGIN_SASL_FINAL;
    return sent;
}

static bool check_proof(struct login *login, struct slice body)
{
    if (sasl_verify(&login->sasl, body, stream_output(&login->stream), &login->error))
        return login_authenticated(login);
    return strcmp(login->error.sqlstate, SQLSTATE_BAD_PASSWORD) == 0 && wrong_password(login);
}

static bool find_secret(struct login *login)
{
    return method_secret(login->caller.config, slice_of(login->startup.user), &login->sasl.secret,
                         &login->error);
}

static bool ask_for_password(struct login *login)
{
    authentication_put(stream_output(&login->stream), AUTHENTICATION_PASSWORD, SLICE(""));
    login->state = LOGIN_PASSWORD;
    return find_secret(login);
}

static bool ask_for_scram(struct login *login)
{
    if (login->stream.tls)
        login->sasl.binding_size = tls_binding(login->stream.tls, login->sasl.binding);
    sasl_offer(&login->sasl, stream_output(&login->stream));
    login->state = LOGIN_SASL_FIRST;
    return find_secret(login);
}

bool login_ask_for_proof(struct login *login)
{
    static bool (*const first_steps[])(struct login *) = {
        [AUTH_SCRAM] = ask_for_scram,
        [AUTH_CERT] = login_authenticated,
        [AUTH_PASSWORD] = ask_for_password,
        [AUTH_TRUST] = login_authenticated,
    };
    const struct user *user = config_user(login->caller.config, slice_of(login->startup.user));
    const struct route route = {.local = login->local, .tls = login->stream.tls};

    login->caller.user = user;
    return method_permitted(user, route, &login->error) && first_steps[method_of(user)](login);
}

bool login_on_sasl_first(struct login *login)
{
    return with_response(login, challenge);
}

bool login_on_sasl_final(struct login *login)
{
    return with_response(login, check_proof);
}

bool login_on_password(struct login *login)
{
    return with_response(login, check_password);
}
