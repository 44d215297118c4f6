"""Where a client connects: a database of PostgreSQL's, or a Source behind a proxy."""

import contextlib
import dataclasses
import re
import ssl
from urllib.parse import quote, urlencode

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from .system import PATIENCE
from .wire import Wire


def escape_options(settings):
    """Spells a dictionary as the `options` startup parameter. Text is taken as already spelt."""
    if isinstance(settings, str):
        return settings
    return " ".join("-c " + re.sub(r"([\\\s])", r"\\\1", f"{name}={value}", flags=re.ASCII)
                    for name, value in settings.items())


@contextlib.contextmanager
def raises(sqlstate):
    """Expects a Psycopg error with this SQLSTATE. Yields pytest's record of it."""
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    assert caught.value.sqlstate == sqlstate, caught.value


@dataclasses.dataclass(frozen=True)
class Endpoint:
    port: int
    dbname: str
    user: str
    password: str
    ca: str = None  # with one, connections are verify-full; without, in clear
    host: str = "127.0.0.1"

    def keywords(self, options=None, **more):
        """libpq's keywords. `options` may be a dictionary; a keyword set to None is left out."""
        keywords = {
            "host": self.host, "port": self.port, "dbname": self.dbname, "user": self.user,
            "password": self.password, "sslmode": "verify-full" if self.ca else "disable",
            "sslrootcert": self.ca, "options": escape_options(options) if options else None,
            "connect_timeout": PATIENCE, **more,
        }
        return {name: value for name, value in keywords.items() if value is not None}

    def dsn(self, **keywords):
        return make_conninfo(**self.keywords(**keywords))

    def url(self, scheme="postgresql", **keywords):
        rest = self.keywords(**keywords)
        user, password, host, port, dbname = (
            quote(str(rest.pop(name)), safe="")
            for name in ("user", "password", "host", "port", "dbname"))
        query = urlencode(rest, quote_via=quote)
        return f"{scheme}://{user}:{password}@{host}:{port}/{dbname}?{query}"

    def connect(self, autocommit=True, **keywords):
        """A Psycopg 3 connection. Unlike Psycopg's own default, it is in autocommit."""
        return psycopg.connect(self.dsn(**keywords), autocommit=autocommit)

    def query(self, sql, parameters=None):
        """Runs SQL on a connection of its own, and returns the rows, if it has any."""
        with self.connect() as conn:
            cursor = conn.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None

    def tls_context(self):
        return ssl.create_default_context(cafile=self.ca) if self.ca else None

    def asyncpg_keywords(self, settings=None):
        """For asyncpg.connect() and create_pool(). `settings` become startup parameters."""
        return {"host": self.host, "port": self.port, "database": self.dbname, "user": self.user,
                "password": self.password, "ssl": self.tls_context() or False,
                "server_settings": settings}

    @property
    def identity(self):
        return [("user", self.user), ("database", self.dbname)]

    def refusal(self, *pairs):
        """The error fields of a login that must fail, given further startup parameters."""
        with Wire(self.host, self.port) as wire:
            replies = wire.login([*self.identity, *pairs], self.password)
        assert replies.error, f"it logged in: {replies}"
        return replies.error

    def wire(self, startup=None, tls=False):
        """A raw client that has logged in, with `startup` as further startup parameters."""
        wire = Wire(self.host, self.port)
        if tls:
            wire.start_tls(self.tls_context())
        replies = wire.login([*self.identity, *(startup or {}).items()], self.password)
        assert replies.error is None, replies
        return wire
