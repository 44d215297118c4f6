/* Logging in and out, and the cookie that says who is asking. */
#include "proxy/console/visit.h"
#include "proxy/login/method.h"
#include "proxy/watch/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Browsers share cookies among a host's ports, and each port may be another proxy. */
#define COOKIE_FORMAT "groundwire%d="

enum {
    COOKIE_BYTES = 160
};

/* A password that is being hashed. */
struct claim {
    struct job job;
    struct visit *visit;
    struct tally *tally;
    struct scram_secret secret;
    bool fits;
};

static int64_t seconds_now()
{
    return clock_monotonic() / 1000000;
}

static struct pass *find_pass(const struct visit *visit)
{
    char name[COOKIE_BYTES];

    snprintf(name, sizeof name, COOKIE_FORMAT, visit->host.port);
    const char *cookie = strstr(visit_header(visit, "Cookie"), name);
    const char *token = cookie ? cookie + strlen(name) : "";
    return passes_find(&visit->console->passes, (struct slice){token, strcspn(token, ";")},
                       visit->config, seconds_now());
}

/* With no pass, the browser is told to forget its cookie. */
static void answer_with_cookie(struct visit *visit, const struct pass *pass)
{
    char cookie[COOKIE_BYTES];

    snprintf(cookie, sizeof cookie, COOKIE_FORMAT "%.*s; HttpOnly; SameSite=Strict%s%s",
             visit->host.port, PASS_TOKEN_BYTES, pass ? pass->token : "",
             visit->secure ? "; Secure" : "", pass ? "" : "; Max-Age=0");
    visit->out.failed = evhttp_add_header(evhttp_request_get_output_headers(visit->request),
                                          "Set-Cookie", cookie) < 0;
    visit_answer(visit, HTTP_OK);
}

bool entrance_admit(struct visit *visit)
{
    const struct pass *pass = find_pass(visit);

    if (!pass)
        return visit_refuse(visit, HTTP_LOGIN_NEEDED, "the console needs an admin's login");
    visit->admin = config_user(visit->config, slice_of(pass->user));
    return true;
}

void entrance_log_out(struct visit *visit)
{
    struct pass *pass = find_pass(visit);

    if (pass)
        pass_end(pass);
    watch_console(visit->console->staff, visit->admin->name, visit->peer.address, "logout", true);
    answer_with_cookie(visit, nullptr);
}

static void hash(struct job *job)
{
    struct claim *claim = CONTAINER_OF(job, struct claim, job);

    claim->fits =
        scram_secret_accepts(&claim->secret, slice_of(visit_text(claim->visit, "password")));
}

static void claim_free(struct claim *claim)
{
    if (claim)
        explicit_bzero(claim, sizeof *claim);
    free(claim);
}

/* One answer serves for an unknown user, a wrong password and a user who is no admin. */
static void hashed(struct job *job)
{
    struct claim *claim = CONTAINER_OF(job, struct claim, job);
    struct visit *visit = claim->visit;
    const char *name = visit_text(visit, "user");
    const struct user *user = config_user(visit->config, slice_of(name));
    bool welcome = claim->fits && user && user->admin;

    if (welcome)
        *claim->tally = (struct tally){};
    claim_free(claim);
    watch_console(visit->console->staff, name, visit->peer.address, "login", welcome);
    if (!welcome) {
        visit_refuse(visit, HTTP_LOGIN_NEEDED, "that is not an admin's name and password");
        return;
    }
    const struct pass *pass = passes_issue(&visit->console->passes, user, seconds_now());
    if (pass)
        answer_with_cookie(visit, pass);
    else
        visit_refuse(visit, HTTP_SERVUNAVAIL, "out of memory");
}

void entrance_log_in(struct visit *visit)
{
    struct staff *staff = visit->console->staff;
    const char *name = visit_text(visit, "user");
    struct tally *tally = passes_tally(&visit->console->passes, visit->peer.address, name);
    int64_t early = tally_attempt(tally, seconds_now());
    struct error error;

    if (early) {
        visit_refuse(visit, HTTP_TOO_OFTEN, "too many attempts; try again in %" PRId64 " s", early);
        return;
    }
    struct claim *claim = malloc(sizeof *claim);
    if (claim) {
        *claim = (struct claim){{.work = hash, .done = hashed}, visit, tally};
        if (method_secret(visit->config, slice_of(name), &claim->secret, &error) &&
            crew_submit(staff->hashers, staff->home, &claim->job))
            return;
    }
    claim_free(claim);
    visit_refuse(visit, HTTP_SERVUNAVAIL, "out of memory");
}
