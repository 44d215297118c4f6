"""A raw client of PostgreSQL's protocol, for what drivers hide or will not send.

    with proxy.wire("postgres") as wire:
        replies = wire.exchange(parse("SELECT $1"), bind(["a"]), execute(), SYNC)
        assert (replies.types, replies.rows, replies.status) == ("12DCZ", [(b"a",)], "I")
"""

import base64
import hashlib
import hmac
import io
import secrets
import selectors
import socket
import struct
from typing import NamedTuple

from .system import PATIENCE

VERSION_3_0 = 3 << 16
SSL_REQUEST = struct.pack("!ii", 8, 80877103)
GSSENC_REQUEST = struct.pack("!ii", 8, 80877104)


def _bytes(text):
    return text if isinstance(text, bytes) else str(text).encode()


def _string(text):
    return _bytes(text) + b"\0"


def _counted(code, items):
    return struct.pack(f"!H{len(items)}{code}", len(items), *items)


def _value(value):
    if value is None:
        return struct.pack("!i", -1)
    return struct.pack("!i", len(_bytes(value))) + _bytes(value)


def message(kind, body=b""):
    return _bytes(kind) + struct.pack("!i", len(body) + 4) + body


def startup(pairs, version=VERSION_3_0):
    strings = b"".join(_string(name) + _string(value) for name, value in pairs)
    return message("", struct.pack("!i", version) + strings + b"\0")


def query(sql):
    return message("Q", _string(sql))


def parse(sql, name="", types=()):
    return message("P", _string(name) + _string(sql) + _counted("I", types))


def bind(values=(), statement="", portal="", formats=(), results=()):
    return message("B", _string(portal) + _string(statement) + _counted("h", formats)
                   + struct.pack("!H", len(values)) + b"".join(map(_value, values))
                   + _counted("h", results))


def describe(kind, name=""):
    return message("D", _string(kind + name))


def execute(portal="", limit=0):
    return message("E", _string(portal) + struct.pack("!i", limit))


def close(kind, name=""):
    return message("C", _string(kind + name))


def function_call(oid, values=()):
    return message("F", struct.pack("!IHH", oid, 0, len(values))
                   + b"".join(map(_value, values)) + struct.pack("!h", 0))


def unnamed(sql, values=(), results=()):
    """One statement by the extended protocol, as libpq sends it, less the Sync."""
    return parse(sql) + bind(values, results=results) + describe("P") + execute()


FLUSH = message("H")
SYNC = message("S")


class Column(NamedTuple):
    name: str
    table: int
    number: int
    type: int
    size: int
    modifier: int
    format: int


class Message(NamedTuple):
    type: str
    body: bytes

    @property
    def strings(self):
        return self.body.decode(errors="replace").split("\0")[:-1]

    @property
    def fields(self):
        """Of an ErrorResponse or a NoticeResponse, by their one-letter codes."""
        return {field[0]: field[1:] for field in self.strings if field}

    @property
    def values(self):
        """Of a DataRow."""
        body = io.BytesIO(self.body)
        sizes = (int.from_bytes(body.read(4), "big", signed=True)
                 for _ in range(int.from_bytes(body.read(2), "big")))
        return tuple(None if size < 0 else body.read(size) for size in sizes)

    @property
    def columns(self):
        """Of a RowDescription."""
        columns, rest = [], self.body[2:]
        while rest:
            name, _, rest = rest.partition(b"\0")
            columns.append(Column(name.decode(), *struct.unpack("!IhIhih", rest[:18])))
            rest = rest[18:]
        return columns


