"""What the ops ask of PyTorch about the GPU. Under GEMMILL_EMULATE, the CPU is the only GPU."""

import functools
from collections.abc import Callable, Sequence
from ctypes import c_void_p

import torch

from .._contexts import context_of
from .._emulation import TARGET
from .._library import api
from . import internals

# The current device's index, a device's current stream, and a new tensor on the current device.
current_index: Callable[[], int] = (lambda: 0) if TARGET else internals.cuda_device
current_stream: Callable[[int], int] = (lambda index: 0) if TARGET else internals.cuda_stream
empty_strided = internals.empty_cpu if TARGET else internals.empty_cuda

as_pointer = functools.lru_cache(256)(c_void_p.from_param)
_sm_limit: Callable[[c_void_p, object], int] = api.gemmill_sm_limit


def sm_limit(index: int) -> int:
    """The SMs of the green context that is current or owns the current stream, or else 0."""
    return _sm_limit(context_of(index), as_pointer(current_stream(index)))


def is_gpu(tensor: torch.Tensor) -> bool:
    """Whether the ops can run on it."""
    return tensor.is_cpu if TARGET else tensor.is_cuda


def index_of(argument: str, tensor: torch.Tensor) -> int:
    if is_gpu(tensor):
        return 0 if TARGET else tensor.device.index
    wanted = "the CPU while GEMMILL_EMULATE is set" if TARGET else "a GPU"
    if tensor.is_cpu:
        wanted += "; to emulate one on the CPU, set GEMMILL_EMULATE=sm_90a before importing gemmill"
    raise ValueError(f"{argument} is on the device '{tensor.device}', but must be on {wanted}")


def require_one_device(named: Sequence[tuple[str, torch.Tensor]]) -> None:
    first, wanted = named[0][0], named[0][1].device
    for argument, tensor in named:
        if tensor.device != wanted:
            raise ValueError(
                f"{argument} is on the device '{tensor.device}', but {first} is on '{wanted}'"
            )


def is_capturing(index: int) -> bool:
    if TARGET:
        return False
    with torch.cuda.device(index):
        return torch.cuda.is_current_stream_capturing()
