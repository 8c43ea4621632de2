"""The plots in docs/plots. Each gives a script for gnuplot, or nothing if it lacks its runs."""

import re
import subprocess
from collections.abc import Iterable
from typing import Any

from cells import CUBLASLT, NOT_MEASURED, TENSORWISE, Maker, found, provenance, shape
from records import Records

# Okabe and Ito's, which stay apart for the colour-blind.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#999999")


def begin(title: str, height: int) -> str:
    title = re.sub("[`']", "", title)
    return (
        "set encoding utf8\n"
        f"set terminal svg size 800,{height} noenhanced font 'sans,13' background 'white'\n"
        f"set title '{title}'\nset border 3\nset tics nomirror\nset grid\n"
        "set key below Left reverse height 1 samplen 0 width -2\n"
    )


BLANK = begin(NOT_MEASURED, 60) + "unset border\nunset tics\nplot [0:1] [0:1] -1 notitle\n"


def points(series: dict[str, Iterable[tuple[Any, Any]]]) -> str:
    blocks = []
    curves = []
    for i, (title, pairs) in enumerate(series.items()):
        data = "".join(f"{x:.4g} {y:.4g}\n" for x, y in pairs)
        if data:
            blocks.append(f"$series{i} << END\n{data}END\n")
            curves.append(f"$series{i} pt {7 + 2 * i} ps 0.7 lc rgb '{COLOURS[i]}' title '{title}'")
    return "".join(blocks) + f"plot {', '.join(curves)}\n"


def name_lines(names: list[str]) -> str:
    tics = ", ".join(f"'{name}' {i}" for i, name in enumerate(names))
    return f"set ytics ({tics})\nset yrange [{len(names) - 0.4}:-0.6]\n"


CONTENDERS = {
    "gemmill": "us",
    "cuBLASLt": "cublaslt_us",
    "cuBLASLt tensorwise": "cublaslt_tensor_us",
    "bare read": "read_us",
}


def decode(records: Records) -> str:
    used = found(records, "row-decode")
    if not used:
        return ""
    sizes = [(row["n"] * row["k"] / 1e6, row) for row in used[0].rows]
    return (
        begin(f"FP8 rowwise, M up to 128. {provenance(used[0])}", 400)
        + "set logscale x 2\nset xlabel 'weights, MB'\nset ylabel 'TB of weights a second'\n"
        + "set yrange [0:]\n"
        + points(
            {
                title: [(size, size / row[key]) for size, row in sizes if key in row]
                for title, key in CONTENDERS.items()
            }
        )
    )


def prefill(records: Records) -> str:
    used = found(records, "row-prefill")
    rows = sorted((row for record in used for row in record.rows), key=lambda row: row["us"])
    if not rows:
        return ""
    return (
        begin(f"FP8 rowwise, large M. {provenance(used[0])}", 140 + 19 * len(rows))
        + "set xlabel 'TFLOP/s'\nset xrange [0:]\n"
        + name_lines([shape(row) for row in rows])
        + points(
            {
                title: [
                    (row["tflops"] * row["us"] / row[key], i)
                    for i, row in enumerate(rows)
                    if key in row
                ]
                for title, key in CONTENDERS.items()
            }
        )
    )


def serving(records: Records) -> str:
    used = found(records, "serving-row")
    if not used:
        return ""
    titles = {CUBLASLT: "over cuBLASLt rowwise", TENSORWISE: "over cuBLASLt tensorwise"}
    return (
        begin(
            f"FP8 rowwise on the four layers of Llama 3 8B, as called. {provenance(used[0])}", 380
        )
        + "set logscale x 2\nset xlabel 'M, tokens'\nset ylabel 'speedup of gemmill'\n"
        + "set autoscale xfix\nset offsets graph 0.02, graph 0.02\n"
        + "set arrow from graph 0, first 1 to graph 1, first 1 nohead\n"
        + points(
            {
                title: [(row["m"], row[each.key]) for row in used[0].rows if each.key in row]
                for each, title in titles.items()
            }
        )
    )


PLOTS: dict[str, Maker] = {"serving": serving, "decode": decode, "prefill": prefill}


def draw(script: str) -> str:
    try:
        result = subprocess.run(
            ["gnuplot", "--default-settings"], input=script, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError:
        raise RuntimeError(
            "the plots need gnuplot, as from 'apt-get install gnuplot-nox'"
        ) from None
    if result.returncode:
        raise RuntimeError(f"gnuplot failed: {result.stderr.strip()}")
    lines = (line.strip() for line in result.stdout.splitlines())
    return "".join(f"{line}\n" for line in lines if line)
