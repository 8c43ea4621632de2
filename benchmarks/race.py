"""Times gemmill beside peers that are called from PyTorch."""

import argparse
import fcntl
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from statistics import geometric_mean, median, quantiles
from typing import Any, NamedTuple, Protocol

import gemmill
import torch
from records import Row, json_rows
from runs import GPU_LOCK
from torch import Tensor

ROUNDS, MOST_ROUNDS = 7, 42
ROUND_SECONDS = 0.004  # of each contender, roughly
MOST_SPREAD = 0.03  # beyond which a race gets more rounds, as the power limit moves the clock
JOBS = min(12, len(os.sched_getaffinity(0)))  # that compile; each has its inputs on the GPU
MOST_ERROR = 0.02  # of any row, against a product in bf16

# What the keys of a mode begin with. As called, an add on 4096 floats follows each launch.
MODES = {"back to back": "", "as called": "called_"}
SHAPE_CELLS, MODE_CELLS = "{:>7}{:>7}{:>7}", "{:>12}{:>13}{:>5}{:>8}{:>8}"


class Shape(NamedTuple):
    m: int
    n: int
    k: int


class Inputs(Protocol):
    """One GEMM's operands, as each side takes them."""

    def copy(self) -> "Inputs": ...
    def size(self) -> int: ...  # the bytes of the codes that one side reads
    def expected(self) -> Tensor: ...
    def ours(self) -> Tensor: ...
    def theirs(self, pdl: bool) -> Tensor: ...


class Case(NamedTuple):
    shape: Shape
    inputs_for: Callable[[Shape], Inputs]  # It goes to other processes, so it must pickle.


class RefusedError(Exception):
    """The peer has no kernel for a case."""


Launch = Callable[[], object]
Contender = Callable[[Inputs], Tensor]
CONTENDERS: dict[str, Contender] = {
    "gemmill": lambda inputs: inputs.ours(),
    "the peer": lambda inputs: inputs.theirs(pdl=False),
    "the peer with PDL": lambda inputs: inputs.theirs(pdl=True),
}


def random_matrices(shape: Shape) -> tuple[Tensor, Tensor]:
    torch.manual_seed(0)
    a, b = (torch.randn(rows, shape.k, dtype=torch.bfloat16, device="cuda") for rows in shape[:2])
    return a, b


def clone(q: gemmill.Quantized) -> gemmill.Quantized:
    values = {each.name: getattr(q, each.name) for each in fields(q)}
    copies: dict[str, Any] = {
        name: each.clone() for name, each in values.items() if torch.is_tensor(each)
    }
    return replace(q, **copies)


def fill_caches(case: Case) -> str:
    """Compiles all that a race will launch. Returns the peer's message if it refuses the case."""
    try:
        inputs = case.inputs_for(case.shape)
        inputs.expected()
        for contender in CONTENDERS.values():
            contender(inputs)
    except RefusedError as error:
        return str(error).strip()
    del inputs
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    return ""


def wrong_contenders(inputs: Inputs) -> list[str]:
    expected = inputs.expected().float()
    bound = MOST_ERROR * expected.norm(dim=1)
    return [
        name
        for name, contender in CONTENDERS.items()
        if not ((contender(inputs) - expected).norm(dim=1) <= bound).all()
    ]


def rotation_size() -> int:
    """The bytes after which inputs may come round again: three times the L2."""
    return 3 * int(torch.cuda.get_device_properties(0).L2_cache_size)


def rotation(shape: Shape, inputs: Inputs) -> list[Inputs]:
    """The inputs of each launch of a graph."""
    size = inputs.size()
    copies = [inputs.copy() for _ in range(math.ceil(rotation_size() / size))]
    seconds = max(2 * math.prod(shape) / 1.2e15, size / 3e12, 8e-6)  # about an H100's
    return copies * math.ceil(max(4, ROUND_SECONDS / seconds) / len(copies))


def capture(launches: Sequence[Launch], between: Tensor | None) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for launch in launches:
            launch()
            if between is not None:
                between.add_(1)
    return graph


def time_rounds(graphs: list[torch.cuda.CUDAGraph]) -> list[list[float]]:
    """Each graph's milliseconds in each round. They take turns at going first."""
    times: list[list[float]] = [[] for _ in graphs]
    for first in range(ROUNDS):
        for turn in range(len(graphs)):
            index = (first + turn) % len(graphs)
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            graphs[index].replay()  # The GPU is busy while the timed replay is queued.
            start.record()
            graphs[index].replay()
            end.record()
            end.synchronize()
            times[index].append(start.elapsed_time(end))
    return times


def spread_of(times: list[list[float]]) -> float:
    """The widest of the contenders' interquartile ranges, over its median."""
    return max((high - low) / middle for low, middle, high in map(quantiles, times))


def time_launches(
    contenders: Sequence[Sequence[Launch]], as_called: bool, most_rounds: int = MOST_ROUNDS
) -> tuple[list[float], float]:
    """The median µs of a launch of each contender, and the spread."""
    between = torch.zeros(4096, device="cuda").add_(1) if as_called else None
    graphs = [capture(launches, between) for launches in contenders]
    times = time_rounds(graphs)
    while spread_of(times) > MOST_SPREAD and len(times[0]) < most_rounds:
        times = [some + more for some, more in zip(times, time_rounds(graphs), strict=True)]
    pairs = zip(times, contenders, strict=True)
    return [1000 * median(each) / len(launches) for each, launches in pairs], spread_of(times)


