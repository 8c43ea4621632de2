#!/usr/bin/env python3
"""Times eight layers of a transformers model after gemmill.convert, beside the same in bf16.

graph-1   a step of decoding for one sequence, replayed from a CUDA graph
graph-32  the same for 32 sequences
eager     a step for one sequence, with no graph
prefill   4 sequences of 2048 tokens
warm-up   gemmill.warm_up of Llama's 32 layers for 1 to 4096 tokens, with an empty cache

The models have random weights, SDPA and no head. Decoding has a static cache with 256 tokens of
context. transformers' experts are batched_mm for one token, and else grouped_mm. A time is the
median of 7 rounds of 5 steps, in which the contenders take turns. `rest_us` is the time with no
linear layers or experts at all.

By default it runs the cases that targets.csv has. Each option takes a list, and with --formats it
runs every work on every model in those formats.
"""

import argparse
import copy
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any, NamedTuple

import gemmill
import torch
import transformers
from race import require_hopper, untuned
from records import Row
from torch import Tensor, nn

DEVICE = "cuda"
LAYERS, CONTEXT, VOCABULARY = 8, 256, 4096
ROUNDS, STEPS = 7, 5
WARM_UP_TOKENS = 1, 4096

MODELS: dict[str, dict[str, Any]] = {
    "llama3-8b": {
        "model_type": "llama",
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
    },
    "qwen3-30b-a3b": {
        "model_type": "qwen3_moe",
        "hidden_size": 2048,
        "moe_intermediate_size": 768,
        "num_key_value_heads": 4,
        "num_experts": 128,
        "num_experts_per_tok": 8,
    },
}
SHARED = {"vocab_size": VOCABULARY, "num_attention_heads": 32, "head_dim": 128}


class Work(NamedTuple):
    batch: int
    tokens: int  # new ones, of each sequence
    in_graph: bool


WORKS = {
    "graph-1": Work(1, 1, True),
    "graph-32": Work(32, 1, True),
    "eager": Work(1, 1, False),
    "prefill": Work(4, 2048, False),
}

# The works of each model and format.
CASES = {
    "llama3-8b": {
        "fp8-row": ["warm-up", "graph-1", "eager", "prefill"],
        "mxfp4": ["graph-1"],
        "int4-g128": ["graph-1"],
    },
    "qwen3-30b-a3b": {"fp8-row": [*WORKS]},
}

Step = Callable[[], Tensor]


def build(name: str) -> Any:
    config = transformers.AutoConfig.for_model(num_hidden_layers=LAYERS, **SHARED | MODELS[name])
    auto: Any = transformers.AutoModel
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return auto.from_config(config, dtype=torch.bfloat16, attn_implementation="sdpa").eval()


def twin(model: Any) -> Any:
    """It shares the weights."""
    return copy.deepcopy(model, {id(each): each for each in model.parameters()})


def baseline(model: Any, work: Work) -> Any:
    model = twin(model)
    if work.batch * work.tokens == 1 and hasattr(model.config, "num_experts"):
        model.set_experts_implementation("batched_mm")
    return model


def hollow(model: Any) -> Any:
    """With its linear layers and experts taken out."""
    model = twin(model)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            vars(module)["forward"] = lambda x, n=module.out_features: x.new_empty(*x.shape[:-1], n)
        elif type(module).__name__.endswith("Experts"):
            module.forward = lambda x, *_: x
    return model


def step_of(model: Any, work: Work) -> Step:
    """It gives the last hidden states, and the same ones each time."""
    torch.manual_seed(0)
    ids = torch.randint(VOCABULARY, (work.batch, CONTEXT + work.tokens), device=DEVICE)
    if work.tokens > 1:
        return lambda: model(ids[:, : work.tokens], use_cache=False).last_hidden_state
    length = CONTEXT + 16
    cache: Any = transformers.StaticCache(model.config, max_cache_len=length)
    model(ids[:, :CONTEXT], past_key_values=cache)
    newest = ids[:, CONTEXT:].contiguous()
    keywords = {
        "attention_mask": (torch.arange(length, device=DEVICE) <= CONTEXT).expand(
            work.batch, 1, 1, length
        ),
        "position_ids": torch.full_like(newest, CONTEXT),
        "past_key_values": cache,
    }

    def step() -> Any:
        for layer in cache.layers:
            layer.cumulative_length.fill_(CONTEXT)
        return model(newest, **keywords).last_hidden_state

    return step


