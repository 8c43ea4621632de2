#!/usr/bin/env python3
"""Times a step of decoding in vLLM with --quantization gemmill, beside vLLM's own FP8.

A time is that of replaying the CUDA graph that vLLM captured, which has no head and no sampling.
The models have four layers and dummy weights, and prompts have 8 tokens. All contenders use vLLM's
Triton attention and bf16 routers. vLLM's FP8 has a scale for each tensor, and its Triton experts.

Each contender has a process. They start side by side, and then take turns: a time is the median of
7 rounds of 35 replays. Each option takes a list.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import torch
from race import require_hopper, take_the_gpu, untuned
from records import Row

LAYERS, PROMPT, VOCABULARY = 4, 8, 4096
ROUNDS, REPLAYS = 7, 35
BASELINE = "vllm-fp8"

SHARED = {"vocab_size": VOCABULARY, "num_attention_heads": 32, "head_dim": 128}
SHARED |= {"num_hidden_layers": LAYERS}
MODELS: dict[str, dict[str, Any]] = {
    "llama3-8b": {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
    },
    "qwen3-30b-a3b": {
        "architectures": ["Qwen3MoeForCausalLM"],
        "model_type": "qwen3_moe",
        "hidden_size": 2048,
        "moe_intermediate_size": 768,
        "num_key_value_heads": 4,
        "num_experts": 128,
        "num_experts_per_tok": 8,
        "norm_topk_prob": True,
    },
}
FORMATS = {"llama3-8b": ["fp8-row", "int4-g128"], "qwen3-30b-a3b": ["fp8-row"]}

VARIABLES = {
    # Without these, vLLM reaches for other hosts.
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # The graphs must be in our process.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_USE_DEEP_GEMM": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TQDM_DISABLE": "1",
}


def spread_routing(model: torch.nn.Module) -> None:
    """Dummy weights are so small that all tokens would tie, and visit the same experts."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data.fill_(1)
        elif "embed_tokens" in name:
            weight.data.normal_()
        elif name.endswith(".gate.weight"):
            weight.data.normal_(0, 0.02)


def start_vllm(folder: str, name: str, batches: list[int]) -> Any:
    from vllm import LLM

    options: dict[str, Any] = {"quantization": "gemmill"}
    if name == BASELINE:
        options = {"quantization": "fp8_per_tensor", "moe_backend": "triton"}
        options["quantization_config"] = {"ignore": [r"re:.*\.gate$"]}
    else:
        os.environ["GEMMILL_FORMAT"] = name
    graphs = {"cudagraph_mode": "FULL_DECODE_ONLY", "cudagraph_capture_sizes": batches}
    llm = LLM(
        folder,
        dtype="bfloat16",
        load_format="dummy",
        skip_tokenizer_init=True,
        attention_backend="TRITON_ATTN",
        compilation_config=graphs,
        max_model_len=64,
        max_num_seqs=max(batches),
        max_num_batched_tokens=max(max(batches) * PROMPT, 64),
        enable_prefix_caching=False,
        kv_cache_memory_bytes=2**30,
        gpu_memory_utilization=0.1,
        **options,
    )
    llm.apply_model(spread_routing)
    return llm


def replay_us(replay: Callable[[], None]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for count in range(2 * REPLAYS):
        if count == REPLAYS:  # The others warmed the GPU up.
            start.record()
        replay()
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end) / REPLAYS)


