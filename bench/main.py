"""Measures every figure in docs/performance.md, and prints them as Markdown tables."""

import argparse
import contextlib
import os
import re
import resource
from pathlib import Path

import chart
import versus
import wide
from measure import Bench, Figure, Suite
from servers import Rig

HEADLINE = "Against PgBouncer"
TABLES: dict[str, list[Suite]] = {HEADLINE: list(versus.SUITES), "Going wide": wide.SUITES}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(figure: Figure) -> str:
    others = ", ".join(f"{name} {number(value)}" for name, value in figure.values.items()
                       if name != figure.ours)
    return (f"| {figure.name} | {number(figure.values[figure.ours])} {figure.unit} | {others} "
            f"| {figure.ratio:.2f}x | {figure.target} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("executable", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="", metavar="REGEX", help="the workloads to run, by name")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (5)")
    parser.add_argument("--seconds", type=int, default=2, help="the length of a turn (2)")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg",
                        help="also draw the throughput ratios against PgBouncer")
    arguments = parser.parse_args()

    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    charted = []
    with contextlib.ExitStack() as stack:
        bench = Bench(Rig(arguments.executable.resolve(), stack), arguments.rounds,
                      arguments.seconds, lambda name: bool(re.search(arguments.only, name)))
        for title, suites in TABLES.items():
            heading = (f"\n## {title}\n\n| Workload | Groundwire | Beside it | Ratio | Target |\n"
                       "|---|---|---|---|---|\n")
            for figure in (figure for suite in suites for figure in suite(bench)):
                print(heading + row(figure), flush=True)
                heading = ""
                if title == HEADLINE and figure.unit == "tx/s":
                    charted.append(figure)
    if arguments.chart:
        if not charted:
            raise SystemExit("no chart: --only left out every throughput row against PgBouncer")
        arguments.chart.write_text(
            chart.draw("Groundwire's throughput, as a multiple of PgBouncer's", charted))


if __name__ == "__main__":
    main()
