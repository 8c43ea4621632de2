"""The commands behind the manual's figures and the targets, the most important first."""

from fnmatch import fnmatchcase
from typing import NamedTuple

GPU_LOCK = "FIGURES_GPU_LOCK"  # the variable that has the descriptor of a group's lock


class Run(NamedTuple):
    name: str
    command: str  # as typed at the top of the source tree
    cold: bool = False  # its kernels must not be in the cache
    quiet: bool = False  # it times the host, so nothing may compile meanwhile
    after: str = ""  # a run whose tuning table it needs
    # The runs of a group start side by side, so they must fit the GPU together. Once all have
    # compiled, they take turns. Each must call race.take_the_gpu before it times anything.
    group: str = ""


class Mixture(NamedTuple):
    experts: int
    top_k: int
    hidden: int
    width: int


def gemm(name: str, preset: str, options: str = "", quiet: bool = False, cold: bool = False) -> Run:
    command = f"gemmill bench gemm --preset {preset} {options}".strip()
    return Run(f"{name}-{preset}", command, cold, quiet)


def fused(name: str, options: str, shapes: str = "--preset serving") -> Run:
    return Run(f"fused-{name}", f"gemmill bench gemm {shapes} --as-called {options}")


def cast(name: str, options: str) -> Run:
    command = f"gemmill bench cast --shapes benchmarks/casts.csv --format {options}"
    return Run(f"cast-{name}", command, quiet=True)


def prologue(name: str, shape: str, options: str) -> Run:
    return Run(f"prologue-{name}", f"gemmill bench cast {shape} --prologue {options}")


def four_bit(name: str, options: str) -> Run:
    return Run(f"4-bit-{name}", f"gemmill bench gemm --shapes benchmarks/4-bit.csv {options}")


PRESETS = ("decode", "prefill", "ragged")
SWEEPS = ("llama3-8b-w", "vit-mlp", "llama3-8b-a", "nvidia-fixed-mn", "nvidia-fixed-k")
SPARSE_BF16 = "--sparse --format bf16"
SPARSE_FP8 = "--sparse --format fp8-tensor --accum fast"
SEARCH = "gemmill tune gemm --shapes benchmarks/held-out.csv"
PORTABLE = "--format bf16 --config family=portable"

# The layers of the preset `serving`, each for every M up to 16384.
SERVING_LAYERS = {
    "qkv": "1..16384x6144x4096",
    "o": "1..16384x4096x4096",
    "gate-up": "1..16384x28672x4096",
    "down": "1..16384x4096x14336",
}

# The preset `moe`, but for its 2048 tokens.
MIXTURES = {
    "qwen3-30b-a3b": Mixture(128, 8, 2048, 768),
    "deepseek-v3-ep8": Mixture(32, 8, 7168, 2048),
    "mixtral-8x7b": Mixture(8, 2, 4096, 14336),
    "gpt-oss-20b": Mixture(32, 4, 2880, 2880),
}
MIXTURE_TOKENS = (1, 16, 256, 8192)
DEEPGEMM_RACE = "python3 benchmarks/deepgemm.py --preset decode --preset prefill"
MIXTURES_RACE = "python3 benchmarks/moe.py --routings uniform skewed --rounds 7"