def list_kernels(replay: Callable[[], None]) -> list[Row]:
    """A kernel that starts before the one before it has ended counts its wait too."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        replay()
        torch.cuda.synchronize()
    counts, times = Counter[str](), Counter[str]()
    for event in profile.events() or []:
        if event.device_type.name == "CUDA":
            counts[event.name] += 1
            times[event.name] += event.device_time
    return [{"kernel": k[:80], "count": n, "us": round(times[k], 1)} for k, n in counts.items()]


def in_a_step(llm: Any, batch: int, measure: Callable[[Callable[[], None]], object]) -> object:
    """Decodes that many sequences, and measures the graph of the first step where vLLM runs it."""
    from vllm import SamplingParams

    replay, results = torch.cuda.CUDAGraph.replay, list[object]()

    def intercept(graph: torch.cuda.CUDAGraph) -> None:
        replay(graph)
        if not results:
            results.append(measure(lambda: replay(graph)))

    prompts = torch.randint(VOCABULARY, (batch, PROMPT), generator=torch.manual_seed(0)).tolist()
    sampling = SamplingParams(temperature=0, max_tokens=2, ignore_eos=True, detokenize=False)
    with mock.patch.object(torch.cuda.CUDAGraph, "replay", intercept):
        llm.generate(prompts, sampling, use_tqdm=False)
    if not results:
        raise RuntimeError("vLLM replayed no graph")
    return results[0]


def contend(pipe: Connection, folder: str, name: str, batches: list[int]) -> None:
    """Answers once it has started, and then each request. An answer may be a RuntimeError."""
    os.dup2(2, 1)
    # vLLM would import our humming.py.
    sys.path[:] = [each for each in sys.path if not Path(each, "records.py").exists()]
    # It would import those peers too, whose versions need not be the ones that it expects.
    sys.modules.update(dict.fromkeys(("humming", "deep_gemm")))  # type: ignore[arg-type]

    def answer(work: Callable[..., object], *arguments: object) -> None:
        try:
            pipe.send(work(*arguments))
        except Exception as error:
            traceback.print_exc()
            pipe.send(RuntimeError(f"{error!r:.400}"))

    engines: list[object] = []
    answer(lambda: engines.append(start_vllm(folder, name, batches)))
    with suppress(EOFError):
        while engines:
            answer(in_a_step, engines[0], *pipe.recv())


class Contender:
    def __init__(self, folder: str, name: str, batches: list[int]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=contend, args=(theirs, folder, name, batches))
        self.process.start()
        theirs.close()
        self.fault = ""

    def ask(self, *request: object) -> Any:
        """With no request, it waits for the start. After a fault, every answer is None."""
        try:
            if self.fault:
                return None
            if request:
                self.pipe.send(request)
            if isinstance(answer := self.pipe.recv(), RuntimeError):
                raise answer
            return answer
        except (EOFError, OSError, RuntimeError) as error:
            self.fault = str(error) or "its process ended"
            return None


def race(contenders: dict[str, Contender], batch: int) -> Iterator[Row]:
    rounds = [{n: c.ask(batch, replay_us) for n, c in contenders.items()} for _ in range(ROUNDS)]
    us = {n: median(each[n] for each in rounds) for n, c in contenders.items() if not c.fault}
    for name, contender in contenders.items():
        row: Row = {"name": name, "batch": batch}
        if contender.fault:
            yield row | {"status": "failed", "message": contender.fault}
        elif name != BASELINE:
            row |= {"status": "ok", "us": us[name]}
            if BASELINE in us:
                row |= {"vllm_us": us[BASELINE], "speedup": us[BASELINE] / us[name]}
            yield row


def rows_of(given: argparse.Namespace, work: Path) -> Iterator[Row]:
    fields = {}
    for model in given.models:
        (work / model).mkdir()
        (work / model / "config.json").write_text(json.dumps(SHARED | MODELS[model]))
        names = BASELINE, *(given.formats or FORMATS[model])
        fields[model] = {name: Contender(str(work / model), name, given.batches) for name in names}
    everyone = [each for field in fields.values() for each in field.values()]
    try:
        for each in everyone:
            each.ask()
        take_the_gpu()
        for model, contenders in fields.items():
            for batch in given.batches:
                yield from ({"model": model} | row for row in race(contenders, batch))
        for model, contenders in fields.items():
            for batch, name in ((each, name) for each in given.kernels for name in contenders):
                for row in contenders[name].ask(batch, list_kernels) or []:
                    print(model, name, batch, *row.values(), file=sys.stderr)
    finally:
        for each in everyone:
            each.process.kill()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=[*MODELS], default=[*MODELS])
    parser.add_argument("--formats", nargs="+", help="default: fp8-row, and for Llama int4-g128")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32, 96, 256, 512])
    parser.add_argument(
        "--kernels", nargs="+", type=int, default=[], help="list the kernels of those batches"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    given = parser.parse_args()
    require_hopper("The race in vLLM")
    os.environ.update(VARIABLES)
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
    statuses = set()
    with untuned(), tempfile.TemporaryDirectory() as work:
        os.environ["VLLM_CACHE_ROOT"] = work
        for row in rows_of(given, Path(work)):
            words = (f"{k}={format(v, '.5g' if type(v) is float else '')}" for k, v in row.items())
            print(json.dumps(row) if given.json else " ".join(words), flush=True)
            statuses.add(row["status"])
    return 0 if statuses == {"ok"} else 1


if __name__ == "__main__":
    sys.exit(main())
