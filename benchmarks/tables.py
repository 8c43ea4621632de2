"""The tables of docs/benchmarks.md, and those of 4-bit weights and of experts."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from cells import (
    BARE_MOVE,
    BARE_READ,
    BF16,
    CUBLASLT,
    DEEPGEMM,
    GROUPED,
    GROUPED_PEERS,
    HUMMING,
    LAYER,
    LAYER_READ,
    NOT_MEASURED,
    OUR_DENSE,
    OUR_FP8,
    OUR_PLAIN,
    PLAIN_SCALES,
    TENSORWISE,
    UNFUSED,
    VENDORS,
    by_run,
    found,
    number,
    on_each_gpu,
    shape,
    spread,
    summary,
    table,
)
from records import Record, Records, Row, beside_fp8
from runs import MIXTURE_TOKENS, PRESETS

RANGES_OF_M = {"M to 128": "m=1..128", "129 to 1024": "m=129..1024", "Above": "m=1025.."}

# The calls that examples/llama_block.py times, by their keys.
EAGER_CALLS = {
    "scaled_mm_us": "gemmill.scaled_mm",
    "torch_scaled_mm_us": "torch._scaled_mm",
    "cast_us": "gemmill.cast",
    "linear_us": "gemmill.linear",
    "gemmill_module_us": "gemmill.Linear",
    "torch_module_us": "nn.Linear",
}


def versions(records: Records) -> str:
    """For each GPU, every version that a run on it used."""
    used: dict[str, dict[str, None]] = {}
    for record in on_each_gpu(records, "*"):
        if record.versions:
            used.setdefault(record.gpu, {}).update(dict.fromkeys(record.versions.split(", ")))
    lines = [f"The {gpu} had {', '.join(parts)}." for gpu, parts in used.items()]
    return "\n".join(lines) or NOT_MEASURED


def means(*patterns: str, each_gpu: bool = False) -> Callable[[Records], str]:
    def make(records: Records) -> str:
        baselines = (*VENDORS, OUR_DENSE, BARE_READ)
        labels = ["GPU"] if each_gpu else []
        lines = [
            (each, [each.gpu for _ in labels] + [spread(each, baseline) for baseline in baselines])
            for each in (on_each_gpu if each_gpu else found)(records, *patterns)
        ]
        return by_run(labels + [baseline.title for baseline in baselines], lines, 1 + len(labels))

    return make


def as_called(records: Records) -> str:
    races = [
        ("`fp8-row`", "serving-row", TENSORWISE),
        ("`fp8-row`", "serving-row", CUBLASLT),
        ("`bf16`", "serving-bf16", CUBLASLT),
    ]
    lines = [
        [ours, baseline.title, record.gpu]
        + [spread(record.where(condition), baseline) for condition in RANGES_OF_M.values()]
        for ours, run, baseline in races
        for record in on_each_gpu(records, run)
    ]
    return table(["Format", "Baseline", "GPU", *RANGES_OF_M], lines, [], labels=3)


def fused(records: Records) -> str:
    races = [
        ("GELU", "fused-gelu", (CUBLASLT, TENSORWISE, OUR_PLAIN)),
        ("SwiGLU to `fp8-1x128`", "fused-swiglu", (UNFUSED, OUR_PLAIN)),
        ("A residual", "fused-add", (OUR_PLAIN,)),
    ]
    lines = [
        [epilogue, baseline.title, record.gpu]
        + [spread(record.where(rows), baseline) for rows in RANGES_OF_M.values()]
        for epilogue, run, baselines in races
        for baseline in baselines
        for record in on_each_gpu(records, run)
    ]
    return table(["Epilogue", "Baseline", "GPU", *RANGES_OF_M], lines, [], labels=3)


def deepgemm(records: Records) -> str:
    presets = PRESETS[:2]
    lines = [
        [record.gpu, *(spread(record.where(f"name={preset}"), DEEPGEMM) for preset in presets)]
        for record in on_each_gpu(records, "deepgemm")
    ]
    return table(["GPU", *(f"`{preset}`" for preset in presets)], lines, [])


def four_bit(records: Records) -> str:
    pairs = {
        "int4": "`int4-g128` by bf16",
        "mxfp4": "`mxfp4` by bf16",
        "nvfp4": "`nvfp4` by bf16",
        "mxfp4-fp8": "`mxfp4` by `fp8-row`",
        "mxfp4-fp8-fast": "`mxfp4` by `fp8-row`, fast accumulation",
    }
    ranges = {"M of 1 and 16": "m=1..16", "64 and 128": "m=64..128", "512 and 4096": "m=512.."}
    joined = beside_fp8(records)
    lines = [
        [pair, baseline.title, record.gpu]
        + [spread(record.where(rows), baseline) for rows in ranges.values()]
        for name, pair in pairs.items()
        for baseline, runs in (
            (BF16, on_each_gpu(records, f"4-bit-{name}")),
            (OUR_FP8, on_each_gpu(joined, f"4-bit-{name}")),
            (HUMMING, [each.where(f"name={name}") for each in on_each_gpu(records, "humming")]),
        )
        for record in runs
        if record.values(baseline.key)
    ]
    return table(["Formats", "Baseline", "GPU", *ranges], lines, [], labels=3)


def experts(records: Records) -> str:
    pairs = {
        "fp8-row": "`fp8-row`",
        "fp8-block": "`fp8-128x128`",
        "int4": "`int4-g128` by bf16",
        "mxfp4": "`mxfp4` by bf16",
        "mxfp4-fp8": "`mxfp4` by `fp8-row`",
        "bf16": "`bf16`",
    }
    lines = [
        [pair, baseline.title, routing, record.gpu]
        + [spread(rows.where(f"tokens={each}"), baseline) for each in MIXTURE_TOKENS]
        for name, pair in pairs.items()
        for baseline in (LAYER, LAYER_READ, GROUPED if name == "bf16" else GROUPED_PEERS)
        for routing in ("uniform", "skewed")
        for record in on_each_gpu(
            records, "moe" if baseline in (LAYER, LAYER_READ) else "moe-peers"
        )
        if (rows := record.where(f"name={name} routing={routing}")).values(baseline.key)
    ]
    tokens = [f"{each} tokens" if each > 1 else "1 token" for each in MIXTURE_TOKENS]
    return table(["Formats", "Speedup of", "Routing", "GPU", *tokens], lines, [], labels=4)


def invariance(records: Records) -> str:
    """It takes both runs on one GPU."""
    lines = []
    for record in on_each_gpu(records, "invariant-decode"):
        if plain := records.get(("row-decode", record.gpu)):
            times = {shape(row): row["us"] for row in plain.rows}
            costs = [row["us"] / times[shape(row)] for row in record.rows]
            lines.append([record.gpu, summary(costs), spread(record, TENSORWISE)])
    return table(["GPU", "Time, over that without the option", TENSORWISE.title], lines, [])


def cover(records: Records) -> str:
    lines = [
        (record, [record.gpu, str(row["kernels"]), number(row, "wall_seconds", 1)])
        for record in on_each_gpu(records, "cover-*")
        for row in record.rows
    ]
    return by_run(["GPU", "Kernels", "Seconds"], lines, labels=2)


def tile(row: Row) -> str:
    parts = [row["tile"]]
    parts += ["swap"] if row.get("swap") else []
    parts += [f"cluster {row['cluster']}"] if row.get("cluster", "1x1") != "1x1" else []
    parts += [f"split {row['split']}"] if row.get("split", 1) > 1 else []
    parts += [row["schedule"]] if row["schedule"] != "persistent" else []
    return ", ".join(parts)


def shapes(preset: str, records: Records) -> str:
    rate, unit = ("gbps", "GB/s") if preset == "decode" else ("tflops", "TFLOP/s")
    baselines = (CUBLASLT, TENSORWISE, BARE_READ)
    used = found(records, f"row-{preset}")
    lines = [
        [shape(row), tile(row), number(row, "us", 1), number(row, rate, 0)]
        + [number(row, baseline.key) for baseline in baselines]
        for record in used
        for row in record.rows
    ]
    text = table(
        ["Shape", "Tile", "µs", unit, *(baseline.title for baseline in baselines)], lines, used, 2
    )
    return "".join(f"    {record.command}\n\n" for record in used) + text


def sparse_error(records: Records) -> str:
    lines = [
        (record, [f"{row['error']:.1e}", f"{row['cusparselt_error']:.1e}"])
        for record in found(records, "sparse-error")
        for row in record.rows
    ]
    return by_run(["Our error, promoted", "cuSPARSELt's"], lines)


def moves(pattern: str, records: Records) -> str:
    """For kernels that are bound by memory."""
    baselines = (BARE_MOVE, PLAIN_SCALES)
    lines = []
    for record in found(records, pattern):
        cells = [
            "" if shape(record.rows[0]) in record.command else "<br>".join(map(shape, record.rows))
        ]
        for key, decimals in (("us", 1), ("gbps", 0)):
            cells.append("<br>".join(number(row, key, decimals) for row in record.rows))
        for baseline in baselines:
            cells.append("<br>".join(f"{ratio:.3f}" for ratio in record.values(baseline.key)))
        lines.append((record, cells))
    return by_run(["Shape", "µs", "GB/s", *(baseline.title for baseline in baselines)], lines)


def totals(record: Record) -> dict[str, Row]:
    return {row["side"]: row for row in record.rows if row["row"] == "total"}


def layers(records: Records) -> str:
    lines = []
    for record in found(records, "layer-linear-*", "layer-ln_*", "layer-norm_*"):
        ours, theirs = totals(record)["lowp"], totals(record)["ref"]
        miss = ours["estimated_speedup"] / ours["speedup"] - 1
        estimate = f"{ours['estimated_speedup']:.2f}, {miss:+.1%}"
        cells = [
            number(theirs, "us", 0),
            *(number(ours, key, 0) for key in ("us", "gemm_us", "cast_us")),
            number(ours, "speedup", 3),
            estimate,
        ]
        lines.append((record, cells))
    return by_run(["bf16, µs", "Ours, µs", "GEMMs", "Casts", "Speedup", "Estimate"], lines)


def llama(records: Records) -> str:
    used = found(records, "llama")
    lines = [
        [
            str(row["tokens"]),
            number(row, "bf16_us", 1),
            number(row, "us", 1),
            number(row, "speedup"),
        ]
        for record in used
        for row in record.rows
        if "tokens" in row
    ]
    return table(["Tokens", "bf16, µs", "`fp8-row`, µs", "Speedup"], lines, used)


def eager(records: Records) -> str:
    used = found(records, "llama")
    lines = [
        [f"`{call}`", f"{value:.1f}"]
        for record in used
        for key, call in EAGER_CALLS.items()
        for value in record.values(key)
    ]
    return table(["Eager call", "Host time, µs"], lines, used)


def greatest(
    wanted: list[tuple[str, list[Record], str, Callable[[list[float]], float], str]],
) -> str:
    """Each is a title, some runs, a key, how to sum it up, and a unit. Shows the worst run."""
    lines = []
    used = []
    for title, runs, key, statistic, unit in wanted:
        figures = [(statistic(run.values(key)), run) for run in runs if run.values(key)]
        if figures:
            figure, record = max(figures, key=lambda each: each[0])
            lines.append([title, f"`{record.command}`", f"{figure:.3g}{unit}"])
            used.append(record)
    return table(["", "Command", "Measured"], lines, used, labels=2)


def tuning(records: Records) -> str:
    search, exhaustive = found(records, "search"), found(records, "exhaustive")
    untuned, previous = (
        ("untuned_ratio", geometric_mean, "×"),
        ("previous_ratio", geometric_mean, "×"),
    )
    return greatest(
        [
            ("The untuned pick's time, over the default search's", search, *untuned),
            ("The untuned pick's, over the best config's", exhaustive, *untuned),
            ("The default search's, over the best config's", exhaustive, *previous),
            ("The longest default search", search, "seconds", max, " s"),
        ]
    )


def host(records: Records) -> str:
    launch = ("host_us", max, " µs")
    gemms, cold = found(records, "row-*"), found(records, "row-ragged")
    return greatest(
        [
            ("A new kernel, from request to loaded", cold, "compile_ms", max, " ms"),
            ("A kernel from the cache", gemms, "load_ms", max, " ms"),
            ("A GEMM's launch", gemms, *launch),
            ("The same with MX activations: two kernels", found(records, "mxfp8-*"), *launch),
            ("A cast's launch", found(records, "cast-*"), *launch),
        ]
    )


TABLES: dict[str, Callable[[Records], str]] = {
    "versions": versions,
    "as-called": as_called,
    "rowwise": means("row-decode", "row-*", "fast-*", "non-persistent-*"),
    **{preset: partial(shapes, preset) for preset in PRESETS},
    "block-scales": means("block128-decode", "block128-*", "mxfp8-*", "folded-*", "mxfp4-*"),
    "deepgemm": deepgemm,
    "invariance": invariance,
    "fused": fused,
    "cover": cover,
    "sparse": means("sparse-bf16-*", "sparse-fp8-*"),
    "sparse-error": sparse_error,
    "sweeps": means("sweep-*", each_gpu=True),
    "preparing": partial(moves, "prepare-*"),
    "portable": means("portable-*", each_gpu=True),
    "casts": partial(moves, "cast-*"),
    "prologues": partial(moves, "prologue-*"),
    "layers": layers,
    "llama": llama,
    "eager": eager,
    "tuning": tuning,
    "host": host,
}
