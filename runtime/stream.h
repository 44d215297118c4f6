/* A non-blocking socket, plain or under TLS, with buffers that exist only while they hold bytes. */
#pragma once

#include "runtime/loop.h"

#include <openssl/types.h>

struct stream;

enum stream_event {
    STREAM_RECEIVED, /* `in` has grown */
    STREAM_DRAINED,  /* `out` was waiting for the peer, and is now empty */
    STREAM_CLOSED,   /* by the peer, or by a failure; nothing more is reported */
};

/* It may detach or close the stream, but must free it no sooner than loop_defer() would. */
typedef void stream_handler(struct stream *stream, enum stream_event event);

struct stream {
    int fd;
    bool paused;
    bool broken;
    SSL *tls; /* NULL for plaintext. Its owner finishes the handshake first. */
    struct buffer in;
    struct buffer out;
    struct loop *loop;
    stream_handler *handler;
    struct event readable;
    struct event *writable; /* only while `out` waits for the peer */
};

/* Starts reading, on this thread's loop. Set `fd` and `tls` on a zeroed stream first. */
[[nodiscard]] bool stream_attach(struct stream *stream, struct loop *loop, stream_handler *handler);
/* Reads later in this turn, without waiting to hear that there is input. */
void stream_try_read(struct stream *stream);
/* Stops all events. The struct, with its buffers, may then be copied or go to another loop. */
void stream_detach(struct stream *stream);
/* Hands an attached stream, buffers and all, to another owner on its loop. Closes `from`'s part. */
[[nodiscard]] bool stream_move(struct stream *to, struct stream *from, stream_handler *handler);
/* Detaches, and frees the buffers. The socket and `tls` stay the caller's. */
void stream_clear(struct stream *stream);
/* Clears the stream, frees `tls` and closes the socket. Harmless the second time. */
void stream_close(struct stream *stream);

/* `out`, ready for writing. */
struct buffer *stream_output(struct stream *stream);
/* Sends what the peer will take now, and the rest later. A failure is reported in a later event. */
void stream_flush(struct stream *stream);

/* Drops bytes from the front of `in`. Slices of it stay valid until then, or the next event. */
void stream_consume(struct stream *stream, size_t size);
/* Stops or resumes reading. */
void stream_pause(struct stream *stream, bool paused);