RUNS = [
    *(
        Run(f"cover-{layer}", f"gemmill compile gemm {shape}", cold=True)
        for layer, shape in SERVING_LAYERS.items()
    ),
    Run("vllm", "python3 benchmarks/serving.py", group="dense"),
    Run("humming", "python3 benchmarks/humming.py", group="dense"),
    Run("deepgemm", DEEPGEMM_RACE, group="dense"),
    Run("serving-row", "gemmill bench gemm --preset serving --as-called"),
    Run("models", "python3 benchmarks/whole_models.py", quiet=True),
    Run("training", "python3 benchmarks/training.py", quiet=True),
    four_bit("int4", "--format int4-g128 --packed"),
    four_bit("mxfp4", "--format mxfp4 --packed"),
    four_bit("nvfp4", "--format nvfp4 --packed"),
    four_bit("mxfp4-fp8", "--a fp8-row --b mxfp4 --packed"),
    four_bit("mxfp4-fp8-fast", "--a fp8-row --b mxfp4 --packed --accum fast"),
    Run("fp8-weights", "gemmill bench gemm --shapes benchmarks/4-bit.csv"),
    Run("serving-bf16", "gemmill bench gemm --preset serving --as-called --format bf16"),
    fused("gelu", "--activation gelu"),
    fused(
        "swiglu", "--activation swiglu --out-format fp8-1x128", "--shapes benchmarks/gate-up.csv"
    ),
    fused("add", "--add"),
    gemm("row", "ragged", cold=True),
    gemm("fast", "prefill", "--accum fast"),
    gemm("block128", "prefill", "--format fp8-128x128"),
    gemm("row", "prefill", quiet=True),
    gemm("row", "decode", quiet=True),
    gemm("invariant", "decode", "--batch-invariant"),
    gemm("folded", "prefill", "--format mxfp8 --mx folded"),
    *(
        Run(f"layer-{layer}-{recipe}", f"gemmill profile {layer} --recipe {recipe}")
        for recipe in ("rowwise", "tensorwise")
        for layer in ("norm_ffn_norm", "ln_linear", "linear")
    ),
    Run("llama", "python3 examples/llama_block.py", quiet=True),
    gemm("block128", "decode", "--format fp8-128x128"),
    gemm("mxfp8", "decode", "--format mxfp8", quiet=True),
    gemm("mxfp8", "prefill", "--format mxfp8", quiet=True),
    gemm("mxfp4", "decode", "--format mxfp4"),
    gemm("mxfp4", "prefill", "--format mxfp4"),
    *(gemm("portable", preset, PORTABLE) for preset in PRESETS[:2]),
    Run(
        "portable-sparse",
        f"gemmill bench gemm 4096x4096x4096 {SPARSE_BF16} --config family=portable",
    ),
    Run("search", SEARCH, quiet=True),
    cast("fp8-row", "fp8-row"),
    cast("fp8-1x128", "fp8-1x128"),
    cast("mxfp8", "mxfp8"),
    cast("mxfp8-blocked", "mxfp8 --scale-layout blocked"),
    cast("mxfp8-transpose", "mxfp8 --transpose"),
    cast("mxfp8-both", "mxfp8 --both"),
    cast("mxfp4", "mxfp4"),
    cast("mxfp4-both", "mxfp4 --both"),
    prologue("rmsnorm", "8192x4096", "rmsnorm --weight"),
    prologue("rmsnorm-residual", "8192x4096", "rmsnorm --weight --residual"),
    prologue("rmsnorm-both", "8192x4096", "rmsnorm --weight --both"),
    prologue("layernorm", "8192x4096", "layernorm --weight --bias"),
    prologue("swiglu", "8192x14336", "swiglu"),
    prologue("swiglu-both", "8192x14336", "swiglu --both"),
    *(gemm("sparse-bf16", preset, SPARSE_BF16) for preset in PRESETS[:2]),
    *(gemm("sparse-fp8", preset, SPARSE_FP8) for preset in PRESETS[:2]),
    Run(
        "sparse-error",
        "gemmill bench gemm 1024x1024x16384 --sparse --format fp8-tensor --out-dtype fp32",
    ),
    *(
        Run(f"prepare-{operation}", f"gemmill bench {operation} 8192x8192 --format bf16")
        for operation in ("prune", "validate", "compress", "decompress", "pack-indices")
    ),
    *(gemm("non-persistent", preset, "--config schedule=non-persistent") for preset in PRESETS),
    *(gemm("sweep", preset, SPARSE_BF16) for preset in SWEEPS),
    Run("moe", f"{MIXTURES_RACE} --sides layer torch read"),
    Run("moe-peers", f"{MIXTURES_RACE} --sides gemms torch deepgemm humming", group="experts"),
    Run("loss", "python3 examples/train_transformer.py build/kjv.txt", group="experts"),
    Run("exhaustive", f"{SEARCH} --exhaustive", quiet=True, after="search"),
]

# These time nothing, and download a model.
EMULATED_RUNS = [Run("embeddings", "python3 examples/embeddings.py")]


def matching(*patterns: str) -> list[Run]:
    """In the order of the patterns. One that matches nothing is a ValueError."""
    found: dict[str, Run] = {}
    for pattern in patterns:
        runs = [run for run in (*RUNS, *EMULATED_RUNS) if fnmatchcase(run.name, pattern)]
        if not runs:
            raise ValueError(f"no run is named {pattern}; 'figures.py list' names them")
        found |= {run.name: run for run in runs}
    return list(found.values())


def schedule(patterns: list[str]) -> list[Run]:
    """Those that match, and those that they need, in the order of RUNS."""
    names = {name for run in matching(*patterns) for name in (run.name, run.after)}
    return [run for run in RUNS if run.name in names]
