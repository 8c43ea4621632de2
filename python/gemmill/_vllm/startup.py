"""What a worker does once for all its layers: compiling kernels, and setting up vLLM's compiler."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vllm import envs
from vllm.config import get_current_vllm_config
from vllm.model_executor.model_loader.weight_utils import get_lock

from .. import _contexts
from .._library import version
from .._torch.warming import warm_up
from .fusion import FusionPass

Call = Callable[[int], object]  # It runs a layer on that many tokens.

_unloaded: weakref.WeakSet[object] = weakref.WeakSet()
_cold: list[Call] = []
_formats: dict[str, str] = {}  # by layer


def _cache_key() -> list[str]:
    """A compiled graph names each layer's formats, which GEMMILL_FORMAT or a checkpoint chose."""
    return [version(), *(f"{name}: {each}" for name, each in sorted(_formats.items()))]


def has_dummy_weights() -> bool:
    return bool(get_current_vllm_config().load_config.load_format == "dummy")


def expect(method: object) -> int:
    """Call it while vLLM builds the model. It returns the most tokens that a layer can get."""
    config = get_current_vllm_config()
    offload = config.offload_config
    if offload.uva.cpu_offload_gb or offload.prefetch.offload_group_size:
        raise ValueError("gemmill cannot offload weights to the CPU")
    _unloaded.add(method)
    # vLLM hashes every variable in this table.
    envs.environment_variables["GEMMILL_FORMAT"] = _cache_key
    compiler = config.compilation_config.inductor_compile_config
    compiler.setdefault("post_grad_custom_post_pass", FusionPass())
    if envs.VLLM_BATCH_INVARIANT:
        _contexts.configure(batch_invariant=True)
    # Experts get the tokens of all the ranks that work on other requests.
    tokens = config.scheduler_config.max_num_batched_tokens
    return int(tokens * config.parallel_config.data_parallel_size)


@contextmanager
def loading(most_tokens: int) -> Iterator[None]:
    """Outside it, an op's first call compiles its kernels for every number of tokens.

    That covers the ops that FusionPass makes: vLLM runs the model once before it takes requests.
    """
    _contexts.usual_extent = 0
    try:
        yield
    finally:
        _contexts.usual_extent = most_tokens


def loaded(method: object, name: str, formats: str, call: Call | None) -> None:
    """After the last layer, it compiles the kernels of all as one batch."""
    _unloaded.discard(method)
    _formats[name] = formats
    _cold.extend([call] if call else [])
    if _unloaded:
        return
    calls, _cold[:] = _cold.copy(), []

    def call_all(tokens: int) -> None:
        for each in calls:
            each(tokens)

    with get_lock("gemmill"):  # One rank compiles, and the others find its kernels in the cache.
        warm_up(call_all, (1, _contexts.usual_extent))
