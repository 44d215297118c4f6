"""The executable under test, and a running proxy."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from .endpoint import Endpoint
from .system import PATIENCE, free_port, is_listening, run, wait_until

PASSWORD = "agent-test-password"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def executable():
    path = Path(os.environ.get("GROUNDWIRE", "")).resolve()
    assert path.is_file(), "set GROUNDWIRE to the executable, or run scripts/test"
    return path


def groundwire(*arguments, **options):
    """Runs a command to its end, with the options of run(). The caller checks `returncode`."""
    done = run(executable(), *arguments, check=False, **options)
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done


def _ini_value(value):
    if isinstance(value, bool):
        return str(value).lower()
    return ", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def _ini_section(title, keys):
    lines = [f"{key} = {_ini_value(value)}\n" for key, value in keys.items() if value is not None]
    return f"[{title}]\n{''.join(lines)}\n"


class Proxy:
    """A configuration in `folder`, and after start() the process that serves it.

    `sources` and `rules` are the two maps of grounding.yaml, and `settings` the keys of [proxy].
    `users` maps names to their keys, and defaults to one, "agent". Unless a user's keys say
    otherwise, it has PASSWORD and every Source. A key set to None is left out.
    `env` is added to the environment of the process.
    """

    def __init__(self, folder, certificates, sources=None, rules=None, users=None, settings=None,
                 env=None):
        self.folder = folder
        self.certificates = certificates
        self.sources = sources or {}
        self.rules = rules or {}
        self.users = users or {"agent": {}}
        self.settings = settings or {}
        self.env = env or {}
        self.port = free_port()
        self.ini = folder / "groundwire.ini"
        self.process = None
        self.write_configuration()

    def write_configuration(self):
        """Writes the files from this object's attributes, which a test may have changed."""
        settings = {"listen": f"127.0.0.1:{self.port}", "workers": 2, "grounding": "grounding.yaml"}
        if self.certificates:
            settings["tls_cert"] = self.certificates / "server.crt"
            settings["tls_key"] = self.certificates / "server.key"
        user = {"password": PASSWORD, "sources": list(self.sources) or None}
        sections = [_ini_section("proxy", settings | self.settings)]
        sections += [_ini_section(f"user {name}", user | keys) for name, keys in self.users.items()]
        self.ini.write_text("".join(sections), encoding="utf-8")
        grounding = {"sources": self.sources, "rules": self.rules}
        (self.folder / "grounding.yaml").write_text(
            json.dumps(grounding, indent=2, ensure_ascii=False, default=str), encoding="utf-8")

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [executable(), "serve", "-c", self.ini], env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port),
                   "the proxy listens")
        assert self.process.poll() is None, self.log()

    def stop(self):
        """Sends SIGTERM, and requires a clean end. Stopping twice is harmless."""
        process, self.process = self.process, None
        if not process:
            return
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        log = self.log()
        if process.returncode != 0 or SANITIZER_REPORT.search(log):
            raise AssertionError(f"the proxy ended with {process.returncode}:\n{log[-8000:]}")

    def reload(self, admin="operator"):
        """Writes the files, and sends RELOAD."""
        self.write_configuration()
        self.endpoint("groundwire", admin).query("RELOAD")

    def log(self):
        """What the process has written to stdout and stderr."""
        return (self.folder / "log").read_text(errors="replace")

    def endpoint(self, dbname=None, user=None):
        """By default the first Source, as the first user."""
        user = user or next(iter(self.users))
        return Endpoint(self.port, dbname or next(iter(self.sources), "groundwire"), user,
                        self.users.get(user, {}).get("password", PASSWORD),
                        self.certificates and str(self.certificates / "ca.crt"))

    def dsn(self, dbname=None, user=None, **keywords):
        return self.endpoint(dbname, user).dsn(**keywords)

    def connect(self, dbname=None, user=None, **keywords):
        return self.endpoint(dbname, user).connect(**keywords)

    def wire(self, dbname=None, user=None, **options):
        return self.endpoint(dbname, user).wire(**options)
