/*
 * A bound on what a worker's clients can make it keep between them: rows that they do not read,
 * messages that they do not finish, and both in portals. Past it, the quietest of them is closed.
 */
#include "protocol/limits.h"
#include "proxy/session/internal.h"
#include "proxy/session/portals.h"
#include "runtime/log.h"

static size_t weight_of(const struct session *session)
{
    size_t bytes = session->stream.in.capacity + session->stream.out.capacity;

    /* Looking at each portal is worth it only if they might matter. */
    if (session->bytes > LIMIT_UNCOUNTED_BYTES)
        bytes += portals_backlog(session);
    return bytes > LIMIT_UNCOUNTED_BYTES ? bytes : 0;
}

static struct session *quietest_of(const struct sessions *sessions)
{
    struct session *quietest = nullptr;
    uint32_t longest = 0;

    for (uint32_t i = 0; i < sessions->slot_count; i++) {
        struct session *session = sessions->slots[i];
        if (!session || !session->backlog)
            continue;
        uint32_t silence = sessions->backlog_turn - session->backlog_turn;
        if (silence > longest) {
            quietest = session;
            longest = silence;
        }
    }
    return quietest;
}

static void evict(struct session *session)
{
    struct error error;

    error_set(&error, SQLSTATE_PAST_LIMIT,
              "terminating connection because clients' unread rows and unfinished messages are "
              "past the limit of %d bytes",
              LIMIT_BACKLOG_BYTES);
    error_hint(&error, "Read each result to its end, or close its portal.");
    log_line(LOG_LEVEL_WARNING, "user \"%s\" from %s: %s", session->caller.user->name,
             session->caller.address, error.message);
    session_close(session, &error);
}

void backlog_forget(struct session *session)
{
    session->worker->sessions->backlog -= session->backlog;
    session->backlog = 0;
}

void backlog_weigh(struct session *session)
{
    struct sessions *sessions = session->worker->sessions;
    size_t weight = weight_of(session);

    backlog_forget(session);
    if (weight == 0)
        return;
    /* One huge row is no reason to close every other client. */
    session->backlog =
        weight < LIMIT_BACKLOG_BYTES / 4 ? (uint32_t)weight : LIMIT_BACKLOG_BYTES / 4;
    session->backlog_turn = ++sessions->backlog_turn;
    sessions->backlog += session->backlog;
    for (struct session *other;
         sessions->backlog > LIMIT_BACKLOG_BYTES && (other = quietest_of(sessions));)
        evict(other);
}