def race(peer: str, case: Case) -> Row:
    launches = rotation(case.shape, case.inputs_for(case.shape))
    if wrong := wrong_contenders(launches[0]):
        return {"status": "wrong", "message": f"wrong results from {', '.join(wrong)}"}
    calls = [[partial(each, inputs) for inputs in launches] for each in CONTENDERS.values()]
    row: Row = {"status": "ok"}
    for mode, prefix in MODES.items():
        (us, without_pdl, with_pdl), spread = time_launches(calls, mode == "as called")
        best, key = min(without_pdl, with_pdl), prefix + peer.lower()
        row |= {
            f"{prefix}us": us,
            f"{key}_us": best,
            f"{key}_pdl": with_pdl < without_pdl,
            f"{key}_ratio": best / us,
            f"{prefix}spread": spread,
        }
    return row


def table_line(peer: str, shape: Shape, row: Row) -> str:
    line = SHAPE_CELLS.format(*shape)
    if row["status"] != "ok":
        return f"{line}  {row['message']}"
    for prefix in MODES.values():
        us, pdl, ratio = (row[f"{prefix}{peer.lower()}_{key}"] for key in ("us", "pdl", "ratio"))
        times = f"{row[prefix + 'us']:.2f}", f"{us:.2f}"
        line += MODE_CELLS.format(
            *times, "yes" if pdl else "no", f"{ratio:.3f}", f"{row[prefix + 'spread']:.1%}"
        )
    return line


def race_list(
    peer: str, name: str, cases: list[Case], refusals: dict[Case, str], given: argparse.Namespace
) -> bool:
    """Whether any case was timed, and none was wrong. With --json the table goes to stderr."""
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    say(f"\n{name}: {', and then '.join(MODES)}")
    headings = MODE_CELLS.format("ours us", f"{peer} us", "PDL", "ratio", "spread")
    say(SHAPE_CELLS.format("M", "N", "K") + len(MODES) * headings)
    rows: list[Row] = []
    for case in cases:
        refusal = {"status": "skipped", "message": f"{peer} refuses it: {refusals[case]}"}
        rows.append(refusal if refusals[case] else race(peer, case))
        say(table_line(peer, case.shape, rows[-1]))
        if given.json:
            print(json.dumps({"name": name} | case.shape._asdict() | rows[-1]), flush=True)
    timed = [row for row in rows if row["status"] == "ok"]
    for mode, prefix in MODES.items():
        if ratios := [row[f"{prefix}{peer.lower()}_ratio"] for row in timed]:
            say(f"{mode}: geometric mean {geometric_mean(ratios):.3f}, worst {min(ratios):.3f}")
    return bool(timed) and all(row["status"] != "wrong" for row in rows)


def require_hopper(what: str) -> None:
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        sys.exit(f"{what} needs a Hopper GPU, such as an H100.")


def compilers(jobs: int) -> ProcessPoolExecutor:
    """Forking spares each process the import of PyTorch, but must come before any use of CUDA."""
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), partial(os.nice, 10))


def take_the_gpu() -> None:
    """Call it between compiling and timing. It waits for the others of a group in runs.py."""
    if lock := os.environ.get(GPU_LOCK):
        fcntl.flock(int(lock), fcntl.LOCK_UN)  # or two runs might wait for each other
        fcntl.flock(int(lock), fcntl.LOCK_EX)


@contextmanager
def untuned() -> Iterator[None]:
    with tempfile.NamedTemporaryFile() as empty_table:
        os.environ["GEMMILL_TUNING"] = empty_table.name
        yield


def race_lists(peer: str, lists: dict[str, list[Case]], given: argparse.Namespace) -> int:
    """Returns an exit status."""
    with untuned():
        cases = list(dict.fromkeys(case for each in lists.values() for case in each))
        with compilers(min(JOBS, len(cases))) as pool:
            pool.submit(require_hopper, f"The race against {peer}").result()
            refusals = dict(zip(cases, pool.map(fill_caches, cases), strict=True))
        take_the_gpu()
        print(torch.cuda.get_device_name(), file=sys.stderr)
        passed = [race_list(peer, name, each, refusals, given) for name, each in lists.items()]
    return 0 if all(passed) else 1


def command_rows(*arguments: str) -> list[Row]:
    """What the gemmill command prints. If it fails, so does this program."""
    command = [sys.executable, "-m", "gemmill", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr.strip())
    return json_rows(done.stdout)


def listed_shapes(option: str) -> list[Shape]:
    """Those of an option of the gemmill command, such as --preset=decode."""
    rows = command_rows("roofline", "--gpu=h100", option)
    return [Shape(row["m"], row["n"], row["k"]) for row in rows]


def parse_shape(text: str) -> Shape:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shape such as 4096x7168x2048")
    return Shape(*map(int, text.split("x")))


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    return parser
