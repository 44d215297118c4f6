"""Running contenders turn by turn, and pgbench as one way to measure them."""

import dataclasses
import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence

from servers import ORDERS, Rig

PICK = f"\\set id random(1, {ORDERS})\n"
LOOKUP = "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = :id;\n"
JOIN = ("SELECT c.name, o.status, o.refundable_balance FROM orders o "
        "JOIN customers c USING (customer_id) WHERE o.order_id = :id;\n")


def in_transaction(statement: str) -> str:
    return f"BEGIN;\n{statement}ROLLBACK;\n"


@dataclasses.dataclass(frozen=True)
class Figure:
    """One row of a table. The ratio compares `ours` with `peer`, so that above 1 is better."""

    name: str
    unit: str
    values: Mapping[str, float]
    peer: str = "PgBouncer"
    ours: str = "Groundwire"
    target: str = ""

    @property
    def ratio(self) -> float:
        ratio = self.values[self.ours] / self.values[self.peer]
        return ratio if self.unit.endswith("/s") else 1 / ratio


@dataclasses.dataclass(frozen=True)
class Bench:
    rig: Rig
    rounds: int
    seconds: int
    wanted: Callable[[str], bool]

    def medians(self, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Each takes one turn in every round, so that all meet the same conditions."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, measure in contenders.items():
                samples[name].append(measure())
        return {name: statistics.median(values) for name, values in samples.items()}

    def run_pgbench(self, dsn: str, scripts: Sequence[tuple[str, int]], clients: int, mode: str,
                    options: Sequence[str] = ()) -> str:
        """Runs weighted scripts, and returns the report. Any error ends the benchmark."""
        seconds = self.seconds + clients // 1500  # pgbench's time includes connecting
        command = [str(self.rig.bin / "pgbench"), "-n", "-M", mode, "-c", str(clients), "-j",
                   str(min(clients, max(1, (os.cpu_count() or 2) // 2))), "-T", str(seconds)]
        for number, (script, weight) in enumerate(scripts):
            path = self.rig.folder / f"script-{number}.sql"
            path.write_text(PICK + script)
            command += ["-f", f"{path}@{weight}"]
        done = subprocess.run([*command, *options, dsn], text=True, capture_output=True,
                              cwd=self.rig.folder)
        if done.returncode != 0:
            raise SystemExit(f"pgbench failed:\n{done.stderr[-2000:]}")
        return done.stdout

    def pgbench(self, dsn: str, script: str, clients: int = 32, mode: str = "extended",
                options: Sequence[str] = ()) -> Callable[[], float]:
        """A contender that measures transactions a second."""
        def measure() -> float:
            report = self.run_pgbench(dsn, [(script, 1)], clients, mode, options)
            return float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0])
        return measure


Suite = Callable[[Bench], Iterator[Figure]]
