"""SQLite files for Sources."""

import contextlib
import sqlite3

from .system import GUARD


def change_sqlite(path, script):
    with contextlib.closing(sqlite3.connect(path)) as conn:
        conn.executescript("PRAGMA synchronous = OFF;" + script)


def create_sqlite(path):
    change_sqlite(path, (GUARD / "schema-sqlite.sql").read_text(encoding="utf-8"))
    return path


def sqlite_source(path, **fields):
    return {"adapter": "sqlite", "path": str(path), **fields}
