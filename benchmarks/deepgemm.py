#!/usr/bin/env python3
"""Races gemmill.linear against DeepGEMM, with A in fp8-1x128 and B in fp8-128x128.

Ours is untuned, and takes the column-major scales that gemmill.cast gives. DeepGEMM has N and K
compiled in and its scales padded beforehand, and counts with or without PDL, whichever is
faster. It needs a Hopper GPU, nvcc and cuobjdump in one folder, and: pip install sgl-deep-gemm
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean, median
from typing import NamedTuple

import gemmill
import torch
from records import Row, json_rows
from torch import Tensor

PRESETS = ("decode", "prefill")
ROUNDS, MOST_ROUNDS = 7, 42
ROUND_SECONDS = 0.004  # of each contender, roughly
MOST_SPREAD = 0.05  # beyond which a race gets more rounds, as the power limit moves the clock
MOST_ERROR = 0.02  # of any row, against a product in bf16
LINE = "{:>7}{:>7}{:>7}{:>10}{:>13}{:>5}{:>8}{:>8}"


class Shape(NamedTuple):
    m: int
    n: int
    k: int


class Inputs(NamedTuple):
    a: gemmill.Quantized
    b: gemmill.Quantized
    transposed_scale: Tensor  # A's, with each column aligned for TMA

    def copy(self) -> "Inputs":
        return inputs_of(*(clone(each) for each in (self.a, self.b)))


def scale_of(q: gemmill.Quantized) -> Tensor:
    assert q.scale is not None
    return q.scale


def clone(q: gemmill.Quantized) -> gemmill.Quantized:
    scale = scale_of(q).clone(memory_format=torch.preserve_format)
    return replace(q, codes=q.codes.clone(), scale=scale)


def inputs_of(a: gemmill.Quantized, b: gemmill.Quantized) -> Inputs:
    rows, blocks = scale_of(a).shape
    columns = scale_of(a).new_zeros(blocks, 4 * math.ceil(rows / 4))
    return Inputs(a, b, columns.t()[:rows].copy_(scale_of(a)))


def random_inputs(shape: Shape) -> Inputs:
    torch.manual_seed(0)
    a, b = (torch.randn(rows, shape.k, dtype=torch.bfloat16, device="cuda") for rows in shape[:2])
    return inputs_of(gemmill.cast(a, "fp8-1x128"), gemmill.cast(b, "fp8-128x128"))


def ours(inputs: Inputs) -> Tensor:
    return gemmill.linear(inputs.a, inputs.b)


def deepgemm(inputs: Inputs, pdl: bool) -> Tensor:
    import deep_gemm  # type: ignore[import-not-found]

    a, b = (inputs.a.codes, inputs.transposed_scale), (inputs.b.codes, inputs.b.scale)
    d = a[0].new_empty(len(a[0]), len(b[0]), dtype=torch.bfloat16)
    deep_gemm.set_pdl(pdl)
    deep_gemm.fp8_gemm_nt(a, b, d, compiled_dims="nk", disable_ue8m0_cast=True)
    return d


Contender = Callable[[Inputs], Tensor]
CONTENDERS: dict[str, Contender] = {
    "gemmill": ours,
    "DeepGEMM": partial(deepgemm, pdl=False),
    "DeepGEMM with PDL": partial(deepgemm, pdl=True),
}


def fill_caches(shape: Shape) -> str:
    """Compiles all that a race will launch. Returns DeepGEMM's message if it refuses the shape."""
    inputs = random_inputs(shape)
    gemmill.dequantize(inputs.a)
    gemmill.dequantize(inputs.b)
    ours(inputs)
    try:
        deepgemm(inputs, pdl=False)
    except RuntimeError as error:
        return str(error).strip()
    torch.cuda.synchronize()
    return ""


def wrong_contenders(inputs: Inputs) -> list[str]:
    expected = (gemmill.dequantize(inputs.a) @ gemmill.dequantize(inputs.b).t()).float()
    bound = MOST_ERROR * expected.norm(dim=1)
    return [
        name
        for name, contender in CONTENDERS.items()
        if not ((contender(inputs) - expected).norm(dim=1) <= bound).all()
    ]


def rotation(shape: Shape, inputs: Inputs) -> list[Inputs]:
    """The inputs of each launch of a graph. They come round again after three times the L2."""
    size = (shape.m + shape.n) * shape.k
    l2_size = torch.cuda.get_device_properties(0).L2_cache_size
    copies = [inputs.copy() for _ in range(math.ceil(3 * l2_size / size))]
    seconds = max(2 * math.prod(shape) / 1.2e15, size / 3e12, 8e-6)  # about an H100's
    return copies * math.ceil(max(4, ROUND_SECONDS / seconds) / len(copies))


