#!/usr/bin/env python3
"""Times a layer's forward and backward passes from PyTorch, against bf16 under torch.compile.

torchao        its float8 linear layers
linear         gemmill.convert_to_training, which swaps only the linear layers
fused          gemmill.TrainingMLP
experts        gemmill.TrainingExperts, on those of Qwen3-30B-A3B; their bf16 is torch._grouped_mm
transformers   its own experts on torch._grouped_mm, in bf16

Each side has a process, so all compile at once, and each has its own peak of memory. Then they
take turns on the GPU. A side whose gradients are wrong, or that fails, gets no time. Ours are
untuned. It needs a Hopper GPU with 60 GB, torchao and transformers. Under GEMMILL_EMULATE, it only
tries the sides out, on tiny layers.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from multiprocessing.connection import Connection
from statistics import median
from typing import Any, NamedTuple

# Each process compiles its few kernels itself. A pool of workers for each would be slower to start.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

import torch
from race import ROUNDS, require_hopper, spread_of, untuned
from records import Row
from torch import Tensor, nn
from training_sides import FULL, SIDES, TINY, WAYS, plain_layer

IS_EMULATED = bool(os.environ.get("GEMMILL_EMULATE"))
UNTIMED_STEPS, TIMED_STEPS = 3, 10  # of a round
MOST_ERROR = 0.15  # of any gradient, against eager bf16
LINE = "{:15}{:22}{:>9}{:>9}{:>10}{:>8}{:>8}"


class Case(NamedTuple):
    name: str  # of the work
    side: str


def step_of(layer: Callable[..., Tensor], leaves: list[Tensor], *arguments: Tensor) -> Any:
    """The last argument is the gradient of the result."""
    return torch.autograd.grad(layer(*arguments[:-1]), leaves, arguments[-1])


def prepare(case: Case) -> tuple[Callable[[], Any], Row]:
    """A step that has been compiled, with its peak of memory and its error."""
    if not IS_EMULATED:
        require_hopper("The race of training steps")
    where = (TINY, "cpu") if IS_EMULATED else (FULL, "cuda")
    way, recipe, *_ = *case.side.split("-"), ""
    plain, arguments = plain_layer(case.name, *where)
    leaves = [each for each in (*arguments, *plain.parameters()) if each.requires_grad]
    arguments.append(torch.randn_like(arguments[0]))
    expected = step_of(plain, leaves, *arguments)
    layer: nn.Module = WAYS[way](plain, recipe)
    whole = not (IS_EMULATED and way == "transformers")  # On a CPU, it reads tensors' addresses.
    forward = layer if case.side.endswith("eager") else torch.compile(layer, fullgraph=whole)
    step = partial(step_of, forward, leaves, *arguments)
    errors = [
        (a - b).float().norm() / b.float().norm() for a, b in zip(step(), expected, strict=True)
    ]
    row = {"error": torch.stack(errors).max().item()}
    del expected
    if not IS_EMULATED:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        step()
        row["peak_mib"] = torch.cuda.max_memory_allocated() / 2**20
        torch.cuda.synchronize()
    return step, row


def time_round(step: Callable[[], Any]) -> float:
    """The µs of a step. The untimed ones keep the GPU busy while the others are queued."""
    if IS_EMULATED:
        return 1
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for count in range(UNTIMED_STEPS + TIMED_STEPS):
        if count == UNTIMED_STEPS:
            start.record()
        step()
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end) / TIMED_STEPS)


def serve(case: Case, pipe: Connection) -> None:
    """Answers first with a row, and then each request with the time of a round."""
    try:
        step, row = prepare(case)
        pipe.send(row | {"status": "ok" if row["error"] <= MOST_ERROR else "wrong"})
        while pipe.recv():
            pipe.send({"us": time_round(step)})
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        pipe.send({"status": "failed", "message": f"{error!r:.300}"})


class Side:
    """The process of a case, and what it has said so far."""

    def __init__(self, case: Case) -> None:
        self.case, self.times = case, list[float]()
        self.row: Row = {"status": "ok"}
        self._pipe, theirs = multiprocessing.Pipe()
        # Forking spares it the import of PyTorch, but must come before any use of CUDA.
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=serve, args=(case, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def hear(self, seconds: float) -> None:
        try:
            if not self._pipe.poll(max(seconds, 0)):
                raise TimeoutError
            self.row |= self._pipe.recv()
        except (EOFError, OSError) as error:
            self.row |= {"status": "failed", "message": f"no answer: {error!r}"}
            self.process.kill()

    def take_turn(self) -> None:
        if self.row["status"] == "ok":
            self._pipe.send(True)
            self.hear(10)
        if "us" in self.row:
            self.times.append(self.row.pop("us"))


def race(sides: list[Side], rounds: int) -> None:
    """Completes the rows of the sides of one work. They take turns at going first."""
    for first in range(rounds):
        for turn in range(len(sides)):
            sides[(first + turn) % len(sides)].take_turn()
    timed = {each.case.side: each for each in sides if each.row["status"] == "ok"}
    for each in timed.values():
        each.row |= {"us": median(each.times), "spread": spread_of([each.times])}
    if "bf16" in timed:
        baseline = timed["bf16"].row
        for row in (each.row for each in timed.values()):
            row["speedup"] = baseline["us"] / row["us"]
            if "peak_mib" in row:
                row["memory_ratio"] = row["peak_mib"] / baseline["peak_mib"]


def table_line(case: Case, row: Row) -> str:
    forms = {"us": ".0f", "speedup": ".3f", "peak_mib": ".0f", "error": ".3f", "spread": ".1%"}
    cells = (format(row[key], form) if key in row else "-" for key, form in forms.items())
    fault = "" if row["status"] == "ok" else f"\n  {row.get('message', row['status'])}"
    return LINE.format(*case, *cells) + fault


def parse() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--works", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument(
        "--sides", nargs="+", default=["*"], metavar="GLOB", help="such as bf16 'fused-*'"
    )
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--patience", type=float, default=120, help="seconds for compiling")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    given = parser.parse_args()
    cases = [
        Case(work, side)
        for work in given.works
        for side in SIDES[work]
        if any(fnmatchcase(side, each) for each in given.sides)
    ]
    if not cases or given.rounds < 2:
        parser.error(f"it takes two rounds or more, of some of these sides: {SIDES}")
    return given, cases


def main() -> int:
    given, cases = parse()
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    with untuned():
        sides, start = [*map(Side, cases)], time.monotonic()
        for side in sides:
            side.hear(start + given.patience - time.monotonic())
        say(f"Compiling took {time.monotonic() - start:.0f} s.")
        say(LINE.format("work", "side", "µs", "speedup", "peak MiB", "error", "spread"))
        for work in given.works:
            contenders = [each for each in sides if each.case.name == work]
            race(contenders, given.rounds)
            for side in contenders:
                say(table_line(side.case, side.row))
                if given.json:
                    print(json.dumps(side.case._asdict() | side.row), flush=True)
    return 0 if all(each.row["status"] == "ok" for each in sides) else 1


if __name__ == "__main__":
    sys.exit(main())
