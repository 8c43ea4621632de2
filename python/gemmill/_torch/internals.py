"""The private names of other packages. Any of them may go away in their next release.

Most are PyTorch's, and save time. Each of those is looked up once, and has a slower stand-in.
"""

import traceback
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling


def _find(path: str, stand_in: Any = None) -> Any:
    try:
        return attrgetter(path)(torch)
    except AttributeError:
        return stand_in


def _perhaps() -> bool:
    """Stands in for a question about PyTorch's state. The answer leads to the careful path."""
    return True


def _empty_on(device: str, size: Any, stride: Any, dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device=device)


# A device's current stream. The public way builds an object for each call.
cuda_stream: Callable[[int], int] = _find(
    "_C._cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
cuda_device: Callable[[], int] = _find("_C._cuda_getDevice", torch.cuda.current_device)

# As Inductor's code allocates: on the current device, in half the time of torch.empty.
empty_cuda = _find("_C._dynamo.guards._empty_strided_cuda", partial(_empty_on, "cuda"))
empty_cpu = _find("_C._dynamo.guards._empty_strided_cpu", partial(_empty_on, "cpu"))

increment_versions = _find("_C._increment_version", torch.autograd.graph.increment_version)

# As nn.Linear shapes a result that nothing else holds. Changing a true view in place would drop its
# hooks, such as the one with which FSDP gathers weights for the backward pass.
unsafe_view: Callable[[Tensor, Any], Tensor] = _find("ops.aten._unsafe_view.default", Tensor.view)

_TensorGuards = _find("_C._dynamo.guards.TensorGuards")
_has_transforms = _find("_C._are_functorch_transforms_active", _perhaps)
_has_dispatch_modes = _find("_C._len_torch_dispatch_stack", _perhaps)
_has_function_modes = _find("_C._is_torch_function_mode_enabled", _perhaps)

_CAN_CLEAR_SAVED = bool(_find("autograd.function.BackwardCFunction.maybe_clear_saved_tensors"))

# These two are variables, which must be read each time.
_HAS_DUAL_LEVEL = _find("autograd.forward_ad._current_level") is not None
_HAS_BOTH = _HAS_DUAL_LEVEL and _find("autograd.profiler._is_profiler_enabled") is not None

# Without these, a layer's weight is dequantized each time that it is read.
make_wrapper = _find("Tensor._make_wrapper_subclass")
HAS_WRAPPERS = make_wrapper is not None and _find("ops.aten.mm.default._schema") is not None


_GLOBAL_HOOKS = (
    _find("nn.modules.module._global_forward_hooks", True),
    _find("nn.modules.module._global_forward_pre_hooks", True),
)


def defaults_of(op: Any) -> dict[str, Any]:
    """Each argument of an operator, in order, with its default or None."""
    return {each.name: each.default_value for each in op._schema.arguments}


def has_global_hooks() -> bool:
    """Whether some forward hook may be registered for all modules."""
    return bool(_GLOBAL_HOOKS[0] or _GLOBAL_HOOKS[1])


def written_parameters(op: Any) -> list[tuple[int, str]]:
    """The positions and names of those whose tensors the op changes in place."""
    parameters = enumerate(op._schema.arguments)
    return [
        (at, each.name) for at, each in parameters if each.alias_info and each.alias_info.is_write
    ]


def is_reading_legacy_file() -> bool:
    """In the format that is no zip file, torch.load fills tensors only after all is unpickled."""
    return any(frame.f_code.co_name == "_legacy_load" for frame, _ in traceback.walk_stack(None))


def is_exporting() -> bool:
    """The public function says so under torch.compile too."""
    return getattr(torch.compiler, "_is_exporting_flag", False)


def may_have_tangents() -> bool:
    return not _HAS_DUAL_LEVEL or forward_ad._current_level >= 0


def may_be_observed() -> bool:
    """Whether anything may want to see each op, without that showing in the op's tensors."""
    return (
        is_dynamo_compiling()
        or not _HAS_BOTH
        or _has_dispatch_modes()
        or _has_function_modes()
        or profiler._is_profiler_enabled
        or forward_ad._current_level >= 0
    )


def take_saved(ctx: Any) -> list[Any]:
    """A function's saved tensors, each of which is freed once it has left the list, unless the
    graph is retained. Autograd would hold them until the whole backward method returns."""
    saved = list(ctx.saved_tensors)
    if not is_dynamo_compiling() and _CAN_CLEAR_SAVED:
        ctx.maybe_clear_saved_tensors()
    return saved


def may_be_transformed() -> bool:
    """By torch.func or torch.jit.trace. A tensor's requires_grad then does not tell."""
    tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return bool(tracing or _has_transforms())


def can_guard() -> bool:
    """Transforms and the tracer add dispatch keys, so a guard made without them fails with them."""
    return _TensorGuards is not None and not may_be_transformed()


def guard(*tensors: Tensor) -> Callable[..., bool]:
    """Compares types, dispatch keys, dtypes, devices, requires_grad, shapes and strides, far sooner
    than Python could read them. It fails if one object is given twice."""
    guards = _TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    return guards.check  # type: ignore[no-any-return]


def save_with_own_names(model: Any) -> None:
    """transformers would undo its renaming and stacking as it saves, on codes and scales too."""
    model._weight_conversions = []


def unsaved_names(model: Any) -> Iterable[str]:
    """The tensors that transformers computes as it builds that model, and never saves."""
    return getattr(model, "_keys_to_ignore_on_save", None) or ()
