"""A proxy with its console on, and a client of the console's API."""

import contextlib
import http.client
import json
import ssl
from collections import namedtuple

from .proxy import PASSWORD
from .system import PATIENCE, free_port, is_listening, wait_until

Answer = namedtuple("Answer", "status headers text")


def faults(answer):
    """The faults of a refusal, as (place, message)."""
    assert answer.status >= 400, answer.text
    return [(fault.get("place"), fault["message"]) for fault in json.loads(answer.text)["faults"]]


class Console:
    """Starts a proxy with an agent and two admins. The keywords are start_proxy's."""

    def __init__(self, start_proxy, sources=None, settings=None, tls=False, exposed=False,
                 **keywords):
        self.port = free_port()
        host = "0.0.0.0" if exposed else "127.0.0.1"
        ours = {"http_listen": f"{host}:{self.port}", "console_file": "console.yaml"}
        users = {"agent": {}, "admin": {"admin": True}, "operator": {"admin": True}}
        self.proxy = start_proxy(sources, tls=tls, settings=ours | (settings or {}), users=users,
                                 **keywords)
        wait_until(lambda: is_listening(self.port), "the console listens")
        self.file = self.proxy.folder / "console.yaml"
        self.scheme = "https" if tls and exposed else "http"
        self.origin = f"{self.scheme}://127.0.0.1:{self.port}"
        self.cookie = None

    def send(self, path, body=None, headers=None):
        """A GET, or with a body a POST, as the page would send. None drops a header."""
        usual = {"Cookie": self.cookie, "Origin": self.origin, "Content-Type": "application/json"}
        headers = {name: value for name, value in (usual | (headers or {})).items() if value}
        conn = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        if self.scheme == "https":
            context = ssl.create_default_context(cafile=self.proxy.certificates / "ca.crt")
            conn.connect()
            conn.sock = context.wrap_socket(conn.sock, server_hostname="localhost")
        text = json.dumps(body) if isinstance(body, dict) else body
        conn.request("GET" if body is None else "POST", path, text, headers)
        return conn

    def call(self, *request, **keywords):
        with contextlib.closing(self.send(*request, **keywords)) as conn:
            response = conn.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def ask(self, path, body=None):
        answer = self.call(path, body)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def log_in(self, user="admin", password=PASSWORD):
        answer = self.call("/api/login", {"user": user, "password": password})
        if answer.status == 200:
            self.cookie = answer.headers["Set-Cookie"].split(";")[0]
        return answer

    def entry(self, part, name):
        """From the catalog's "sources" or "rules"; {} if it is not there."""
        return next((each for each in self.ask("/api/catalog")[part] if each["name"] == name), {})

    def save(self, part, name, body):
        """Adds or replaces an entry; or, for None, removes it."""
        revision = self.entry(part, name).get("revision")
        return self.call(f"/api/{part}", {"name": name, "body": body, "revision": revision})
