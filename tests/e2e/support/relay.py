"""A network that fails on demand, between the proxy and a Source."""

import contextlib
import socket
import threading

from .system import reset_on_close


class Relay:
    """Passes connections from its own `port` to a server on loopback. `accepted` counts them."""

    def __init__(self, server_port):
        self.accepted = 0
        self.cuts = 0
        self._server = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._clients = set()
        self._allowance = None
        self._trigger = None
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()
        self.thaw()

    def freeze(self):
        """Goes on accepting, but passes nothing on, not even a close: as a stopped server does."""
        self._flowing.clear()

    def freeze_at(self, text):
        """Freezes when the proxy next sends these bytes, which the server then does not get."""
        self._trigger = text

    @property
    def is_frozen(self):
        return not self._flowing.is_set()

    def thaw(self):
        self._trigger = None
        self._flowing.set()

    @contextlib.contextmanager
    def frozen(self):
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def cut_after(self, size, reset=False):
        """Passes on `size` more bytes from the server, and ends the connection that has the next.

        It does so once, and adds to `cuts`.
        """
        with self._lock:
            self._allowance = (size, reset)

    def reset(self):
        """Ends every open connection with a TCP reset."""
        with self._lock:
            for client in self._clients:
                self._end(client, reset=True)

    @staticmethod
    def _end(client, reset):
        """Wakes the thread that reads the socket, which then closes it."""
        with contextlib.suppress(OSError):
            if reset:
                reset_on_close(client)
            client.shutdown(socket.SHUT_RD)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with self._lock:
                    self.accepted += 1
                    self._clients.add(client)
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        with client, socket.socket() as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if server.connect_ex(self._server) == 0:
                replies = threading.Thread(target=self._reply, args=[server, client], daemon=True)
                replies.start()
                self._ask(client, server)
                replies.join()
            with self._lock:
                self._clients.remove(client)

    def _ask(self, client, server):
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                if (trigger := self._trigger) and trigger in data:
                    self.freeze()
                self._flowing.wait()
                server.sendall(data)
        self._flowing.wait()
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    def _reply(self, server, client):
        reset = None
        with contextlib.suppress(OSError):
            while reset is None and (data := server.recv(1 << 16)):
                self._flowing.wait()
                data, reset = self._ration(data)
                client.sendall(data)
        self._flowing.wait()
        self._end(client, reset)

    def _ration(self, data):
        """What may pass; and None, or whether the cut that follows is a reset."""
        with self._lock:
            if not self._allowance:
                return data, None
            size, reset = self._allowance
            if len(data) <= size:
                self._allowance = (size - len(data), reset)
                return data, None
            self._allowance = None
            self.cuts += 1
            return data[:size], reset
