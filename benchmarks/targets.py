#!/usr/bin/env python3
"""Prints each target of targets.csv beside what was measured. Exits with 1 if a floor is missed.

targets.py                      the runs that the manual shows
targets.py FOLDER               the runs that 'figures.py measure' wrote
gemmill bench gemm --preset decode --json | targets.py --run row-decode
"""

import argparse
import csv
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from records import FILE_NAME, Record, Records, beside_fp8, json_rows, read
from runs import RUNS

FOLDER = Path(__file__).resolve().parent
LINE = "{:32}{:16}{:48}{:24}{:6}{:>9}  {:10}{:8}{}"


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


def check(target: Target, records: Records) -> bool:
    """Prints a line for each run on each GPU. Of a target for all, only the misses or the worst."""

    def say(run: str, gpu: str, figure: str, verdict: str) -> None:
        wanted = target.rows, target.key, target.of
        print(LINE.format(run, gpu, *wanted, figure, target.floor, target.goal, verdict))

    runs = [run.where(target.rows) for run in records.values() if target.applies_to(run)]
    figures = [(target.figure(run), run.name, run.gpu) for run in runs if run.values(target.key)]
    figures.sort(key=lambda each: margin(each[0], target.floor or target.goal))
    missed = [each for each in figures if target.floor and margin(each[0], target.floor) < 0]
    for each in (missed or figures[:1]) if target.runs == "*" else figures:
        figure, name, gpu = each
        short = target.goal and margin(figure, target.goal) < 0
        verdict = "MISSED" if each in missed else "short of the goal" if short else "met"
        say(name, gpu, f"{figure:.4g}", verdict)
    if not figures:
        say(target.runs, target.gpu, "", "not measured")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("folder", type=Path, nargs="?", help="what 'figures.py measure' wrote")
    source.add_argument("--run", metavar="NAME", help="the input is this run's --json output")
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
            if given.run not in ("embeddings", *(run.name for run in RUNS)):
                raise ValueError(f"no run is named {given.run}; 'figures.py list' names them")
        else:
            records = beside_fp8(read((given.folder or FOLDER) / FILE_NAME))
    except (ValueError, OSError) as error:
        print(f"targets.py: {error}", file=sys.stderr)
        return 2
    print(LINE.format("run", "GPU", "rows", "key", "of", "measured", "floor", "goal", "").rstrip())
    met = [check(target, records) for target in targets]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
