"""What a running proxy uses, and caps on that."""

import contextlib
import functools
import math
import os
import resource
import signal
from pathlib import Path

from .proxy import executable


@functools.cache
def is_sanitized():
    """A sanitizer reserves terabytes of addresses, keeps freed memory, and finds leaks itself."""
    code = executable().read_bytes()
    return b"__asan_init" in code or b"__tsan_init" in code


def asan_env(option):
    """An environment that adds one option to AddressSanitizer's."""
    return {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{option}"}


def descriptors(proxy):
    return len(os.listdir(f"/proc/{proxy.process.pid}/fd"))


def sockets(proxy):
    count = 0
    for descriptor in Path(f"/proc/{proxy.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(descriptor).startswith("socket:")
    return count


def threads(proxy):
    return len(os.listdir(f"/proc/{proxy.process.pid}/task"))


def memory(proxy, field="VmRSS"):
    """Resident bytes; or with "VmHWM", the most that there have been. A sanitizer adds to both."""
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def cpu_seconds(proxy):
    fields = Path(f"/proc/{proxy.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def capped(proxy, growth=math.inf, peak=math.inf, seconds=math.inf):
    """Caps the bytes that a block adds, the most that there have ever been, and its CPU time.

    All are what the proxy itself uses, so a busy machine does not move them.
    """
    resident, used = memory(proxy), cpu_seconds(proxy)
    yield
    assert memory(proxy, "VmHWM") < min(resident + growth, peak)
    assert cpu_seconds(proxy) - used < seconds


@contextlib.contextmanager
def limited(proxy, kind, most):
    """Lowers a limit such as resource.RLIMIT_NOFILE."""
    limits = resource.prlimit(proxy.process.pid, kind)
    resource.prlimit(proxy.process.pid, kind, (most, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(proxy.process.pid, kind, limits)


@contextlib.contextmanager
def stopped(server):
    """Its process stands still, so all that is sent to it meanwhile arrives together."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
