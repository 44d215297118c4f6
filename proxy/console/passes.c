#include "proxy/console/passes.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>

void pass_end(struct pass *pass)
{
    free(pass->user);
    explicit_bzero(pass, sizeof *pass);
}

void passes_clear(struct passes *passes)
{
    for (size_t i = 0; i < PASS_COUNT; i++)
        pass_end(&passes->items[i]);
}

static bool make_token(char token[PASS_TOKEN_BYTES])
{
    unsigned char random[SCRAM_KEY_BYTES];
    unsigned char text[PASS_TOKEN_BYTES + 1];

    if (RAND_bytes(random, sizeof random) != 1)
        return false;
    EVP_EncodeBlock(text, random, sizeof random);
    memcpy(token, text, PASS_TOKEN_BYTES);
    return true;
}

struct pass *passes_issue(struct passes *passes, const struct user *user, int64_t now)
{
    struct pass *pass = passes->items;

    for (size_t i = 1; i < PASS_COUNT; i++)
        if (passes->items[i].expires < pass->expires)
            pass = &passes->items[i];
    pass_end(pass);
    pass->user = strdup(user->name);
    pass->expires = now + PASS_SECONDS;
    if (pass->user && make_token(pass->token) &&
        scram_sign(passes->key, slice_of(user->password), pass->password))
        return pass;
    pass_end(pass);
    return nullptr;
}

static bool still_holds(const struct passes *passes, const struct pass *pass,
                        const struct config *config)
{
    const struct user *user = config_user(config, slice_of(pass->user));
    unsigned char password[SCRAM_KEY_BYTES];

    return user && user->admin && user->password &&
           scram_sign(passes->key, slice_of(user->password), password) &&
           CRYPTO_memcmp(password, pass->password, sizeof password) == 0;
}

struct pass *passes_find(struct passes *passes, struct slice token, const struct config *config,
                         int64_t now)
{
    struct pass *found = nullptr;

    for (struct pass *pass = passes->items; pass < passes->items + PASS_COUNT; pass++) {
        if (!pass->user)
            continue;
        if (now >= pass->expires || !still_holds(passes, pass, config))
            pass_end(pass);
        else if (token.size == PASS_TOKEN_BYTES &&
                 CRYPTO_memcmp(token.data, pass->token, PASS_TOKEN_BYTES) == 0)
            found = pass;
    }
    return found;
}

/* Tallies are shared and never dropped, so a flood of other names cannot wipe one. */
struct tally *passes_tally(struct passes *passes, const char *address, const char *name)
{
    unsigned char place[SCRAM_KEY_BYTES];
    unsigned char digest[SCRAM_KEY_BYTES];

    if (!scram_sign(passes->key, slice_of(address), place) ||
        !scram_sign(place, slice_of(name), digest))
        return passes->tallies;
    return &passes->tallies[(digest[0] << 8 | digest[1]) % GUESS_TALLIES];
}

/* Two seconds after the free attempts, and twice as long after each further one. */
static int64_t wait_after(int attempts)
{
    int64_t seconds = attempts < GUESSES_FREE ? 0 : 2;

    for (int i = GUESSES_FREE; i < attempts && seconds < GUESS_LONGEST_WAIT_SECONDS; i++)
        seconds *= 2;
    return seconds < GUESS_LONGEST_WAIT_SECONDS ? seconds : GUESS_LONGEST_WAIT_SECONDS;
}

int64_t tally_attempt(struct tally *tally, int64_t now)
{
    if (now - tally->latest >= GUESS_MEMORY_SECONDS)
        tally->attempts = 0;
    int64_t early = tally->latest + wait_after(tally->attempts) - now;
    if (early > 0)
        return early;
    *tally = (struct tally){tally->attempts + 1, now};
    return 0;
}
