#!/usr/bin/env python3
"""Prints points for sweep to time: random layers, each at a few M of one range.

The configs are the cost model's first guesses, those of its best tiles, and some that it thinks
less of. The layers of the preset serving are left out, so that they can test the model.
"""

import argparse
import json
import math
import random
import subprocess
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Keys of a problem, and how often each kind is drawn.
FORMATS = {
    "a=fp8-row,b=fp8-row": 44,
    "a=bf16,b=bf16": 18,
    "a=fp8-1x128,b=fp8-128x128": 14,
    "a=fp8-row,b=fp8-row,accum=fast": 6,
    "a=bf16,b=bf16,sparse=1": 6,
    "a=fp8-tensor,b=fp8-tensor,accum=fast,sparse=1": 2,
    "a=fp8-row,b=fp8-row,sparse=1": 1,
    "a=bf16,b=mxfp4": 6,
    "a=bf16,b=mxfp8": 3,
}
# The tops of ranges of M, likewise.
RANGES = {16: 6, 32: 4, 64: 6, 128: 8, 256: 10, 512: 10, 1024: 8, 2048: 6, 4096: 3, 16384: 3}
SERVING = {(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)}
SIZES, GUESSES, TILES = 4, 2, 4
MOST_OPERATIONS = 3e12


def side(draw: random.Random, least: int, most: int) -> int:
    unit = draw.choice([16, 16, 128, 128, 256, 256, 256, 512, 512, 1024, 1024])
    return unit * math.ceil(least * math.pow(most / least, draw.random()) / unit)


def ranking(options: argparse.Namespace, keys: str, shape: str) -> list[Row]:
    """Where one wave takes all tiles, the schedules are alike, and only the first is kept."""
    flags = [f"--{key}".removesuffix("=1") for key in keys.split(",")]
    command = [options.gemmill, "configs", "gemm", shape, *flags, "--gpu", options.gpu, "--json"]
    lines = subprocess.check_output([*command, "--config", f"family={options.family}"], text=True)
    rows: dict[str, Row] = {}
    for row in map(json.loads, lines.splitlines()):
        config = row["config"]
        rows.setdefault(config.replace("non-", "") if row["waves"] <= 1 else config, row)
    return [*rows.values()]


def print_layer(options: argparse.Namespace, draw: random.Random) -> None:
    keys = options.keys or draw.choices([*FORMATS], [*FORMATS.values()])[0]
    tops = [top for top in RANGES if top <= options.most]
    top = draw.choices(tops, [RANGES[top] for top in tops])[0]
    low = max([0, *(each for each in RANGES if each < top)]) + 1
    least_k = 32 if "sparse" in keys or "mx" in keys else 16
    n, k = side(draw, 768, 30000), side(draw, 1024, 20000)
    while (n, k) in SERVING or k % least_k or 2 * top * n * k > MOST_OPERATIONS:
        n, k = side(draw, 768, 30000), side(draw, 1024, 20000)
    sizes = sorted({top, *draw.sample(range(low, top), SIZES - 1)})
    rankings = [ranking(options, keys, f"{m}..{m}x{n}x{k}") for m in sizes]
    chosen: set[str] = set()
    for rows in rankings:
        others = [row for row in rows if row["predicted_us"] < 1.25 * rows[0]["predicted_us"]]
        tiles: dict[tuple[int, int], Row] = {}
        for row in others:
            tiles.setdefault((row["tile_m"], row["tile_n"]), row)
        some = rows[:GUESSES] + [*tiles.values()][:TILES] + draw.choices(others, k=options.others)
        chosen |= {row["config"] for row in some}
    for m, rows in zip(sizes, rankings, strict=True):
        for row in draw.sample(rows, len(rows)):
            if row["config"] in chosen and row["predicted_us"] < 1.5 * rows[0]["predicted_us"]:
                print(f"op=gemm,m={low}..{top},n={n},k={k},{keys} {m} {row['config']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=["hopper", "portable"])
    parser.add_argument("layers", type=int)
    parser.add_argument("--gpu", default="h100")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--most", type=int, default=max(RANGES), help="the largest M")
    parser.add_argument("--others", type=int, default=2, help="random configs for each M")
    parser.add_argument("--keys", help="one kind of problem, such as a=bf16,b=bf16")
    parser.add_argument("--gemmill", default=Path(__file__).resolve().parents[2] / "build/gemmill")
    options = parser.parse_args()
    draw = random.Random(options.seed)
    for _ in range(options.layers):
        print_layer(options, draw)


if __name__ == "__main__":
    main()
