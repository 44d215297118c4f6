#include "runtime/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LEAST_ROOM = 4 << 10,
    BULK_ROOM = 128 << 10,
};

enum transfer {
    TRANSFER_MOVED,
    TRANSFER_BLOCKED,
    TRANSFER_FAILED,
};

static enum transfer tls_outcome(SSL *tls, int result)
{
    if (result > 0)
        return TRANSFER_MOVED;
    int reason = SSL_get_error(tls, result);
    ERR_clear_error();
    return reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE ? TRANSFER_BLOCKED
                                                                           : TRANSFER_FAILED;
}

static enum transfer plain_outcome(ssize_t result, size_t *moved)
{
    if (result > 0) {
        *moved = (size_t)result;
        return TRANSFER_MOVED;
    }
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? TRANSFER_BLOCKED : TRANSFER_FAILED;
}

static enum transfer read_some(struct stream *stream, size_t least_room)
{
    char *room = buffer_reserve(&stream->in, least_room);
    size_t size = stream->in.capacity - stream->in.end;
    size_t moved = 0;

    if (!room)
        return TRANSFER_FAILED;
    enum transfer outcome =
        stream->tls ? tls_outcome(stream->tls, SSL_read_ex(stream->tls, room, size, &moved))
                    : plain_outcome(recv(stream->fd, room, size, 0), &moved);
    stream->in.end += moved;
    return outcome;
}

static enum transfer receive(struct stream *stream)
{
    loop_stir(stream->loop, stream->fd);
    loop_lend(stream->loop, &stream->in);
    enum transfer first = read_some(stream, LEAST_ROOM);
    enum transfer last = first;

    /* A read that fills the buffer is the start of something large. */
    if (first == TRANSFER_MOVED && stream->in.end == stream->in.capacity &&
        stream->in.capacity < BULK_ROOM)
        last = read_some(stream, BULK_ROOM);
    /* What OpenSSL has read ahead is invisible to the loop. */
    while (last == TRANSFER_MOVED && stream->tls && SSL_has_pending(stream->tls))
        last = read_some(stream, LEAST_ROOM);
    if (last == TRANSFER_FAILED && first == TRANSFER_MOVED) {
        stream->broken = true;
        event_active(&stream->readable, EV_READ, 0);
    }
    return first;
}

static void on_readable(evutil_socket_t, short, void *argument)
{
    struct stream *stream = argument;
    enum transfer outcome = stream->broken ? TRANSFER_FAILED : receive(stream);

    if (outcome == TRANSFER_MOVED) {
        stream->handler(stream, STREAM_RECEIVED);
    } else if (outcome == TRANSFER_BLOCKED) {
        stream_consume(stream, 0);
    } else {
        stream->broken = true;
        event_del(&stream->readable);
        stream->handler(stream, STREAM_CLOSED);
    }
}

static void stop_waiting(struct stream *stream)
{
    if (stream->writable)
        event_free(stream->writable);
    stream->writable = nullptr;
}

static void give_up(struct stream *stream)
{
    stop_waiting(stream);
    loop_reclaim(stream->loop, &stream->out);
    if (!stream->broken)
        event_active(&stream->readable, EV_READ, 0);
    stream->broken = true;
}

static enum transfer send_all(struct stream *stream)
{
    enum transfer outcome = stream->out.failed || stream->broken ? TRANSFER_FAILED : TRANSFER_MOVED;

    while (outcome == TRANSFER_MOVED && buffer_size(&stream->out)) {
        struct slice bytes = buffer_slice(&stream->out);
        size_t moved = 0;
        if (stream->tls)
            outcome =
                tls_outcome(stream->tls, SSL_write_ex(stream->tls, bytes.data, bytes.size, &moved));
        else
            outcome = plain_outcome(send(stream->fd, bytes.data, bytes.size, MSG_NOSIGNAL), &moved);
        buffer_consume(&stream->out, moved);
    }
    if (outcome == TRANSFER_MOVED)
        loop_reclaim(stream->loop, &stream->out);
    else if (outcome == TRANSFER_FAILED)
        give_up(stream);
    return outcome;
}

static void on_writable(evutil_socket_t, short, void *argument)
{
    struct stream *stream = argument;

    if (send_all(stream) != TRANSFER_MOVED)
        return;
    stop_waiting(stream);
    stream->handler(stream, STREAM_DRAINED);
}

void stream_flush(struct stream *stream)
{
    if (stream->writable || send_all(stream) != TRANSFER_BLOCKED)
        return;
    stream->writable =
        event_new(loop_base(stream->loop), stream->fd, EV_WRITE | EV_PERSIST, on_writable, stream);
    if (!stream->writable || event_add(stream->writable, nullptr) < 0)
        give_up(stream);
}

bool stream_attach(struct stream *stream, struct loop *loop, stream_handler *handler)
{
    stream->loop = loop;
    stream->handler = handler;
    stream->paused = false;
    if (stream->tls) {
        SSL_set_mode(stream->tls,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
        SSL_set_read_ahead(stream->tls, 1);
    }
    event_assign(&stream->readable, loop_base(loop), stream->fd, EV_READ | EV_PERSIST, on_readable,
                 stream);
    /* In this order: libevent does not register an event that is already active. */
    if (event_add(&stream->readable, nullptr) < 0)
        return false;
    if (stream->broken || (stream->tls && SSL_has_pending(stream->tls)))
        event_active(&stream->readable, EV_READ, 0);
    return true;
}

void stream_try_read(struct stream *stream)
{
    event_active(&stream->readable, EV_READ, 0);
}

void stream_detach(struct stream *stream)
{
    if (!stream->loop)
        return;
    stop_waiting(stream);
    event_del(&stream->readable);
    stream->loop = nullptr;
}

bool stream_move(struct stream *to, struct stream *from, stream_handler *handler)
{
    stop_waiting(from);
    *to = *from;
    /* While both watch the socket, neither change needs a system call. */
    bool attached = stream_attach(to, from->loop, handler);
    stream_detach(from);
    *from = (struct stream){.fd = -1};
    return attached;
}

void stream_clear(struct stream *stream)
{
    if (stream->loop) {
        loop_reclaim(stream->loop, &stream->in);
        loop_reclaim(stream->loop, &stream->out);
    }
    stream_detach(stream);
    buffer_clear(&stream->in);
    buffer_clear(&stream->out);
}

void stream_close(struct stream *stream)
{
    stream_clear(stream);
    if (stream->tls && !stream->broken && SSL_is_init_finished(stream->tls))
        (void)tls_outcome(stream->tls, SSL_shutdown(stream->tls));
    SSL_free(stream->tls);
    stream->tls = nullptr;
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = -1;
}

struct buffer *stream_output(struct stream *stream)
{
    loop_lend(stream->loop, &stream->out);
    return &stream->out;
}

void stream_consume(struct stream *stream, size_t size)
{
    buffer_consume(&stream->in, size);
    if (buffer_size(&stream->in) == 0 && stream->loop)
        loop_reclaim(stream->loop, &stream->in);
}

void stream_pause(struct stream *stream, bool paused)
{
    if (paused == stream->paused || stream->broken)
        return;
    stream->paused = paused;
    if (paused)
        event_del(&stream->readable);
    else if (event_add(&stream->readable, nullptr) < 0)
        give_up(stream);
}
