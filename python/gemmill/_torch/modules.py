"""A linear layer for inference, and putting it in place of a model's own."""

import ctypes
import fnmatch
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._library import Bound, c_text, call, spell
from . import device
from .casts import cast
from .formats import (
    DTYPES,
    FORMATS,
    find_format,
    is_mx,
    is_tensorwise,
    usual_activations,
    wide_name,
)
from .products import bias_operand, has_layout, linear
from .quantized import (
    SAVED_VERSION,
    Quantized,
    as_quantized,
    check_version,
    is_torchao,
    require_unquantized,
)
from .shortcut import shortcut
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
    find_format("activations", activations)
    keys = {"a": activations, "b": weights, "sparse": sparse, "mx": None if mx == "exact" else mx}
    problem = spell({"op": "gemm", "m": 1, "n": 1, "k": 1, **keys})
    call("roofline_problem", c_text(problem), None, ctypes.byref(Bound()))


def _check_input_scale(scale: Tensor, activations: str) -> None:
    require_unquantized("input_scale", scale)
    if scale.numel() != 1:
        raise ValueError(f"input_scale has the shape {tuple(scale.shape)}, but must be one value")
    if not is_tensorwise(activations):
        raise ValueError(f"input_scale is for fp8-tensor, not for {activations}")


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
    b = Quantized(*weight)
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