def capture(
    contender: Contender, launches: list[Inputs], between: Tensor | None
) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for inputs in launches:
            contender(inputs)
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
    return max((max(each) - min(each)) / median(each) for each in times)


def race(shape: Shape, as_called: bool) -> Row:
    inputs = random_inputs(shape)
    if wrong := wrong_contenders(inputs):
        return {"status": "wrong", "message": f"wrong results from {', '.join(wrong)}"}
    launches = rotation(shape, inputs)
    between = torch.zeros(4096, device="cuda").add_(1) if as_called else None
    graphs = [capture(contender, launches, between) for contender in CONTENDERS.values()]
    times = time_rounds(graphs)
    while spread_of(times) > MOST_SPREAD and len(times[0]) < MOST_ROUNDS:
        times = [some + more for some, more in zip(times, time_rounds(graphs), strict=True)]
    us, without_pdl, with_pdl = (1000 * median(each) / len(launches) for each in times)
    best = min(without_pdl, with_pdl)
    return {
        "status": "ok",
        "us": us,
        "deepgemm_us": best,
        "deepgemm_pdl": with_pdl < without_pdl,
        "deepgemm_ratio": best / us,
        "spread": spread_of(times),
    }


def table_line(shape: Shape, row: Row) -> str:
    if row["status"] != "ok":
        return LINE.format(*shape, *[""] * 5).rstrip() + f"  {row['message']}"
    times = f"{row['us']:.2f}", f"{row['deepgemm_us']:.2f}"
    pdl = "yes" if row["deepgemm_pdl"] else "no"
    return LINE.format(*shape, *times, pdl, f"{row['deepgemm_ratio']:.3f}", f"{row['spread']:.1%}")


def race_list(
    name: str, shapes: list[Shape], refusals: dict[Shape, str], given: argparse.Namespace
) -> bool:
    """Whether any shape was timed, and none was wrong. With --json the table goes to stderr."""
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    say(f"\n{name}, {'as called' if given.as_called else 'back to back'}")
    say(LINE.format("M", "N", "K", "ours us", "DeepGEMM us", "PDL", "ratio", "spread"))
    rows: list[Row] = []
    for shape in shapes:
        refusal = {"status": "skipped", "message": f"DeepGEMM refuses it: {refusals[shape]}"}
        rows.append(refusal if refusals[shape] else race(shape, given.as_called))
        say(table_line(shape, rows[-1]))
        if given.json:
            print(json.dumps({"name": name} | shape._asdict() | rows[-1]), flush=True)
    ratios = [row["deepgemm_ratio"] for row in rows if row["status"] == "ok"]
    if ratios:
        say(f"geometric mean {geometric_mean(ratios):.3f}, worst {min(ratios):.3f}")
    return bool(ratios) and all(row["status"] != "wrong" for row in rows)


def preset_shapes(preset: str) -> list[Shape]:
    command = ["gemmill", "roofline", "--gpu=h100", "--json", f"--preset={preset}"]
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr.strip())
    return [Shape(row["m"], row["n"], row["k"]) for row in json_rows(done.stdout)]


def parse_shape(text: str) -> Shape:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shape such as 4096x7168x2048")
    return Shape(*map(int, text.split("x")))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument(
        "--preset", action="append", help=f"may be repeated (default: {' and '.join(PRESETS)})"
    )
    parser.add_argument(
        "--as-called", action="store_true", help="follow each launch with an add on 4096 floats"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    given = parser.parse_args()
    try:
        presets = given.preset or ([] if given.shapes else PRESETS)
        lists = {preset: preset_shapes(preset) for preset in presets}
    except ValueError as error:
        parser.error(str(error))
    if given.shapes:
        lists["given"] = given.shapes
    if not find_spec("deep_gemm"):
        sys.exit("deepgemm.py: DeepGEMM is missing; run: pip install sgl-deep-gemm")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        sys.exit("deepgemm.py: it needs a Hopper GPU, such as an H100")

    empty_table = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lasts until the end)
    os.environ["GEMMILL_TUNING"] = empty_table.name
    shapes = list(dict.fromkeys(shape for each in lists.values() for shape in each))
    workers = min(len(shapes), len(os.sched_getaffinity(0)), 16)  # Each has a CUDA context.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        refusals = dict(zip(shapes, pool.map(fill_caches, shapes), strict=True))
    print(torch.cuda.get_device_name(), file=sys.stderr)
    passed = [race_list(name, each, refusals, given) for name, each in lists.items()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