class Captured:
    """A step in a graph. It keeps the step, which has the tensors that the graph reads."""

    def __init__(self, step: Step) -> None:
        self.step, self.graph = step, torch.cuda.CUDAGraph()
        step()
        with torch.cuda.graph(self.graph):
            self.result = step()

    def __call__(self) -> Tensor:
        self.graph.replay()
        return self.result


def seconds(action: Callable[[], object], repeats: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def median_us(steps: dict[str, Step]) -> dict[str, float]:
    times: dict[str, list[float]] = {key: [] for key in steps}
    for _ in range(ROUNDS):
        for key, step in steps.items():
            step()
            times[key].append(1e6 * seconds(step, STEPS))
    return {key: median(each) for key, each in times.items()}


def failure(format: str, work: str, error: Exception) -> Row:
    return {"name": format, "work": work, "status": "failed", "message": f"{error!r:.400}"}


def race(model: Any, converted: dict[str, Any], name: str) -> Iterator[Row]:
    """`error` is relative to bf16. Rounding explains much of it, but never the whole result."""
    work = WORKS[name]

    def ready(contender: Any) -> Step:
        step = step_of(contender, work)
        return Captured(step) if work.in_graph else step

    steps = {"baseline": ready(baseline(model, work)), "rest": ready(hollow(model))}
    expected, errors = steps["baseline"]().float(), {}
    for format, each in converted.items():
        try:
            step = ready(each)
            errors[format] = float((step() - expected).norm() / expected.norm())
            steps[format] = step
        except Exception as error:
            yield failure(format, name, error)
    us = median_us(steps)
    for format, difference in errors.items():
        status = "ok" if difference < 1 else "wrong"
        row: Row = {"name": format, "work": name, "status": status, "error": difference}
        row |= {"us": us[format], "bf16_us": us["baseline"], "rest_us": us["rest"]}
        yield row | {"speedup": us["baseline"] / us[format]}


def time_warm_up(model: Any, format: str) -> Row:
    """Only the first in a process finds the cache empty."""
    whole = nn.ModuleList(copy.deepcopy(model) for _ in range(32 // LAYERS))
    taken = seconds(lambda: gemmill.warm_up(whole, WARM_UP_TOKENS), 1)
    return {"name": format, "work": "warm-up", "status": "ok", "seconds": taken}


def compile_ahead(model: Any, works: list[str]) -> None:
    """Only the kernels that those works launch, on all cores."""
    gemmill.warm_up(lambda _: [step_of(model, WORKS[each])() for each in works], 1)


def rows_of(name: str, cases: dict[str, list[str]]) -> Iterator[Row]:
    """`cases` has the works of each format."""
    model = build(name)
    converted: dict[str, Any] = {}
    for format, works in cases.items():
        try:
            ours = gemmill.convert(twin(model), format)
            if "warm-up" in works and name == "llama3-8b" and not converted:
                yield time_warm_up(ours, format)
            compile_ahead(ours, [each for each in works if each in WORKS])
            converted[format] = ours
        except Exception as error:
            yield failure(format, "prepare", error)
    for work in WORKS:
        contenders = {format: each for format, each in converted.items() if work in cases[format]}
        try:
            yield from race(model, contenders, work) if contenders else ()
        except Exception as error:
            yield failure("all", work, error)


def chosen_cases(name: str, given: argparse.Namespace) -> dict[str, list[str]]:
    cases = dict.fromkeys(given.formats, given.works) if given.formats else CASES[name]
    kept = {format: [each for each in cases[format] if each in given.works] for format in cases}
    return {format: works for format, works in kept.items() if works}


def text_of(row: Row) -> str:
    cells = (
        f"{key}={format(each, '.5g' if type(each) is float else '')}" for key, each in row.items()
    )
    return " ".join(cells)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option, choices in ("--models", [*MODELS]), ("--works", ["warm-up", *WORKS]):
        parser.add_argument(
            option, nargs="+", choices=choices, default=choices, help="default: all"
        )
    parser.add_argument("--formats", nargs="+", help="default: those that have targets")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    given = parser.parse_args()
    require_hopper("The race of whole models")
    print(torch.cuda.get_device_name(), file=sys.stderr)
    statuses = set()
    with untuned(), tempfile.TemporaryDirectory() as cache, torch.no_grad():
        if "warm-up" in given.works:
            os.environ["GEMMILL_CACHE"] = cache
        for name in (each for each in MODELS if each in given.models):
            for row in rows_of(name, chosen_cases(name, given)):
                print((json.dumps if given.json else text_of)({"model": name} | row), flush=True)
                statuses.add(row["status"])
    return 0 if statuses == {"ok"} else 1


if __name__ == "__main__":
    sys.exit(main())
