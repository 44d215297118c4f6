"""How to put any value into the `options` startup parameter.

The server splits `options` at whitespace and removes one backslash before any character. Quotes
mean nothing there. Unescaped, a context value with a space in it could add a setting of its own.

Start `groundwire demo`, put its connection string in GROUNDWIRE_DSN, and run:

    python3 examples/options.py "Bo O'Neill -c ground.expect=any"
"""

import os
import re
import sys
from collections.abc import Mapping

import psycopg


def escape(value: str) -> str:
    """Puts a backslash before each backslash and each ASCII whitespace character."""
    if "\0" in value:
        raise ValueError("a startup parameter cannot hold a zero byte")
    return re.sub(r"([\\\s])", r"\\\1", value, flags=re.ASCII)


def startup_options(settings: Mapping[str, str]) -> str:
    """Pass the result as the keyword `options`. In a URL, apply urllib.parse.quote(safe="") too."""
    return " ".join(f"-c {name}={escape(value)}" for name, value in settings.items())


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: options.py VALUE")
    name = sys.argv[1]
    options = startup_options({"ground.match": "name=ctx.name", "ground.ctx.name": name})
    with psycopg.connect(os.environ["GROUNDWIRE_DSN"], options=options) as conn:
        # This passes only if the context arrived exactly as the bound parameter does.
        conn.execute("SELECT %s::text AS name FROM orders LIMIT 1", [name])
    print(f"arrived unchanged: {options}")


if __name__ == "__main__":
    main()
