"""The tables of docs/benchmarks.md."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean

from cells import (
    BARE_MOVE,
    BARE_READ,
    BF16,
    CUBLASLT,
    CUSPARSELT,
    DEEPGEMM,
    GROUPED,
    GROUPED_PEERS,
    HUMMING,
    LAYER,
    NOT_INVARIANT,
    NOT_MEASURED,
    OUR_FP8,
    OUR_PLAIN,
    TENSORWISE,
    UNFUSED,
    Baseline,
    Line,
    Maker,
    by_run,
    number,
    on_each_gpu,
    shape,
    short_name,
    spread,
    table,
)
from records import Record, Records, beside, beside_fp8
from runs import MIXTURE_TOKENS, PRESETS

# A label, the pattern of some runs' names, and their baselines.
Race = tuple[str, str, Sequence[Baseline]]

AS_CALLED: list[Race] = [
    ("FP8 rowwise", "serving-row", (TENSORWISE, CUBLASLT)),
    ("`--format bf16`", "serving-bf16", (CUBLASLT,)),
]
FUSED: list[Race] = [
    ("`--activation gelu`", "fused-gelu", (CUBLASLT, OUR_PLAIN)),
    ("`--activation swiglu --out-format fp8-1x128`", "fused-swiglu", (UNFUSED, OUR_PLAIN)),
    ("`--add`", "fused-add", (OUR_PLAIN,)),
]
BACK_TO_BACK: list[Race] = [
    ("FP8 rowwise", "row-*", (CUBLASLT, TENSORWISE, BARE_READ)),
    ("`--accum fast`", "fast-*", (CUBLASLT,)),
    ("`--batch-invariant`", "invariant-*", (NOT_INVARIANT,)),
    ("`--config schedule=non-persistent`", "non-persistent-*", (CUBLASLT,)),
    ("`--format fp8-128x128`", "block128-*", (CUBLASLT,)),
    ("`--format mxfp8`", "mxfp8-*", (BF16,)),
    ("`--format mxfp8 --mx folded`", "folded-*", (BF16,)),
    ("`--format mxfp4`", "mxfp4-*", (BF16,)),
    ("`--sparse --format bf16`", "sparse-bf16-*", (CUBLASLT, CUSPARSELT)),
    ("`--sparse --format fp8-tensor --accum fast`", "sparse-fp8-*", (CUBLASLT, CUSPARSELT)),
    ("`--format bf16 --config family=portable`", "portable-[dp]*", (CUBLASLT,)),
]
# Against the strongest baseline of each.
LOSSES: list[Race] = [
    ("FP8 rowwise, as called", "serving-row", (TENSORWISE,)),
    ("FP8 rowwise, back to back", "row-*", (TENSORWISE,)),
    ("bf16, as called", "serving-bf16", (CUBLASLT,)),
    ("Fast accumulation", "fast-*", (TENSORWISE,)),
    ("128-block scales", "deepgemm", (DEEPGEMM,)),
    ("Packed 4-bit weights", "humming", (HUMMING,)),
    ("Packed INT4 weights", "4-bit-int4", (BF16,)),
    ("Fused SwiGLU", "fused-swiglu", (UNFUSED,)),
    ("Exact MXFP8", "mxfp8-*", (BF16,)),
    ("Folded MXFP8", "folded-*", (BF16,)),
    ("Sparse bf16", "sparse-bf16-*", (CUSPARSELT,)),
    ("Sparse FP8", "sparse-fp8-*", (CUSPARSELT,)),
    ("The portable kernel", "portable-[dp]*", (CUBLASLT,)),
]

# The names that runs of 4-bit weights and of experts give to pairs of formats.
PAIRS = {
    "fp8-row": "`fp8-row`",
    "fp8-block": "`fp8-128x128`",
    "int4": "`int4-g128`",
    "mxfp4": "`mxfp4`",
    "nvfp4": "`nvfp4`",
    "mxfp4-fp8": "`mxfp4` by FP8",
    "mxfp4-fp8-fast": "`mxfp4` by FP8, fast",
    "bf16": "`bf16`",
}

# The calls that examples/llama_block.py times, by their keys.
EAGER_CALLS = {
    "scaled_mm_us": "gemmill.scaled_mm",
    "torch_scaled_mm_us": "torch._scaled_mm",
    "gemmill_module_us": "gemmill.Linear",
    "torch_module_us": "nn.Linear",
}


def versions(records: Records) -> str:
    """For each GPU, every version that a run on it used."""
    used: dict[str, dict[str, None]] = {}
    for record in on_each_gpu(records, "*"):
        if record.versions:
            used.setdefault(record.gpu, {}).update(dict.fromkeys(record.versions.split(", ")))
    alike: dict[str, list[str]] = {}
    for gpu, parts in used.items():
        alike.setdefault(", ".join(parts), []).append(gpu)
    lines = [f"The {' and the '.join(gpus)} had {parts}." for parts, gpus in alike.items()]
    return "\n".join(lines) or NOT_MEASURED


def by_gpu(records: Records, pattern: str) -> dict[str, list[Record]]:
    runs: dict[str, list[Record]] = {}
    for record in on_each_gpu(records, pattern):
        runs.setdefault(record.gpu, []).append(record)
    return runs


def by_m(races: list[Race], records: Records) -> str:
    ranges = {"M up to 128": "m=1..128", "129 to 1024": "m=129..1024", "Above": "m=1025.."}
    lines = [
        (
            record.gpu,
            [label, baseline.title, *(spread(record.where(m), baseline) for m in ranges.values())],
        )
        for label, run, baselines in races
        for baseline in baselines
        for record in on_each_gpu(records, run)
    ]
    return table(["Ours", "Baseline", *ranges], lines, labels=2)


def back_to_back(records: Records) -> str:
    records = beside(records, "invariant-decode", "row-decode", NOT_INVARIANT.key)
    lines: list[Line] = []
    for label, pattern, baselines in BACK_TO_BACK:
        for baseline in baselines:
            for gpu, runs in by_gpu(records, pattern).items():
                cells = {run.name.rpartition("-")[2]: spread(run, baseline) for run in runs}
                figures = [cells.get(preset, "") for preset in PRESETS]
                lines.append((gpu, [label, baseline.title, *figures]))
    return table(["Ours", "Baseline", *(f"`{preset}`" for preset in PRESETS)], lines, labels=2)


def losses(records: Records) -> str:
    lines: list[Line] = []
    for label, pattern, (baseline,) in LOSSES:
        key = baseline.key
        own: list[Line] = []
        for gpu, runs in by_gpu(records, pattern).items():
            if ratios := [(row[key], shape(row)) for run in runs for row in run.rows if key in row]:
                lost = [each for each in ratios if each[0] < 1]
                count = f"{len(lost)} of {len(ratios)}"
                worst = "{:.3f} at {}".format(*min(lost)) if lost else ""
                own.append((gpu, [label, baseline.title, count, worst]))
        lines += own if any(cells[-1] for _, cells in own) else []
    return table(["Ours", "Baseline", "Shapes lost", "Worst"], lines, labels=2)


def deepgemm(records: Records) -> str:
    presets = PRESETS[:2]
    lines = [
        (record.gpu, [spread(record.where(f"name={preset}"), DEEPGEMM) for preset in presets])
        for record in on_each_gpu(records, "deepgemm")
    ]
    return table([f"`{preset}`" for preset in presets], lines, labels=0)


def four_bit(records: Records) -> str:
    ranges = {"M of 1 and 16": "m=1..16", "64 and 128": "m=64..128", "512 and 4096": "m=512.."}
    ours = on_each_gpu(beside_fp8(records), "4-bit-*")
    lines: list[Line] = []
    for name, pair in PAIRS.items():
        runs = [record for record in ours if record.name == f"4-bit-{name}"]
        races = [(BF16, run) for run in runs] + [(OUR_FP8, run) for run in runs if name == "int4"]
        races += [(HUMMING, run.where(f"name={name}")) for run in on_each_gpu(records, "humming")]
        for baseline, run in races:
            figures = [spread(run.where(m), baseline) for m in ranges.values()]
            lines.append((run.gpu, [pair, baseline.title, *figures]))
    return table(["Weights", "Baseline", *ranges], lines, labels=2)


def by_tokens(run: str, baseline_of: Callable[[str], Baseline], records: Records) -> str:
    """Of a race of experts, with uniform routing."""
    lines: list[Line] = []
    for name, pair in PAIRS.items():
        for record in on_each_gpu(records, run):
            rows = record.where(f"name={name} routing=uniform")
            counts = (rows.where(f"tokens={each}") for each in MIXTURE_TOKENS)
            lines.append(
                (record.gpu, [pair, *(spread(each, baseline_of(name)) for each in counts)])
            )
    tokens = [f"{each} tokens" if each > 1 else "1 token" for each in MIXTURE_TOKENS]
    return table(["Weights", *tokens], lines)


def means(patterns: Sequence[str], baselines: Sequence[Baseline], records: Records) -> str:
    lines = [
        (record, [spread(record, baseline) for baseline in baselines])
        for record in on_each_gpu(records, *patterns)
    ]
    return by_run([baseline.title for baseline in baselines], lines)


def sparse_error(records: Records) -> str:
    lines = [
        (record, [f"{row['error']:.1e}", f"{row['cusparselt_error']:.1e}"])
        for record in on_each_gpu(records, "sparse-error")
        for row in record.rows
    ]
    return by_run(["Our error", "cuSPARSELt's"], lines)


def layers(records: Records) -> str:
    lines = [
        (record, [number(row, "speedup"), number(row, "estimated_speedup")])
        for record in on_each_gpu(records, "layer-linear-*", "layer-ln_*", "layer-norm_*")
        for row in record.where("row=total side=lowp").rows
    ]
    return by_run(["Speedup", "Estimate"], lines)


def llama(records: Records) -> str:
    lines: list[Line] = []
    for record in on_each_gpu(records, "llama"):
        figures = [
            (f"Speedup over bf16, with M of {row['tokens']}", number(row, "speedup"))
            for row in record.rows
            if "tokens" in row
        ]
        figures += [
            (f"Host time of `{call}`", f"{value:.1f} µs")
            for key, call in EAGER_CALLS.items()
            for value in record.values(key)
        ]
        lines += [(record.gpu, [title, figure]) for title, figure in figures]
    return table(["Figure", "Measured"], lines)


def host(records: Records) -> str:
    """Each figure is that of the worst of some runs."""
    wanted: list[tuple[str, str, str, Callable[[list[float]], float], str]] = [
        ("Generating, compiling and loading a kernel", "row-ragged", "compile_ms", max, " ms"),
        ("Loading a kernel from the cache", "row-[dr]*", "load_ms", max, " ms"),
        ("Launching a GEMM", "row-[dr]*", "host_us", max, " µs"),
        ("Launching a cast", "cast-*", "host_us", max, " µs"),
        ("Compiling a layer for M up to 16384", "cover-*", "wall_seconds", max, " s"),
        ("One search of `tune`", "search", "seconds", max, " s"),
        ("That search's mean speedup", "search", "untuned_ratio", geometric_mean, "×"),
    ]
    gpus = sorted({record.gpu for record in on_each_gpu(records, "*")})
    lines: list[Line] = []
    for title, pattern, key, statistic, unit in wanted:
        cells = dict.fromkeys(gpus, "")
        for gpu, runs in by_gpu(records, pattern).items():
            if figures := [statistic(run.values(key)) for run in runs if run.values(key)]:
                cells[gpu] = f"{max(figures):.3g}{unit}"
        lines.append(("", [title, *cells.values()]))
    return table(["Work", *map(short_name, gpus)], lines)


TABLES: dict[str, Maker] = {
    "versions": versions,
    "as-called": partial(by_m, AS_CALLED),
    "fused": partial(by_m, FUSED),
    "back-to-back": back_to_back,
    "deepgemm": deepgemm,
    "4-bit": four_bit,
    "experts": partial(by_tokens, "moe", lambda _: LAYER),
    "grouped": partial(
        by_tokens, "moe-peers", lambda name: GROUPED if name == "bf16" else GROUPED_PEERS
    ),
    "sweeps": partial(means, ["sweep-*", "portable-sparse"], [CUSPARSELT]),
    "sparse-error": sparse_error,
    "casts": partial(means, ["cast-*"], [BARE_MOVE]),
    "moves": partial(means, ["prologue-*", "prepare-*"], [BARE_MOVE]),
    "layers": layers,
    "llama": llama,
    "host": host,
    "losses": losses,
}
