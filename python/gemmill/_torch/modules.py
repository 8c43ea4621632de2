"""A linear layer for inference."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .._library import Bound, c_text, call, spell
from . import device
from .casts import cast, dequantize
from .formats import (
    DTYPES,
    FORMATS,
    WIDE,
    find_format,
    is_activation,
    is_mx,
    is_tensorwise,
    usual_activations,
    wide_name,
)
from .functional import linear
from .gemm import bias_operand, has_layout
from .internals import HAS_WRAPPERS
from .marks import LAYER_VERSION, MARK, layout_of, make_mark, needs_mark, read_mark
from .quantized import Quantized, as_quantized, check_version, is_torchao, require_unquantized
from .shortcut import shortcut
from .values import Values
from .weights import encode, fold, order_indices, sparsify

# Where a module keeps its forward hooks.
_HOOKS = (
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
)


def check_pair(activations: str, weights: str, sparse: bool = False, mx: str = "exact") -> None:
    """Has the library refuse, with no GPU and before any work, what has no kernel."""
    find_format("format", weights)
    if is_activation(activations):
        raise ValueError(
            f"activations is {activations!r}, but must be the format of the input, such as "
            f"'fp8-row'; for that function, pass activation={activations!r} to gemmill.linear"
        )
    find_format("activations", activations)
    keys = {"a": activations, "b": weights, "sparse": sparse, "mx": None if mx == "exact" else mx}
    problem = spell({"op": "gemm", "m": 1, "n": 1, "k": 1, **keys})
    # With a peak given, no format is refused for what the default GPU lacks.
    call("roofline_problem", c_text(problem), b"fp8-tflops=1", ctypes.byref(Bound()))


def _check_input_scale(scale: Tensor, activations: str) -> None:
    require_unquantized("input_scale", scale)
    if scale.numel() != 1:
        raise ValueError(f"input_scale has the shape {tuple(scale.shape)}, but must be one value")
    if not is_tensorwise(activations):
        raise ValueError(f"input_scale is for fp8-tensor, not for {activations}")


def _from_stored(format: str, shape: tuple[int, int], codes: Tensor, *rest: Any) -> Quantized:
    return Quantized(format, shape, codes[0] if codes.dim() == 3 else codes, *rest)


def _forward(
    input: Tensor,
    bias: Tensor | None,
    activations: str,
    input_scale: Tensor | None,
    layout: str,
    *weight: Any,
) -> list[Tensor]:
    require_unquantized("input", input)
    wide_name("the dtype of input", input.dtype)
    b = _from_stored(*weight)
    if input.dim() == 0 or input.shape[-1] != b.shape[1]:
        raise ValueError(
            f"input has the shape {tuple(input.shape)}, but must have (..., {b.shape[1]})"
        )
    input = input.contiguous()
    a: Tensor | Quantized
    if FORMATS[activations].scale:
        a = cast(input, activations, scale=input_scale, scale_layout=layout)
    else:
        a = input.to(DTYPES[activations])
    bias = None if bias is None else bias.to(input.dtype)
    return [linear(a, b, bias, out_dtype=input.dtype)]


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


def _usual_dtype(format: str, bias: Tensor | None) -> torch.dtype:
    if bias is not None:
        return bias.dtype
    return torch.float16 if format == "fp16" else torch.bfloat16


class Linear(nn.Module):
    """Casts its input to `activations`, and multiplies. The result has the input's dtype.

    Its buffers are its state_dict, as PyTorch's tools expect. The property `weight` hides the
    buffer of that name, which has the codes.
    """

    weight_scale: Tensor | None
    weight_scale_2: Tensor | None
    weight_indices: Tensor | None
    weight_zero: Tensor | None
    input_scale: Tensor | None
    bias: Tensor | None

    _version = LAYER_VERSION  # PyTorch puts it in a state_dict's metadata.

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
        super().__init__()
        q = as_quantized("weight", weight)
        if len(q.shape) != 2:
            raise ValueError(f"weight has {len(q.shape)} dimensions, but must be a matrix")
        self.format = q.format
        self.activations = activations or usual_activations(q.format, q.is_folded)
        check_pair(
            self.activations, q.format, q.indices is not None, "folded" if q.is_folded else "exact"
        )
        if bias is not None:
            require_unquantized("bias", bias)
            bias_operand(bias, q.shape[0])
        if input_scale is not None:
            _check_input_scale(input_scale, self.activations)
            input_scale = input_scale.float().reshape(1)
        self.name = name
        self.weight_dtype = dtype or _usual_dtype(q.format, bias)
        self._set_weight(q)
        self._set_buffers(input_scale=input_scale, bias=bias)

    @classmethod
    def _from_dense(cls, name: str, layer: nn.Linear, activations: str, *how: Any) -> "Linear":
        """`how` is the format, sparse, prune and mx of `convert`."""
        try:
            weight = _quantize(layer.weight, *how)
        except (TypeError, ValueError) as refusal:
            raise type(refusal)(f"{name}: {refusal}") from None
        return cls(weight, layer.bias, activations, dtype=layer.weight.dtype, name=name)

    def _replace(self, parent: nn.Module, path: str) -> None:
        """Takes the place of the layer at that path, with its mode and its forward hooks."""
        old = parent.get_submodule(path)
        self.train(old.training)
        for hooks in _HOOKS:  # Not copies, so that a hook's handle still removes it.
            setattr(self, hooks, getattr(old, hooks))
        parent.set_submodule(path, self)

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
            if type(old) is nn.Linear and "gemmill_conversion" in vars(old):
                new = cls._from_dense(name, old, *vars(old)["gemmill_conversion"])
                try:
                    new._check_state(state, f"{name}.", {})
                except ValueError as refusal:
                    raise RuntimeError(str(refusal)) from None
                new._replace(parent, child)

    def _set_buffers(self, **tensors: Tensor | None) -> None:
        for name, tensor in tensors.items():
            if tensor is None:
                setattr(self, name, None)  # torch.export trips over a buffer that is None.
            else:
                self.register_buffer(name, tensor.detach())

    def _set_weight(self, q: Quantized) -> None:
        self.out_features, self.in_features = q.shape
        self._buffers["weight"] = (q.codes[None] if needs_mark(q) else q.codes).detach()
        scale = None if q.scale is None else q.scale.contiguous()  # safetensors takes no other.
        self._set_buffers(weight_scale=scale, weight_scale_2=q.scale_2, weight_indices=q.indices)
        self._set_buffers(weight_zero=None if q.zero is None else q.zero.contiguous())
        self._set_layouts(q.scale_layout, q.tag, q.indices_tag)
        self._order_indices()

    def _set_layouts(self, scale_layout: str, tag: str, indices_tag: str) -> None:
        self._layout, self._tag, self._indices_tag = scale_layout, tag, indices_tag
        self._set_mark()
        follows = has_layout(self.quantized) and is_mx(self.activations)
        self._input_layout = scale_layout if follows else "plain"

    def _set_mark(self) -> None:
        if needs_mark(self.quantized):
            self._buffers[MARK] = make_mark(self.quantized, self.activations)

    @property
    def _codes(self) -> Tensor:
        return self._buffers["weight"]  # type: ignore[return-value]

    def _quantized_fields(self) -> tuple[Any, ...]:
        return (
            self.format,
            (self.out_features, self.in_features),
            self._codes,
            self.weight_scale,
            self.weight_scale_2,
            self.weight_indices,
            self._layout,
            self._tag,
            self._indices_tag,
            False,
            self.weight_zero,
        )

    @property
    def quantized(self) -> Quantized:
        """The weights."""
        return _from_stored(*self._quantized_fields())

    @property
    def _title(self) -> str:
        return self.name or f"gemmill.Linear({self.extra_repr()})"

    def _decode(self, q: Quantized, dtype: torch.dtype) -> Tensor:
        if not needs_mark(q):
            return q.codes.to(dtype)
        device.index_of(f"the weight of {self._title}", q.codes)
        wide = dtype if dtype in WIDE else torch.float32
        if not q.tag:
            return dequantize(q, wide).to(dtype)
        # Only a GEMM reads a packed layout.
        identity = torch.eye(q.shape[1], dtype=wide, device=q.codes.device)
        scale = identity.new_ones(1).float() if is_tensorwise(self.activations) else None
        [transposed] = _forward(identity, None, self.activations, scale, "plain", *vars(q).values())
        return transposed.t().contiguous().to(dtype)

    @property
    def weight(self) -> Tensor:
        """The weights' values, read-only. Assigning a tensor casts it to the layer's format."""
        q, dtype = self.quantized, self.weight_dtype
        # The compiler drops the work if only the dtype is read.
        if torch.compiler.is_compiling() or not HAS_WRAPPERS:
            return self._decode(q, dtype)
        like = torch.empty(q.shape, dtype=dtype, device="meta")
        return Values(self._title, lambda: self._decode(q, dtype), like, q.codes.device)

    def __setattr__(self, name: str, value: Any) -> None:
        """A property's setter would not do: nn.Module never passes it a Parameter."""
        if name != "weight":
            return super().__setattr__(name, value)
        old = self.quantized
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
        self._set_weight(new)

    def forward(self, input: Tensor) -> Tensor:
        how = self.activations, self.input_scale, self._input_layout
        return shortcut(_forward, input, self.bias, *how, *self._quantized_fields())[0]

    def extra_repr(self) -> str:
        packing = f", {self._tag}" if self._tag else ""
        formats = f"{self.activations} x {self.format}{packing}"
        return f"{self.in_features} -> {self.out_features}, {formats}"

    def _order_indices(self) -> None:
        if device.is_gpu(self._codes) and self.weight_indices is not None:
            ordered = order_indices(self.quantized)
            self.weight_indices = ordered.indices
            self._set_layouts(self._layout, self._tag, ordered.indices_tag)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Codes and scales move with the model, but a change of its dtype must not round them."""

        def move(tensor: Tensor) -> Tensor:
            if tensor is self.bias:
                return fn(tensor)
            same_width = {1: torch.int8, 2: torch.int16, 4: torch.int32}[tensor.element_size()]
            moved = fn(tensor.view(same_width))
            # Unlike the others, model.type() converts integers too.
            converted = moved.dtype != same_width or dtype == same_width
            return tensor.to(moved.device) if converted else moved.view(tensor.dtype)

        dtype = fn(self._codes.new_empty(0, dtype=self.weight_dtype)).dtype
        super()._apply(move, recurse)  # type: ignore[no-untyped-call]
        self.weight_dtype = dtype
        self._order_indices()
        return self

    def __getstate__(self) -> dict[str, Any]:
        """`module` has PyTorch's attributes and the public ones, but none of our private ones."""
        module = super().__getstate__()  # type: ignore[no-untyped-call]
        layouts = tuple(module.pop(name) for name in ("_layout", "_tag", "_indices_tag"))
        del module["_input_layout"]
        return {"version": LAYER_VERSION, "module": module, "layouts": layouts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("a gemmill.Linear", state, LAYER_VERSION)
        super().__setstate__(state["module"])  # type: ignore[no-untyped-call]
        if not hasattr(self, "weight_zero"):
            self.weight_zero = None
        if state["version"] == 1:
            self.name, self.weight_dtype = "", _usual_dtype(self.format, self.bias)
            if self.weight_scale is not None or self.weight_indices is not None:
                self._buffers["weight"] = self._codes[None]
        self._set_layouts(*state["layouts"])

    def _check_state(self, state: dict[str, Tensor], prefix: str, metadata: Any) -> None:
        """PyTorch would convert weights of any dtype, and take them for codes."""
        name, ours = f"{prefix}weight", layout_of(vars(self.quantized))
        check_version(name, {"version": 1, **metadata}, LAYER_VERSION)
        if name not in state:
            return
        if prefix + MARK in state:
            theirs = layout_of(read_mark(prefix + MARK, state[prefix + MARK]))
        else:  # Version 1 has its marks in the metadata.
            theirs = tuple(metadata.get("layouts", ours))
        if theirs != ours:
            raise ValueError(f"{name} was saved as {theirs}, but the layer holds {ours}")
        if state[name].dtype != self._codes.dtype:
            raise ValueError(
                f"{name} has the dtype {state[name].dtype}, but the layer holds codes of "
                f"{self._codes.dtype}; load a model's weights before converting it"
            )
        for part in ("_scale", "_scale_2", "_indices", "_zero"):
            own, given = getattr(self, f"weight{part}"), state.get(name + part)
            if own is not None and (given is None or given.element_size() != own.element_size()):
                raise ValueError(f"{name} needs {name}{part} beside it, of {own.dtype}")

    def _load_from_state_dict(
        self, state: dict[str, Tensor], prefix: str, metadata: Any, *rest: Any
    ) -> None:
        *_, errors = rest
        try:
            self._check_state(state, prefix, metadata)
        except ValueError as refusal:
            errors.append(str(refusal))
            return
        name, state = f"{prefix}weight", dict(state)
        if MARK in self._buffers:
            # The state's mark may be absent, or name other activations.
            state[prefix + MARK] = self.get_buffer(MARK)
            if name in state and state[name].dim() == 2:  # Version 1.
                state[name] = state[name][None]
        super()._load_from_state_dict(state, prefix, metadata, *rest)
        self._set_mark()  # With assign=True, the codes may have left the meta device.
