#!/usr/bin/env python3
"""Measures gemmill on the GPU present, and writes the figures into the README and the manual."""

import argparse
import math
import signal
import sys
from pathlib import Path

import plots
from measure import emulate, measure
from records import FILE_NAME, ROOT
from render import render
from runs import schedule


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    update = commands.add_parser("update", help="measure, and then render")
    measuring = commands.add_parser("measure", help="make the runs, and add them to a folder")
    emulating = commands.add_parser("emulate", help="the same for those that need no GPU")
    rendering = commands.add_parser("render", help="make the tables and plots")
    listing = commands.add_parser("list", help="print the runs' names and commands")
    for each in (update, measuring, emulating):
        each.add_argument("folder", type=Path, help="gets the results")
        each.add_argument("--build", type=Path, default=ROOT / "build", help="or a GPU kit")
    for each in (update, measuring):
        each.add_argument("--seconds", type=float, default=math.inf, help="stop after that long")
        each.add_argument(
            "--resume", action="store_true", help="skip what the folder has for this GPU"
        )
    rendering.add_argument("folder", type=Path, nargs="?", help="what measure wrote")
    for each in (update, measuring, listing):
        each.add_argument("runs", nargs="*", metavar="RUN", help="a name or a glob; default all")
    # Before Python 3.13, argparse leaves over the runs that follow an option.
    given, rest = parser.parse_known_args()
    if rest and ("runs" not in given or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if not getattr(given, "seconds", 1) > 0:
        parser.error("--seconds takes a number above 0")
    if rest:
        given.runs += rest
    return given


def act(given: argparse.Namespace) -> bool:
    if given.command == "render":
        render(ROOT, given.folder)
        return True
    if given.command == "emulate":
        return emulate(given.folder, given.build.resolve())
    runs = schedule(given.runs or ["*"])
    if not runs:
        raise ValueError("those runs need no GPU; 'figures.py emulate' makes them")
    if given.command == "list":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A reader such as head may stop early.
        print("\n".join(f"{run.name:32}{run.command}" for run in runs))
        return True
    if given.command == "update":
        plots.draw("")  # Without gnuplot, fail before the work.
    passed = measure(runs, given.folder, given.build.resolve(), given.seconds, given.resume)
    if given.command == "update" and (given.folder / FILE_NAME).exists():
        render(ROOT, given.folder)
    return passed


def main() -> int:
    try:
        return 0 if act(parse()) else 1
    except (ValueError, RuntimeError, OSError) as error:
        print(f"figures.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, (ValueError, FileNotFoundError)) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
