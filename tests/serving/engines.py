"""Running vLLM, each time in a new process: on a GPU if there is one, or else in the emulator."""

import multiprocessing
import os
import sys
import traceback
import unittest
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

HERE = Path(__file__).parent
GPUS = 0 if os.environ.get("GEMMILL_EMULATE") else torch.cuda.device_count()
PATHS = [str(Path(os.environ["BUILD_DIR"]) / "site"), *([] if GPUS else [str(HERE / "cpu")])]

# In the environment, so that every process gets them.
os.environ |= {
    # Without these, vLLM reaches for other hosts.
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_CACHE_ROOT": os.environ["GEMMILL_CACHE"] + "-vllm",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_MLA_DISABLE": "1",  # Latent attention needs kernels that a CPU and the bundle lack.
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TQDM_DISABLE": "1",
    "PYTHONPATH": os.pathsep.join([*PATHS, *filter(None, [os.environ.get("PYTHONPATH")])]),
}
os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
if not GPUS:
    os.environ["GEMMILL_EMULATE"] = "sm_90a"
sys.path[:0] = PATHS

VOCABULARY = 96
PROMPT = [(7 * index + 3) % VOCABULARY for index in range(14)]
NEW_TOKENS = 3

OPTIONS = {
    "quantization": "gemmill",
    "skip_tokenizer_init": True,
    "max_model_len": 32,
    "max_num_batched_tokens": 32,
    "max_num_seqs": 4,
    "max_logprobs": VOCABULARY,
    "enable_prefix_caching": False,
    "kv_cache_memory_bytes": 2**24,
    "gpu_memory_utilization": 0.02,
} | ({"attention_backend": "TRITON_ATTN"} if GPUS else {})

_processes = multiprocessing.get_context("forkserver")
if not GPUS:  # A process that has touched CUDA cannot fork.
    _SLOW = "entrypoints.llm", "v1.worker.cpu_worker", "models.deepseek_v4", "compilation.backends"
    _processes.set_forkserver_preload([f"vllm.{each}" for each in _SLOW])
_threads = ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 4, 1))


class Result(NamedTuple):
    tokens: list[int]  # PROMPT, and those that followed
    log_probabilities: torch.Tensor  # of every token, at each place but the first
    in_company: torch.Tensor  # the same, from a batch with other requests
    problems: list[str]  # that the first rank planned at start-up
    late_problems: list[str]  # that any rank planned during the requests
    seen: object  # what the option `look` returned, for the first rank's model


def _planned(_worker: object) -> set[str]:
    contexts = sys.modules.get("gemmill._contexts")
    return {problem for _, problem in contexts.plans} if contexts else set()


def _table(request) -> torch.Tensor:
    places = [*request.prompt_logprobs[1:], *request.outputs[0].logprobs]
    return torch.tensor([[each[token].logprob for token in range(VOCABULARY)] for each in places])


def _serve(folder: Path, variables: dict[str, str], options: dict[str, object]) -> Result | str:
    os.environ |= variables
    from vllm import LLM, SamplingParams
    from vllm.lora.request import LoRARequest

    look, adapter = options.pop("look", None), options.pop("adapter", None)
    how = {"use_tqdm": False, "lora_request": adapter and LoRARequest("test", 1, str(adapter))}
    try:
        llm = LLM(str(folder), **OPTIONS | options)
    except ValueError as refusal:
        return str(refusal)
    try:
        before = llm.collective_rpc(_planned)
        wanted = {"logprobs": VOCABULARY, "prompt_logprobs": VOCABULARY, "detokenize": False}
        sampling = SamplingParams(temperature=0, max_tokens=NEW_TOKENS, ignore_eos=True, **wanted)
        [alone] = llm.generate([PROMPT], sampling, **how)
        batch = llm.generate([PROMPT[::-2], PROMPT, PROMPT[5:]], sampling, **how)
        after = llm.collective_rpc(_planned)
        seen = look and llm.apply_model(look)[0]
    finally:
        llm.llm_engine.engine_core.shutdown()
    late = [each for old, new in zip(before, after, strict=True) for each in new - old]
    tokens = [*PROMPT, *alone.outputs[0].token_ids]
    return Result(tokens, _table(alone), _table(batch[1]), sorted(before[0]), late, seen)


def _guarded(function, *arguments: object) -> object:
    """Not every exception can be pickled."""
    try:
        return function(*arguments)
    except Exception:
        raise RuntimeError(traceback.format_exc()) from None


def in_new_process(function, *arguments: object) -> Future:
    def run() -> object:
        with ProcessPoolExecutor(1, _processes) as process:
            return process.submit(_guarded, function, *arguments).result()

    return _threads.submit(run)


def start(folder: Path, variables: dict[str, str] | None = None, **options: object) -> Future:
    """It gives a Result, or the message with which vLLM refused to start.

    Besides vLLM's options, it takes `look`, and the folder of a LoRA as `adapter`.
    """
    return in_new_process(_serve, folder, variables or {}, options)


class Case(unittest.TestCase):
    def assert_agrees(self, actual: torch.Tensor, tokens: list[int], model, bound: float) -> None:
        """The error at each place, relative to how much transformers' log-probabilities vary."""
        with torch.no_grad():
            expected = model(torch.tensor([tokens[:-1]])).logits[0].log_softmax(1)
        errors = (actual - expected).std(1) / expected.std(1)
        self.assertLess(errors.max().item(), bound, errors)

    def assert_serves(self, started: Future, model, bound: float) -> Result:
        result = started.result()
        self.assertIsInstance(result, Result)
        self.assert_agrees(result.log_probabilities, result.tokens, model, bound)
        self.assertEqual(result.late_problems, [])
        return result
