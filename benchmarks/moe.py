#!/usr/bin/env python3
"""Races gemmill's expert layer and its grouped GEMMs, on the models of the preset moe.

layer     gemmill.Experts: sorting, the cast, both GEMMs, SwiGLU and the weighted sum
gemms     the two GEMMs alone, from gemmill.grouped_mm, on rows that are sorted and cast
torch     the same in bf16, from torch._grouped_mm; without layer, only where no peer is timed
deepgemm  the same as gemms, with 128-block scales, in the fastest of its layouts
humming   the same as gemms, grouped or indexed, whichever is faster
read      for one token: the bare read that 'gemmill bench' times, of its experts' bytes

Ours are untuned. DeepGEMM and Humming count with or without PDL, whichever is faster. Every result
is checked first, and a side that is wrong or fails gets no time. Each option takes a list. It
needs a Hopper GPU, and for those two peers what deepgemm.py and humming.py need.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import wait
from functools import lru_cache, partial
from importlib.metadata import distributions
from itertools import product
from statistics import geometric_mean
from typing import NamedTuple

import torch
from humming_layers import prefer_the_package
from moe_inputs import PAIRS, Contender, Inputs, Weights, random_routings, values_of
from moe_sides import SIDES, has_format
from race import (
    JOBS,
    MOST_ROUNDS,
    ROUND_SECONDS,
    command_rows,
    compilers,
    require_hopper,
    rotation_size,
    take_the_gpu,
    time_launches,
    untuned,
)
from records import Row
from runs import MIXTURE_TOKENS, MIXTURES

OURS = ("layer", "gemms")
PEER_PACKAGES = {"deepgemm": "sgl-deep-gemm", "humming": "humming-kernels"}
ALL_SIDES = (*SIDES, "read")

# Each is the time of the fastest of some sides, over that of one of ours.
RATIOS = {
    "layer_ratio": ("torch/layer", ["torch"], "layer"),
    "read_ratio": ("read/layer", ["read"], "layer"),
    "torch_ratio": ("torch/gemms", ["torch"], "gemms"),
    "peer_ratio": ("peers/gemms", list(PEER_PACKAGES), "gemms"),
}
LINE = "{:16}{:10}{:8}{:>7}" + "{:>9}" * len(ALL_SIDES) + "{:>13}" * len(RATIOS) + "{:>8}"


class Case(NamedTuple):
    model: str
    name: str  # of the pair of formats
    routing: str
    tokens: int


@lru_cache(maxsize=1)
def weights_of(model: str, format: str) -> Weights:
    return Weights(MIXTURES[model], PAIRS[format])


def inputs_of(case: Case) -> Inputs:
    weights = weights_of(case.model, case.name)
    torch.manual_seed(1)
    skewed = case.routing == "skewed"
    return Inputs(weights, random_routings(weights, case.tokens, skewed, rotation_size()))


def fill_caches(case: Case, side: str) -> None:
    weights_of.cache_clear()
    torch.cuda.empty_cache()
    inputs = inputs_of(case)
    inputs.wide.clear()  # Only torch needs these, and the other processes need the room.
    inputs.weights.wide.clear()
    torch.cuda.empty_cache()
    if side in OURS:  # The checks have kernels too.
        for each in (*inputs.weights.encoded, *inputs.encoded):
            values_of(each)
    for contender in SIDES[side](inputs):
        contender.launches[0]()


def compile_ahead(cases: list[Case], sides: list[str], jobs: int) -> None:
    """Compiling takes longer than racing. The race itself reports whatever fails here."""
    uniform = dict.fromkeys(case._replace(routing="uniform") for case in cases)
    # Large and small cases take turns, so that they fit the GPU together.
    mixed = sorted(uniform, key=lambda case: (case.name, case.tokens))
    work = [(case, side) for side in (*PEER_PACKAGES, *OURS) for case in mixed]
    # DeepGEMM chooses by the rows after padding, so another routing may take other kernels.
    work += [(case, "deepgemm") for case in cases if case not in uniform]
    work = [(case, side) for case, side in work if side in sides and has_format(side, case.name)]
    if min(jobs, len(work)) > 1:
        with compilers(min(jobs, len(work))) as pool:
            wait([pool.submit(fill_caches, *each) for each in work])


def checked(side: str, inputs: Inputs, faults: list[str]) -> list[Contender]:
    """Those that give the right results. What is wrong with the others is added to `faults`."""
    right = []
    try:
        for contender in SIDES[side](inputs):
            try:
                if contender.is_right(contender.launches[0]()):
                    right.append(contender)
                else:
                    faults.append(f"{side} {contender.variant}".strip() + " is wrong")
            except Exception as error:
                faults.append(f"{side} {contender.variant}".strip() + f" fails: {error!r:.200}")
    except Exception as error:
        faults.append(f"{side} fails: {error!r:.200}")
    torch.cuda.synchronize()  # After a fault of the GPU, this ends the run.
    return right


def repeats(inputs: Inputs) -> int:
    """How often a graph goes through the routings, to last for about a round on an H100."""
    model = inputs.weights.model
    operations = 6 * inputs.rows * model.hidden * model.width
    seconds = max(operations / 1e15, inputs.active_size / 3e12, 2e-5)
    return math.ceil(ROUND_SECONDS / (seconds * len(inputs.routings)))


def sides_of(case: Case, wanted: list[str]) -> list[str]:
    sides = [side for side in SIDES if side in wanted and has_format(side, case.name)]
    has_no_use = "layer" not in sides and any(side in PEER_PACKAGES for side in sides)
    return [side for side in sides if not (side == "torch" and has_no_use)]


def race(case: Case, given: argparse.Namespace) -> Row:
    inputs = inputs_of(case)
    faults: list[str] = []
    sides = sides_of(case, given.sides)
    entries = [(side, each) for side in sides for each in checked(side, inputs, faults)]
    row: Row = {"active_bytes": inputs.active_size}
    if entries:
        launches = [each.launches * repeats(inputs) for _, each in entries]
        medians, row["spread"] = time_launches(launches, False, given.rounds)
        for us, (side, contender) in zip(medians, entries, strict=True):
            if us < row.get(f"{side}_us", math.inf):
                row[f"{side}_us"] = us
                row |= {f"{side}_variant": contender.variant} if contender.variant else {}
    failed = any(side in sides and f"{side}_us" not in row for side in OURS)
    status = {"status": "failed" if failed else "ok"}
    return status | row | ({"message": "; ".join(faults)} if faults else {})


def add_bare_reads(rows: list[Row]) -> None:
    """In one command, since starting it takes longer than timing a read."""
    k = 4096
    with tempfile.NamedTemporaryFile("w") as shapes:
        for n in dict.fromkeys(row["active_bytes"] // k for row in rows):
            print(f"1x{n}x{k}", file=shapes, flush=True)
        reads = command_rows("bench", "gemm", f"--shapes={shapes.name}", "--no-check")
    us = {read["n"]: read["read_us"] for read in reads}
    for row in rows:
        row["read_us"] = us[row["active_bytes"] // k]


def add_ratios(row: Row) -> None:
    for key, (_, baselines, ours) in RATIOS.items():
        theirs = [row[f"{each}_us"] for each in baselines if f"{each}_us" in row]
        if theirs and f"{ours}_us" in row:
            row[key] = min(theirs) / row[f"{ours}_us"]


def finished_rows(cases: list[Case], given: argparse.Namespace) -> Iterator[tuple[Case, Row]]:
    """Those that need a bare read come last."""
    held: dict[Case, Row] = {}
    for case in cases:
        row = race(case, given)
        if "read" in given.sides and case.tokens == 1:
            held[case] = row
        else:
            yield case, row
    if held:
        add_bare_reads([*held.values()])
    yield from held.items()


def table_line(case: Case, row: Row) -> str:
    cells = [(f"{side}_us", ".1f") for side in ALL_SIDES]
    cells += [*((key, ".3f") for key in RATIOS), ("spread", ".1%")]
    line = LINE.format(
        *case, *(format(row[key], form) if key in row else "-" for key, form in cells)
    )
    return line + (f"\n  {row['message']}" if "message" in row else "")


def means(rows: dict[Case, Row]) -> dict[Case, Row]:
    """The geometric means of the ratios over the models."""
    ratios: dict[Case, dict[str, list[float]]] = {}
    for case, row in rows.items():
        lists = ratios.setdefault(case._replace(model="mean"), {})
        for key in RATIOS.keys() & row.keys():
            lists.setdefault(key, []).append(row[key])
    return {
        case: {key: geometric_mean(values) for key, values in lists.items()}
        for case, lists in ratios.items()
    }


def list_cases(given: argparse.Namespace) -> list[Case]:
    """One token has no skew, and INT4 needs whole groups of 128."""
    cases = map(Case._make, product(given.models, given.formats, given.routings, given.tokens))
    return [
        case
        for case in cases
        if (case.tokens > 1 or case.routing == "uniform")
        and (case.name != "int4" or MIXTURES[case.model].width % 128 == 0)
    ]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option, choices in ("--models", MIXTURES), ("--formats", PAIRS), ("--sides", ALL_SIDES):
        parser.add_argument(
            option, nargs="+", choices=choices, default=list(choices), help="default: all"
        )
    parser.add_argument("--tokens", nargs="+", type=int, default=MIXTURE_TOKENS, metavar="T")
    parser.add_argument("--routings", nargs="+", choices=("uniform", "skewed"), default=["uniform"])
    parser.add_argument(
        "--rounds", type=int, default=MOST_ROUNDS, help="the most that a noisy race gets"
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=JOBS,
        help="processes that compile kernels ahead; each takes about 5 GB of the GPU",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    given = parser.parse_args()
    if min(given.tokens) < 1:
        parser.error("--tokens takes numbers from 1 up")
    if not list_cases(given):
        parser.error("nothing is left: one token has no skew, and gpt-oss-20b no INT4")
    for side, package in PEER_PACKAGES.items():
        wanted = side in given.sides and any(has_format(side, each) for each in given.formats)
        if wanted and not any(distributions(name=package)):
            parser.error(f"{side} is missing; run: pip install {package}, or name other --sides")
    return given


def main() -> int:
    given = parse()
    cases = list_cases(given)
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    prefer_the_package()
    rows: dict[Case, Row] = {}
    with untuned():
        compile_ahead(cases, given.sides, given.jobs)
        take_the_gpu()
        require_hopper("The race of expert layers")
        say(f"{torch.cuda.get_device_name()}. Times are in µs; above 1, ours is faster.")
        headings = (heading for heading, *_ in RATIOS.values())
        say(LINE.format("model", "format", "routing", "tokens", *ALL_SIDES, *headings, "spread"))
        for case, row in finished_rows(cases, given):
            add_ratios(row)
            rows[case] = row
            say(table_line(case, row))
            if given.json:
                print(json.dumps(case._asdict() | row), flush=True)
    if len(given.models) > 1:
        say("\n".join(table_line(*each) for each in means(rows).items()))
    return 0 if all(row["status"] == "ok" for row in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
