"""A linear layer for inference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import device
from .casts import cast
from .dequantizing import dequantize
from .formats import (
    DTYPES,
    FORMATS,
    HALF,
    WIDE,
    check_pair,
    is_tensorwise,
    usual_activations,
    wide_name,
)
from .functional import linear
from .gemm import bias_operand
from .gradients import needs_gradient
from .hf.dispatching import pass_on_hook
from .internals import HAS_WRAPPERS
from .marks import needs_mark
from .merging import Merger, with_own_storage
from .quantized import Quantized, as_quantized, is_torchao, require_unquantized
from .shortcut import shortcut
from .stored import StoredWeight, from_buffers, usual_dtype
from .training.frozen import FrozenLinear
from .unpacking import unpack
from .values import Values
from .weights import encode, fold, sparsify

# Where a module keeps its forward hooks.
_HOOKS = (
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
)


def replace_layer(parent: nn.Module, path: str, new: nn.Module) -> None:
    """The new layer takes the mode and the forward hooks of the one at that path."""
    old = parent.get_submodule(path)
    new.train(old.training)
    for hooks in _HOOKS:  # Not copies, so that a hook's handle still removes it.
        setattr(new, hooks, getattr(old, hooks))
    pass_on_hook(old, new)
    parent.set_submodule(path, new)


def _check_input_scale(scale: Tensor, activations: str) -> None:
    require_unquantized("input_scale", scale)
    if scale.numel() != 1:
        raise ValueError(f"input_scale has the shape {tuple(scale.shape)}, but must be one value")
    if not is_tensorwise(activations):
        raise ValueError(f"input_scale is for fp8-tensor, not for {activations}")


def cast_input(
    input: Tensor, columns: int, activations: str | None, scale: Tensor | None, layout: str
) -> Tensor | Quantized:
    """Without `activations`, an input of 16 bits is taken as it is."""
    require_unquantized("input", input)
    wide_name("the dtype of input", input.dtype)
    if input.dim() == 0 or input.shape[-1] != columns:
        raise ValueError(
            f"input has the shape {tuple(input.shape)}, but must have (..., {columns})"
        )
    input = input.contiguous()
    if activations is None:
        return input if input.dtype in HALF else input.bfloat16()
    if FORMATS[activations].scale:
        return cast(input, activations, scale=scale, scale_layout=layout)
    return input.to(DTYPES[activations])


def multiply(
    a: Tensor | Quantized, b: Quantized, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    return linear(a, b, None if bias is None else bias.to(dtype), out_dtype=dtype)


def _forward(
    input: Tensor,
    bias: Tensor | None,
    activations: str | None,
    input_scale: Tensor | None,
    layout: str,
    *weight: Any,
) -> list[Tensor]:
    b = from_buffers(*weight)
    a = cast_input(input, b.shape[1], activations, input_scale, layout)
    return [multiply(a, b, bias, input.dtype)]


def _quantize(weight: Tensor, format: str, sparse: bool, prune: bool, mx: str) -> Quantized:
    device.index_of("the weight", weight)
    if is_torchao(weight):
        q = as_quantized("weight", weight)
        if q.format != format or sparse:
            raise ValueError(f"torchao has made it dense {q.format} already")
    else:
        weight = weight.detach().contiguous()
        q = sparsify(weight, format, prune=prune) if sparse else encode(weight, format)
    return fold(q) if mx == "folded" else q


class Linear(StoredWeight, nn.Linear):  # type: ignore[misc]
    """Casts its input to `activations`, and multiplies. The result has the input's dtype.

    The property `weight` hides the buffer of that name, which has the codes. It is an nn.Linear so
    that peft puts adapters on it.
    """

    _is_hf_initialized = True  # or transformers would draw new weights for it, as for an nn.Linear

    input_scale: Tensor | None
    _merger: Merger | None = None  # of this layer and the others that take its input

    def __init__(
        self,
        weight: Quantized | Tensor,
        bias: Tensor | None = None,
        activations: str | None = None,
        input_scale: Tensor | None = None,
        *,
        dtype: torch.dtype | None = None,
        name: str = "",
    ) -> None:
        """`input_scale` is a fixed scale, for fp8-tensor activations. `weight` reads as `dtype`.
        `name` is the layer's in its model, for messages."""
        nn.Module.__init__(self)  # That of nn.Linear would make a weight.
        q = as_quantized("weight", weight)
        if len(q.shape) != 2:
            raise ValueError(f"weight has {len(q.shape)} dimensions, but must be a matrix")
        if not activations and q.packed_for not in ("", "bf16", "fp16"):
            activations = q.packed_for
        q = unpack(q)
        chosen = activations or usual_activations(q.format, q.is_folded, torch.bfloat16)
        check_pair(chosen, q.format, q.indices is not None, "folded" if q.is_folded else "exact")
        if bias is not None:
            require_unquantized("bias", bias)
            bias_operand(bias, q.shape[0])
        if input_scale is not None:
            _check_input_scale(input_scale, chosen)
            input_scale = input_scale.float().reshape(1)
        self.name, self.format, self.requested_activations = name, q.format, activations or None
        self.weight_dtype = dtype or usual_dtype(q, bias)
        self._hold(q)
        self._set_buffers(input_scale=input_scale, bias=bias)
        self._prepare()

    @classmethod
    def _from_dense(
        cls, name: str, dense: Tensor, bias: Tensor | None, activations: str | None, *how: Any
    ) -> "Linear":
        """`how` is the format, sparse, prune and mx of `convert`."""
        try:
            weight = _quantize(dense, *how)
        except (TypeError, ValueError) as refusal:
            raise type(refusal)(f"{name}: {refusal}") from None
        return cls(weight, bias, activations, dtype=dense.dtype, name=name)

    @classmethod
    def _convert_if_stored(
        cls, parent: nn.Module, state: dict[str, Tensor], prefix: str, *_: object
    ) -> None:
        """A hook of load_state_dict, for layers that `convert` spared but the state has quantized.

        A model that is saved whole refers to this, and to `gemmill_conversion`, by name.
        """
        for child, old in list(parent.named_children()):
            name = prefix + child
            if not {f"{name}.weight_scale", f"{name}.weight_indices"} & state.keys():
                continue
            if isinstance(old, nn.Linear) and "gemmill_conversion" in vars(old):
                new = cls._from_dense(name, old.weight, old.bias, *vars(old)["gemmill_conversion"])
                try:
                    new._check_state(state, f"{name}.", {})
                except ValueError as refusal:
                    raise RuntimeError(str(refusal)) from None
                replace_layer(parent, child, new)

    def _decode(self, stored: tuple[Any, ...], dtype: torch.dtype) -> Tensor:
        q = from_buffers(*stored)
        if not needs_mark(q):
            return q.codes.to(dtype)
        device.index_of(f"the weight of {self._title}", q.codes)
        wide = dtype if dtype in WIDE else torch.float32
        if q.packed_for or not q.tag:
            return dequantize(q, wide).to(dtype)
        # Only a GEMM reads folded or sparse weights.
        identity = torch.eye(q.shape[1], dtype=wide, device=q.codes.device)
        scale = identity.new_ones(1).float() if is_tensorwise(self.activations) else None
        [transposed] = _forward(identity, None, self.activations, scale, "plain", *stored)
        return transposed.t().contiguous().to(dtype)

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        """The weights' values, read-only. Assigning a tensor casts it to the layer's format."""
        stored, dtype = self._weight_arguments(), self.weight_dtype
        # The compiler drops the work if only the dtype is read.
        if torch.compiler.is_compiling() or not HAS_WRAPPERS:
            return self._decode(stored, dtype)
        like = torch.empty(self.out_features, self.in_features, dtype=dtype, device="meta")
        return Values(self._title, lambda: self._decode(stored, dtype), like, self._codes.device)

    def __setattr__(self, name: str, value: Any) -> None:
        """A property's setter would not do: nn.Module never passes it a Parameter."""
        if name == "weight":
            self._assign_weight(value)
        else:
            super().__setattr__(name, value)
        if name in ("weight", "bias", "input_scale") or name in vars(self).get("_buffers", ()):
            self._merge_again()

    def _assign_weight(self, value: Any) -> None:
        old = self.packed
        try:
            require_unquantized("the new weight", value)
            value = value.decode() if isinstance(value, Values) else value
            if (value.shape, value.dtype) == (self._codes.shape, self._codes.dtype):
                self._buffers["weight"] = value.detach()  # As load_state_dict(assign=True) does.
                return
            if value.shape != old.shape:
                raise ValueError(
                    f"the new weight has the shape {tuple(value.shape)}, not {old.shape}"
                )
            mx = "folded" if old.is_folded else "exact"
            new = _quantize(value, self.format, old.indices is not None, False, mx)
        except (TypeError, ValueError) as refusal:
            raise type(refusal)(f"{self._title}: {refusal}") from None
        self._hold(new)
        self._prepare()

    def _merge_again(self) -> None:
        if self._merger is not None:
            self._merger.renew()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        super()._apply(fn, recurse)
        self._merge_again()
        return self

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self._merge_again()

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        if "_merger" in vars(self) and not keep_vars:  # A copy has none, but still has views.
            for key in (prefix + name for name in self._buffers):
                if key in state:
                    state[key] = with_own_storage(state[key])

    def _arguments(self) -> tuple[Any, ...]:
        """All but the input, of the function that `forward` is."""
        how = self._input_format, self.input_scale, self._input_layout
        return self.bias, *how, *self._weight_arguments()

    def forward(self, input: Tensor) -> Tensor:
        # A fused parent sends along what it has computed. Each result is handed out once.
        results: list[tuple[Linear, Tensor]] = getattr(input, "gemmill_results", [])
        for index, (layer, _) in enumerate(results):
            if layer is self:
                return results.pop(index)[1]
        if needs_gradient(input, self.bias):
            how = _forward, self._decode, len(self._weight_arguments())
            return FrozenLinear.apply(*how, input, *self._arguments())  # type: ignore[no-any-return, no-untyped-call]
        return shortcut(_forward, input, *self._arguments())[0]


def forward_with_bias(layer: Linear, input: Tensor, bias: Tensor | None) -> Tensor:
    """For inference, where the caller holds the bias."""
    return shortcut(_forward, input, bias, *layer._arguments()[1:])[0]