class Linear(nn.Module):
    """Casts its input to `activations`, and multiplies. The result has the input's dtype."""

    weight: Tensor
    weight_scale: Tensor | None
    weight_scale_2: Tensor | None
    weight_indices: Tensor | None
    input_scale: Tensor | None
    bias: Tensor | None

    _version = SAVED_VERSION  # PyTorch puts it in a state_dict, beside our marks.

    def __init__(
        self,
        weight: Quantized | Tensor,
        bias: Tensor | None = None,
        activations: str | None = None,
        input_scale: Tensor | None = None,
    ) -> None:
        """`input_scale` is a fixed scale, for activations in fp8-tensor."""
        super().__init__()
        q = as_quantized("weight", weight)
        if len(q.shape) != 2:
            raise ValueError(f"weight has {len(q.shape)} dimensions, but must be a matrix")
        self.out_features, self.in_features = q.shape
        self.format = q.format
        self.activations = activations or usual_activations(q.format, q.is_folded)
        check_pair(
            self.activations, q.format, q.indices is not None, "folded" if q.is_folded else "exact"
        )
        if bias is not None:
            require_unquantized("bias", bias)
            bias_operand(bias, self.out_features)
        if input_scale is not None:
            _check_input_scale(input_scale, self.activations)
        buffers = {
            "weight": q.codes,
            "weight_scale": q.scale,
            "weight_scale_2": q.scale_2,
            "weight_indices": q.indices,
            "input_scale": None if input_scale is None else input_scale.float().reshape(1),
            "bias": bias,
        }
        for name, tensor in buffers.items():
            if tensor is None:
                setattr(self, name, None)  # torch.export trips over a buffer that is None.
            else:
                self.register_buffer(name, tensor.detach())
        self._set_layouts(q.scale_layout, q.tag, q.indices_tag)
        self._order_indices()

    def _set_layouts(self, scale_layout: str, tag: str, indices_tag: str) -> None:
        self._layout, self._tag, self._indices_tag = scale_layout, tag, indices_tag
        follows = has_layout(self.quantized) and is_mx(self.activations)
        self._input_layout = scale_layout if follows else "plain"

    def __getstate__(self) -> dict[str, Any]:
        """`module` has PyTorch's attributes and the public ones, but none of our private ones."""
        module = super().__getstate__()  # type: ignore[no-untyped-call]
        layouts = tuple(module.pop(name) for name in ("_layout", "_tag", "_indices_tag"))
        del module["_input_layout"]
        return {"version": SAVED_VERSION, "module": module, "layouts": layouts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("a gemmill.Linear", state)
        super().__setstate__(state["module"])  # type: ignore[no-untyped-call]
        self._set_layouts(*state["layouts"])

    def _quantized_fields(self) -> tuple[Any, ...]:
        return (
            self.format,
            (self.out_features, self.in_features),
            self.weight,
            self.weight_scale,
            self.weight_scale_2,
            self.weight_indices,
            self._layout,
            self._tag,
            self._indices_tag,
        )

    @property
    def quantized(self) -> Quantized:
        """The weights."""
        return Quantized(*self._quantized_fields())

    def forward(self, input: Tensor) -> Tensor:
        how = self.activations, self.input_scale, self._input_layout
        return shortcut(_forward, input, self.bias, *how, *self._quantized_fields())[0]

    def extra_repr(self) -> str:
        packing = f", {self._tag}" if self._tag else ""
        formats = f"{self.activations} x {self.format}{packing}"
        return f"{self.in_features} -> {self.out_features}, {formats}"

    def _order_indices(self) -> None:
        if device.is_gpu(self.weight):
            ordered = order_indices(self.quantized)
            self.weight_indices, self._indices_tag = ordered.indices, ordered.indices_tag

    def _layouts(self) -> tuple[str, ...]:
        return self.format, self._layout, self._tag, self._indices_tag

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        getattr(destination, "_metadata", {}).get(prefix[:-1], {})["layouts"] = self._layouts()

    def _load_from_state_dict(
        self, state: Mapping[str, Tensor], prefix: str, metadata: Any, *rest: Any
    ) -> None:
        """PyTorch would convert weights of any dtype, and take them for codes."""
        errors, weight = rest[-1], state.get(f"{prefix}weight")
        if "layouts" in metadata:
            try:
                check_version(f"{prefix}weight", metadata)
            except ValueError as refusal:
                errors.append(str(refusal))
                return
        theirs, ours = tuple(metadata.get("layouts", self._layouts())), self._layouts()
        if weight is not None and weight.dtype != self.weight.dtype:
            errors.append(
                f"{prefix}weight has the dtype {weight.dtype}, but the layer holds codes of "
                f"{self.weight.dtype}; load a model's weights before converting it"
            )
        elif weight is not None and theirs != ours:
            errors.append(f"{prefix}weight was saved as {theirs}, but the layer holds {ours}")
        else:
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Codes and scales move with the model, but model.half() must not round them."""

        def move(tensor: Tensor) -> Tensor:
            if tensor is self.bias or not tensor.is_floating_point():
                return fn(tensor)
            same_width = {1: torch.int8, 2: torch.int16, 4: torch.int32}[tensor.element_size()]
            return fn(tensor.view(same_width)).view(tensor.dtype)

        super()._apply(move, recurse)  # type: ignore[no-untyped-call]
        self._order_indices()
        return self


def _leave_fused_paths(model: nn.Module) -> None:
    """In inference, PyTorch's encoder would read the layers' weights and never call them."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False
        elif isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def check_model(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be an nn.Module")
    if type(model) is nn.Linear:
        raise ValueError(
            "model is itself an nn.Linear, which cannot be swapped in place; put it in an "
            "nn.Sequential, or use gemmill.Linear(gemmill.cast(weight, format), bias)"
        )


def check_layer(name: str, layer: nn.Linear) -> None:
    """The new layer gets this one's hooks, so none of them may be what makes its weights."""
    if not {"weight", "bias"} <= layer._parameters.keys() | layer._buffers.keys():
        raise ValueError(
            f"{name} has a weight or bias that a hook computes; make it permanent first, as "
            "torch.nn.utils.prune.remove and remove_weight_norm do"
        )


def swap_layers(model: nn.Module, layers: Mapping[nn.Module, Linear]) -> None:
    """Also freezes the model: nothing before these layers could get a gradient."""
    places = [pair for pair in model.named_modules(remove_duplicate=False) if pair[1] in layers]
    wrapped = [name for name, old in places if "forward" in vars(old)]
    if wrapped:
        warnings.warn(
            f"the new layers do not keep the forward set on {some(wrapped)}", stacklevel=3
        )
    for name, old in places:
        new = layers[old].train(old.training)
        for hooks in _HOOKS:  # Not copies, so that a hook's handle still removes it.
            setattr(new, hooks, getattr(old, hooks))
        model.set_submodule(name, new)
    _leave_fused_paths(model)
    model.requires_grad_(False)


def _quantize(weight: Tensor, format: str, sparse: bool, prune: bool) -> Quantized:
    if is_torchao(weight):
        q = as_quantized("weight", weight)
        if q.format != format or sparse:
            raise ValueError(f"torchao has made it dense {q.format} already")
        return q
    weight = weight.detach().contiguous()
    return sparsify(weight, format, prune=prune) if sparse else encode(weight, format)


def convert(
    model: nn.Module,
    format: str,
    activations: str | None = None,
    sparse: bool = False,
    *,
    prune: bool = False,
    mx: str = "exact",
    exclude: Sequence[str] = (),
) -> nn.Module:
    """Swaps each nn.Linear of a model on a GPU for a Linear, in place, and returns the model.

    `exclude` has globs for the layers' names. If one layer is refused, none is swapped.
    """
    check_model(model)
    if prune and not sparse:
        raise ValueError("prune=True needs sparse=True")
    find_format("format", format)
    activations = activations or usual_activations(format, mx == "folded")
    check_pair(activations, format, sparse, mx)
    # A subclass may have a forward of its own, or be read by its parent, as in attention.
    named = {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if type(module) is nn.Linear
    }
    spared: set[nn.Module] = set()
    for pattern in [exclude] if isinstance(exclude, str) else exclude:
        matches = fnmatch.filter(named, pattern)
        if not matches:
            raise ValueError(f"exclude has {pattern!r}, which is the name of no nn.Linear")
        spared.update(named[name] for name in matches)
    if not named:
        raise ValueError("model has no nn.Linear")
    layers: dict[nn.Module, Linear] = {}
    for name, module in named.items():
        if module in spared or module in layers:
            continue
        check_layer(name, module)
        try:
            device.index_of("the weight", module.weight)
            weight = _quantize(module.weight, format, sparse, prune)
            weight = fold(weight) if mx == "folded" else weight
        except (TypeError, ValueError) as refusal:
            raise type(refusal)(f"{name}: {refusal}") from None
        layers[module] = Linear(weight, module.bias, activations)
    swap_layers(model, layers)
    return model
