#!/usr/bin/env python3
"""Times two builds of gemmill in turn on the same lists of shapes, on the GPU present.

For each list it prints the geometric mean of the new build's times over the old one's, and the
worst shape. Exits with 1 if a list is too slow or a command fails. Results are not checked.
"""

import argparse
import fnmatch
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean, median

from cells import shape
from measure import COMPILERS, Machine
from records import Row, json_rows
from runs import PRESETS, RUNS, Run, gemm, matching

MOST_MEAN, MOST_SHAPE = 1.02, 1.05
MOST_ROUNDS = 7
LIST_OPTION = r"--(preset|shapes) \S+"

# Every kind of kernel, once.
USUAL = [
    *matching("row-*", "fast-*", "block128-decode", "block128-prefill", "mxfp8-*", "mxfp4-*"),
    *matching("folded-prefill", "portable-*", "sparse-bf16-*", "sparse-fp8-*"),
    *(gemm("bf16", preset, "--format bf16") for preset in PRESETS[:2]),
    *matching("cast-*", "prologue-*", "prepare-*"),
]


class Comparison:
    """One list, with each shape's ratios of new time over old, a round each."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.samples: dict[str, list[float]] = {}
        self.configs: dict[str, str] = {}
        self.rounds = 0
        self.failure = ""

    def add_rounds(self, machines: list[Machine], count: int) -> None:
        """The builds take turns to go first. Where only a few shapes are slow, it times those."""
        commands = [self.run.command]
        if self.samples and self.mean() <= MOST_MEAN and re.search(LIST_OPTION, self.run.command):
            slow = [name for name, ratio in self.ratios().items() if ratio > MOST_SHAPE]
            commands = [re.sub(LIST_OPTION, name, self.run.command) for name in slow]
        for _ in range(count):
            self.rounds += 1
            for command in commands:
                self.time_both(machines, command)

    def time_both(self, machines: list[Machine], command: str) -> None:
        rows: list[list[Row]] = [[], []]
        for side in (0, 1) if self.rounds % 2 else (1, 0):
            result = machines[side].call([*command.split(), "--no-check", "--json"])
            rows[side] = [row for row in json_rows(result.stdout) if "us" in row]
            if result.returncode or not rows[side]:
                said = result.stderr.strip().rpartition("\n")[2]
                self.failure = f"the {('old', 'new')[side]} build failed: {said}"
                return
        if [*map(shape, rows[0])] != [*map(shape, rows[1])]:
            self.failure = "the two builds timed different shapes"
            return
        for old, new in zip(*rows, strict=True):
            self.samples.setdefault(shape(new), []).append(new["us"] / old["us"])
            self.configs[shape(new)] = f"    old {old['config']}\n    new {new['config']}"

    def ratios(self) -> dict[str, float]:
        return {name: median(samples) for name, samples in self.samples.items()}

    def mean(self) -> float:
        return geometric_mean(self.ratios().values())

    def is_slower(self) -> bool:
        if self.failure:
            return False
        return self.mean() > MOST_MEAN or max(self.ratios().values()) > MOST_SHAPE

    def text(self) -> str:
        if self.failure:
            return f"{self.run.name:28} FAILED: {self.failure}"
        worst, ratio = max(self.ratios().items(), key=lambda item: item[1])
        line = (
            f"{self.run.name:28} mean {self.mean():.3f} of {len(self.samples):2}, "
            f"worst {ratio:.3f} at {worst:20} rounds {self.rounds}"
        )
        return f"{line}  SLOWER\n{self.configs[worst]}" if self.is_slower() else line


def open_machine(build: Path, scratch: str) -> Machine:
    machine = Machine(build.resolve(), Path(tempfile.mkdtemp(dir=scratch)))
    # The vendors' baselines would take most of the time, and say nothing of either build.
    for library in ("GEMMILL_CUBLASLT", "GEMMILL_CUSPARSELT"):
        machine.environment[library] = f"{scratch}/absent.so"
    return machine


def compare(machines: list[Machine], runs: list[Run], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(COMPILERS) as pool:
        for machine in machines:
            list(pool.map(machine.compile_ahead, runs))
    comparisons = [Comparison(run) for run in runs]
    for each in comparisons:
        each.add_rounds(machines, 1)
        print(each.text(), flush=True)
    # At the power limit, times move by several percent, so a list that looks slower is timed again.
    for each in comparisons:
        if each.is_slower() and time.monotonic() < deadline:
            while each.rounds < MOST_ROUNDS and each.is_slower():
                each.add_rounds(machines, 2)
            print(each.text(), flush=True)
    bad = [each.run.name for each in comparisons if each.failure or each.is_slower()]
    print(f"{len(runs) - len(bad)} of {len(runs)} lists are within the limits.", *bad, sep="\n    ")
    return not bad


def choose(words: list[str]) -> list[Run]:
    known = {run.name: run for run in (*RUNS, *USUAL) if run.command.startswith("gemmill bench")}
    runs = []
    for word in words:
        if " " in word:
            runs.append(Run(word, f"gemmill bench {word}"))
        elif names := fnmatch.filter(known, word):
            runs += [known[name] for name in names]
        else:
            raise ValueError(f"no run of bench is named {word}; 'figures.py list' names them")
    return runs or USUAL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a build folder or a GPU kit")
    parser.add_argument("new", type=Path, help="another")
    parser.add_argument(
        "lists",
        nargs="*",
        metavar="LIST",
        help="a run's name, a glob, or bench's arguments in quotes; default every kind of kernel",
    )
    parser.add_argument("--seconds", type=float, default=420, help="after this, repeat no list")
    given = parser.parse_intermixed_args()
    try:
        runs = choose(given.lists)
        with tempfile.TemporaryDirectory(prefix="gemmill-compare-") as scratch:
            machines = [open_machine(build, scratch) for build in (given.old, given.new)]
            return 0 if compare(machines, runs, given.seconds) else 1
    except (ValueError, RuntimeError, OSError) as error:
        print(f"compare.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1


if __name__ == "__main__":
    sys.exit(main())