class Replies(list):
    """Messages from the server, in order."""

    def of(self, kind):
        return [reply for reply in self if reply.type == kind]

    @property
    def types(self):
        return "".join(reply.type for reply in self)

    @property
    def rows(self):
        return [reply.values for reply in self.of("D")]

    @property
    def tags(self):
        return [reply.strings[0] for reply in self.of("C")]

    @property
    def parameters(self):
        return dict(reply.strings for reply in self.of("S"))

    @property
    def error(self):
        """The fields of the first error, or None."""
        return next((reply.fields for reply in self.of("E")), None)

    @property
    def sqlstate(self):
        return self.error and self.error["C"]

    @property
    def status(self):
        return self.of("Z")[-1].body.decode()

    def outline(self):
        """What two servers must agree on: all but the wording of errors and notices."""
        details = {
            "C": lambda reply: reply.strings,
            "D": lambda reply: reply.values,
            "E": lambda reply: reply.fields["C"],
            "N": lambda reply: reply.fields["C"],
            "T": lambda reply: [tuple(column) for column in reply.columns],
        }
        return [(reply.type, details.get(reply.type, lambda reply: reply.body)(reply))
                for reply in self if reply.type != "S"] + sorted(self.parameters.items())


class Wire:
    def __init__(self, host, port, source=None):
        self.address = (host, port)
        self.source = source  # the address to connect from
        self.socket = socket.create_connection(self.address, PATIENCE, source and (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.greeting = Replies()  # all that the login brought

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def receive(self, size):
        """Exactly `size` bytes, or fewer if the server closes first."""
        data = bytearray()
        try:
            while len(data) < size and (more := self.socket.recv(size - len(data))):
                data += more
        except ConnectionResetError:
            pass
        return bytes(data)

    def read(self):
        """The next message, or None if the server has closed."""
        header = self.receive(5)
        if len(header) < 5:
            return None
        return Message(chr(header[0]), self.receive(int.from_bytes(header[1:], "big") - 4))

    def read_until(self, kinds="Z"):
        """Messages up to the first whose type is in `kinds`, or until the server closes."""
        replies = Replies()
        while reply := self.read():
            replies.append(reply)
            if reply.type in kinds:
                break
        return replies

    def exchange(self, *messages, until="Z"):
        self.send(*messages)
        return self.read_until(until)

    def simple(self, sql):
        return self.exchange(query(sql))

    def extended(self, sql, values=(), results=()):
        return self.exchange(unnamed(sql, values, results), SYNC)

    def start_tls(self, context):
        self.send(SSL_REQUEST)
        assert self.receive(1) == b"S"
        self.socket = context.wrap_socket(self.socket, server_hostname=self.address[0])

    def login(self, pairs, password=None, version=VERSION_3_0):
        """Sends a startup packet and answers what is asked. The replies may end in an error."""
        self.send(startup(pairs, version))
        nonce = secrets.token_hex(12)
        while reply := self.read():
            self.greeting.append(reply)
            if reply.type in "EZ":
                break
            if reply.type == "R":
                self._authenticate(reply.body, password, nonce)
        return self.greeting

    def _authenticate(self, request, password, nonce):
        code = int.from_bytes(request[:4], "big")
        first = f"n=,r={nonce}"
        if code == 3:
            self.send(message("p", _string(password)))
        elif code == 10:
            self.send(message("p", _string("SCRAM-SHA-256") + _value("n,," + first)))
        elif code == 11:
            self.send(message("p", _scram_final(password, first, request[4:].decode())))

    def has_replied(self):
        """Whether bytes are waiting, on a connection without TLS."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.socket, selectors.EVENT_READ)
            return bool(selector.select(0))

    @property
    def key(self):
        return self.greeting.of("K")[0].body

    def cancel(self, key=None, tls_context=None):
        """Sends a CancelRequest, and waits for the server to close that socket, as libpq does."""
        with Wire(*self.address, self.source) as other:
            if tls_context:
                other.start_tls(tls_context)
            other.send(message("", struct.pack("!i", 80877102) + (key or self.key)))
            other.receive(1)


def _scram_final(password, client_first, server_first):
    offer = dict(part.split("=", 1) for part in server_first.split(","))
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(offer["s"]),
                                 int(offer["i"]))
    key = hmac.digest(salted, b"Client Key", "sha256")
    final = f"c=biws,r={offer['r']}"
    signature = hmac.digest(hashlib.sha256(key).digest(),
                            f"{client_first},{server_first},{final}".encode(), "sha256")
    return f"{final},p=".encode() + base64.b64encode(bytes(a ^ b for a, b in zip(key, signature)))
