"""Makes allocations fail in a running proxy: its own, and those of its libraries."""

import contextlib
import mmap
from pathlib import Path

from .process import asan_env
from .system import run

FIRST, LAST, ONE_IN, COUNT, FAILURES = range(5)  # as in scarcity.c


class Scarcity:
    """Start the proxy with `env`."""

    def __init__(self, folder):
        library, plan = folder / "scarcity.so", folder / "plan"
        run("cc", "-D_GNU_SOURCE", "-O1", "-fno-omit-frame-pointer", "-shared", "-fPIC",
            "-o", library, Path(__file__).with_suffix(".c"))
        plan.write_bytes(bytes(8 * (FAILURES + 1)))
        with open(plan, "r+b") as file:
            self._plan = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self.env = {"LD_PRELOAD": str(library), "SCARCITY": str(plan),
                    **asan_env("verify_asan_link_order=0")}

    @property
    def failures(self):
        return self._plan[FAILURES]

    @contextlib.contextmanager
    def failing(self, nth=1, lasting=False, one_in=1):
        """Fails the nth allocation from now; with `lasting`, one in `one_in` from there on."""
        first = self._plan[COUNT] + nth
        self._plan[LAST], self._plan[ONE_IN] = 2**63 if lasting else first, one_in
        self._plan[FIRST] = first
        try:
            yield
        finally:
            self._plan[FIRST] = 0
