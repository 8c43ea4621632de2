#!/usr/bin/env python3
"""Prints each target of targets.csv beside what was measured. Exits with 1 if a floor is missed.

targets.py                      the runs that the manual shows
targets.py FOLDER               the runs that 'figures.py measure' wrote
targets.py --rank               only what falls short, the furthest from its goal first
gemmill bench gemm --preset decode --json | targets.py --run row-decode
"""

import argparse
import csv
import math
import signal
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from records import FILE_NAME, Record, Records, beside_fp8, json_rows, read
from runs import EMULATED_RUNS, RUNS

FOLDER = Path(__file__).resolve().parent
LINE = "{:32}{:16}{:48}{:24}{:6}{:>9}  {:10}{:8}{}"
MISSED, SHORT = "MISSED", "short of the goal"


class Target(NamedTuple):
    runs: str
    rows: str  # a condition for Record.where
    key: str
    of: str
    floor: str  # ">=" or "<=" and a number, or empty
    goal: str
    gpu: str  # a part of the name of the only GPU that it is for, or empty

    def applies_to(self, record: Record) -> bool:
        return self.covers(record.name) and (not record.gpu or self.gpu in record.gpu)

    def covers(self, run: str) -> bool:
        return any(fnmatchcase(run, pattern) for pattern in self.runs.split())

    def figure(self, record: Record) -> float:
        worst = min if (self.floor or self.goal).startswith(">=") else max
        return record.mean(self.key) if self.of == "mean" else worst(record.values(self.key))


def read_targets() -> list[Target]:
    lines = (FOLDER / "targets.csv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader((each for each in lines if each[:1] != "#"), restval="")
    return [Target(**row) for row in rows]


def margin(figure: float, bound: str) -> float:
    """Negative if the figure is on the wrong side of the bound."""
    return (figure - float(bound[2:])) * {">=": 1, "<=": -1}[bound[:2]]


class Finding(NamedTuple):
    target: Target
    run: str
    gpu: str
    figure: float | None

    def falls_short_of(self, bound: str) -> bool:
        return self.figure is not None and bool(bound) and margin(self.figure, bound) < 0

    def distance(self) -> float:
        """The factor by which it must improve to reach its goal, or with no goal its floor."""
        assert self.figure is not None
        bound = self.target.goal or self.target.floor
        low, high = sorted((self.figure, float(bound[2:])))
        return high / low if low > 0 else math.inf

    def verdict(self) -> str:
        if self.figure is None:
            return "not measured"
        if self.falls_short_of(self.target.floor):
            return MISSED
        return SHORT if self.falls_short_of(self.target.goal) else "met"

    def line(self) -> str:
        _, rows, key, of, floor, goal, _ = self.target
        figure = "" if self.figure is None else f"{self.figure:.4g}"
        return LINE.format(self.run, self.gpu, rows, key, of, figure, floor, goal, self.verdict())


def check(target: Target, records: Records) -> list[Finding]:
    """One for each run on each GPU. Of a target for all, only the misses or the worst."""
    runs = [run.where(target.rows) for run in records.values() if target.applies_to(run)]
    runs = [run for run in runs if run.values(target.key)]
    runs.sort(key=lambda run: margin(target.figure(run), target.floor or target.goal))
    findings = [Finding(target, run.name, run.gpu, target.figure(run)) for run in runs]
    if target.runs == "*":
        findings = [each for each in findings if each.verdict() == MISSED] or findings[:1]
    return findings or [Finding(target, target.runs, target.gpu, None)]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("folder", type=Path, nargs="?", help="what 'figures.py measure' wrote")
    source.add_argument("--run", metavar="NAME", help="the input is this run's --json output")
    parser.add_argument("--rank", action="store_true", help="list what falls short, furthest first")
    given = parser.parse_args()
    targets = read_targets()
    try:
        if given.run:
            rows = json_rows(sys.stdin.read())
            if not rows or any(
                row.get("status", "ok") in ("wrong", "failed", "invalid") for row in rows
            ):
                raise ValueError("the input must be the --json output of a run that succeeded")
            records = {(given.run, ""): Record(given.run, "", "", "", {}, rows)}
            targets = [each for each in targets if each.covers(given.run)]
            if given.run not in (run.name for run in (*RUNS, *EMULATED_RUNS)):
                raise ValueError(f"no run is named {given.run}; 'figures.py list' names them")
        else:
            records = beside_fp8(read((given.folder or FOLDER) / FILE_NAME))
    except (ValueError, OSError) as error:
        print(f"targets.py: {error}", file=sys.stderr)
        return 2
    print(LINE.format("run", "GPU", "rows", "key", "of", "measured", "floor", "goal", "").rstrip())
    findings = [each for target in targets for each in check(target, records)]
    if given.rank:
        short = [each for each in findings if each.verdict() in (MISSED, SHORT)]
        for each in sorted(short, key=Finding.distance, reverse=True):
            print(f"{each.line()}, by a factor of {each.distance():.3f}")
    else:
        print(*map(Finding.line, findings), sep="\n")
    return 1 if any(each.verdict() == MISSED for each in findings) else 0


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A reader such as head may stop early.
    sys.exit(main())
