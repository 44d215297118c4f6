"""Paths, ports, processes and waiting."""

import os
import socket
import struct
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
GUARD = ROOT / "tests" / "guard"

KIB, MIB = 2**10, 2**20

# The longest that anything may take before it counts as a hang, on a busy machine.
PATIENCE = 30

# Drivers read these, and would carry a developer's own settings into the tests.
for name in [name for name in os.environ if name.startswith("PG")]:
    del os.environ[name]

_reservations = []


def free_port():
    """A loopback port that no other test is given. A server binds it with SO_REUSEADDR."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    _reservations.append(reservation)
    return reservation.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def reset_on_close(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def wait_until(condition, what, seconds=PATIENCE):
    """Returns the first true result of condition(). `what` completes "waiting until ..."."""
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() > deadline
        if result := condition():
            return result
        assert not late, f"gave up after {seconds} s of waiting until {what}"
        time.sleep(0.02)


def run(*command, env=None, check=True, timeout=2 * PATIENCE, **options):
    """Runs a program with `env` added to the environment, and captures its output as text."""
    done = subprocess.run([str(word) for word in command], env={**os.environ, **(env or {})},
                          capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return done
