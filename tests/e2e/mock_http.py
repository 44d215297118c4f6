"""A JSON API on loopback, for HTTP Sources.

    with MockHttp() as api:
        api.routes["/v1/orders/o1"] = {"status": "delivered"}
        api.routes["/v1/busy"] = Reply(status=503, headers={"Retry-After": "1"})
        api.routes["/v1/flaky"] = in_turn(Reply(status=503), {"status": "delivered"})
        api.routes["/v1/search"] = lambda request: [request.json]
        proxy = start_proxy({"api": api.source()})

A route's key is a request's whole target or its path, as sent. Any other is a 404.
"""

import contextlib
import dataclasses
import http.server
import json
import socket
import socketserver
import ssl
import threading


@dataclasses.dataclass
class Reply:
    """`body` is bytes, sent as they are; an iterator of bytes, sent in chunks; or data for JSON."""

    body: object = b""
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)
    delay: float = 0


@dataclasses.dataclass
class Raw:
    """Bytes in place of a reply, after which the connection is closed."""

    data: bytes = b""


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: object
    body: bytes
    connection: int  # the client's port

    @property
    def json(self):
        return json.loads(self.body)


def in_turn(*replies):
    """A route that gives each reply once, and then the last for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.requestline.split()[1], self.headers, body,
                          self.client_address[1])
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if isinstance(reply, Raw):
            self.wfile.write(reply.data)
            self.close_connection = True
        else:
            self.send(reply if isinstance(reply, Reply) else Reply(reply))

    do_GET = do_HEAD = do_POST = do_DELETE = do_CONNECT = serve

    def send(self, reply):
        self.server.closing.wait(reply.delay)
        body = reply.body
        chunked = hasattr(body, "__next__")
        if not chunked and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(body)}
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if chunked:
            for chunk in filter(None, body):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        elif self.command != "HEAD":
            self.wfile.write(body)


class MockHttp(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made. `certificates` is a folder that `groundwire cert` made."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, routes=None, certificates=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.routes = dict(routes or {})
        self.requests = []
        self.closing = threading.Event()  # ends every delay
        self._sockets = []
        self._tls = certificates and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificates:
            self._tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
        self.url = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def source(self, **fields):
        return {"adapter": "http", "base_url": self.url, **fields}

    def answer(self, request):
        path = request.target.partition("?")[0]
        route = self.routes.get(request.target, self.routes.get(path, Reply({}, 404)))
        return route(request) if callable(route) else route

    def hang_up(self):
        """Closes every connection, as a server does with idle ones."""
        while self._sockets:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._sockets.pop(), socket.SHUT_RDWR)

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            with self._tls.wrap_socket(request, server_side=True) if self._tls else request as peer:
                self._sockets.append(peer)
                super().finish_request(peer, client_address)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        self.hang_up()

    def __exit__(self, *_):
        self.close()
