"""The weights of a Linear or of Experts: how they are held, moved, saved and loaded.

A GPU holds 4-bit weights only packed. Whatever leaves the GPU or is saved is unpacked first, since
a packed layout suits one maker's GPUs, and nothing else could open it.
"""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import device
from .checkpoint_tensors import Stored
from .formats import DTYPES, FORMATS, HALF, is_4_bit, is_int4, is_mx, usual_activations
from .gemm import has_layout
from .internals import is_reading_legacy_file
from .marks import LAYER_VERSION, MARK, layout_of, make_mark, needs_mark, read_mark
from .quantized import Quantized, check_version
from .schemes.scaled import take_as
from .unpacking import unpack
from .weights import order_indices, pack_named

# The fields of a Quantized that have a buffer beside `weight`, which is named weight_<field>.
_PARTS = ("scale", "scale_2", "indices", "zero")

# Packed codes have two leading dimensions of 1, where a state_dict's have one. So a layer can run
# on either, which torch.func.functional_call needs.
_PACKED_DIMS = 4

_FP4 = torch.float4_e2m1fn_x2  # A state may have its codes in this dtype, where a layer has uint8.


def from_buffers(
    format: str,
    shape: tuple[int, ...],
    layouts: tuple[str, str, str],
    packing: tuple[str, str, str],
    codes: Tensor,
    scale: Tensor | None,
    scale_2: Tensor | None,
    indices: Tensor | None,
    zero: Tensor | None,
) -> Quantized:
    scale_layout, tag, indices_tag = layouts
    tag, scale_tag, packed_for = packing if codes.dim() == _PACKED_DIMS else (tag, "", "")
    return Quantized(
        *(format, shape, codes.flatten(0, -2), scale, scale_2, indices),
        *(scale_layout, tag, indices_tag),
        zero=zero,
        scale_tag=scale_tag,
        packed_for=packed_for,
        stacked=len(shape) == 3,
    )


def _to_buffers(q: Quantized) -> dict[str, Tensor | None]:
    """Scales become contiguous, since safetensors takes no others."""
    if needs_mark(q):
        codes = q.codes[None, None] if q.packed_for else q.codes[None]
    else:
        codes = q.codes.view(q.shape)
    parts = {f"weight_{name}": getattr(q, name) for name in _PARTS}
    return {"weight": codes} | {
        name: None if each is None else each.contiguous() for name, each in parts.items()
    }


def _retyped(held: Tensor, given: Tensor, format: str) -> Tensor:
    """`held`, viewed in the dtype of `given` if the format's scales may have that dtype.

    Copying `given` into it then keeps the bits. INT4's scales are bf16 or fp16, and scales of one
    byte may be stored as uint8.
    """
    types = HALF if is_int4(format) else (torch.uint8, DTYPES[str(FORMATS[format].scale)])
    fits = given.shape == held.shape and given.element_size() == held.element_size()
    return held.view(given.dtype) if fits and given.dtype in types else held


def usual_dtype(q: Quantized, bias: Tensor | None) -> torch.dtype:
    if bias is not None:
        return bias.dtype
    if is_int4(q.format) and q.scale is not None and q.scale.dtype in HALF:
        return q.scale.dtype
    return torch.float16 if q.format == "fp16" else torch.bfloat16


class StoredWeight(nn.Module):
    """The part of a layer that does not compute. Its buffer `weight` has the codes."""

    name: str  # in its model, for messages
    format: str
    weight_dtype: torch.dtype
    requested_activations: str | None  # None leaves them to the format, and to the model's dtype

    weight_scale: Tensor | None
    weight_scale_2: Tensor | None
    weight_indices: Tensor | None
    weight_zero: Tensor | None
    bias: Tensor | None

    _version = LAYER_VERSION  # PyTorch puts it in a state_dict's metadata.

    @property
    def _codes(self) -> Tensor:
        return self._buffers["weight"]  # type: ignore[return-value]

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.out_features, self.in_features

    def _weight_arguments(self) -> tuple[Any, ...]:
        """Those of from_buffers."""
        return (
            self.format,
            self._shape,
            self._layouts,
            self._packing,
            self._codes,
            self.weight_scale,
            self.weight_scale_2,
            self.weight_indices,
            self.weight_zero,
        )

    @property
    def packed(self) -> Quantized:
        """The weights as the layer holds them, with no copy. On a GPU, 4-bit ones are packed."""
        return from_buffers(*self._weight_arguments())

    @property
    def quantized(self) -> Quantized:
        """The weights as a cast gives them. Packed ones are unpacked, at each reading."""
        return unpack(self.packed)

    @property
    def activations(self) -> str:
        """The format that it runs with. `pack` may have overruled the request."""
        if self.requested_activations:
            return self.packed.packed_for or self.requested_activations
        return self._usual_activations()

    def _usual_activations(self) -> str:
        return usual_activations(self.format, self.packed.is_folded, self.weight_dtype)

    @property
    def _title(self) -> str:
        return self.name or f"gemmill.Linear({self.extra_repr()})"

    def extra_repr(self) -> str:
        tag = self.packed.tag
        formats = f"{self.activations} x {self.format}" + (f", {tag}" if tag else "")
        return f"{self.in_features} -> {self.out_features}, {formats}"

    def _set_buffers(self, **tensors: Tensor | None) -> None:
        for name, tensor in tensors.items():
            if tensor is None:  # torch.export trips over a buffer that is None.
                self._buffers.pop(name, None)
                vars(self)[name] = None
            else:
                vars(self).pop(name, None)
                self._buffers[name] = tensor.detach()

    def _hold(self, q: Quantized) -> None:
        self.out_features, self.in_features = q.shape[-2:]
        self._layouts = q.scale_layout, "" if q.packed_for else q.tag, q.indices_tag
        self._packing = (q.tag, q.scale_tag, q.packed_for) if q.packed_for else ("", "", "")
        self._set_buffers(**_to_buffers(q))
        self._follow_activations()

    def _follow_activations(self) -> None:
        """Updates what depends on them: how `forward` casts its input, and the mark."""
        q, activations = self.packed, self.activations
        is_weight_only = q.scale is not None and not FORMATS[activations].scale
        takes_either_half = is_weight_only and not self.requested_activations
        self._input_format = None if takes_either_half else activations
        self._input_layout = q.scale_layout if has_layout(q) and is_mx(activations) else "plain"
        if needs_mark(q):
            self._buffers[MARK] = make_mark(q, activations)

    def _prepare(self) -> None:
        """Gives weights that have come to a GPU the layout of its kernels."""
        q = self.packed
        self._follow_activations()
        tensors = [each for each in _to_buffers(q).values() if each is not None]
        if not all(type(each) is Tensor and device.is_gpu(each) for each in tensors):
            return
        if is_4_bit(q.format) and not q.tag:
            self._hold(pack_named(f"the weight of {self._title}", q, self.activations))
        elif (ordered := order_indices(q)) is not q:
            self._hold(ordered)

    def _unpack(self) -> None:
        if self.packed.packed_for:
            self._hold(self.quantized)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Codes and scales move with the model, but a change of its dtype must not round them."""

        def move(tensor: Tensor) -> Tensor:
            if tensor is self.bias:
                return fn(tensor)
            same_width = {1: torch.int8, 2: torch.int16, 4: torch.int32}[tensor.element_size()]
            moved = fn(tensor.view(same_width))
            # Unlike the others, model.type() converts integers too.
            converted = moved.dtype != same_width or sample.dtype == same_width
            return tensor.to(moved.device) if converted else moved.view(tensor.dtype)

        sample = fn(self._codes.new_empty(0, dtype=self.weight_dtype))
        was_meta = self._codes.is_meta
        if not device.is_gpu(sample):
            self._unpack()
        super()._apply(move, recurse)  # type: ignore[no-untyped-call]
        if was_meta and is_4_bit(self.format):
            self._codes.data.zero_()  # `pack` would warn of whatever to_empty left there.
        self.weight_dtype = sample.dtype
        self._prepare()
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "StoredWeight":
        """A copy stays on its GPU, so it need not be unpacked as __getstate__ would."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        vars(twin).update(copy.deepcopy(super().__getstate__(), memo))  # type: ignore[no-untyped-call]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """`module` has PyTorch's attributes and the public ones, but none of our private ones."""
        twin = type(self).__new__(type(self))
        vars(twin).update(super().__getstate__(), _buffers=self._buffers.copy())  # type: ignore[no-untyped-call]
        twin._unpack()
        module = vars(twin)
        for name in "_layouts", "_packing", "_input_format", "_input_layout":
            del module[name]
        return {"version": LAYER_VERSION, "module": module, "layouts": self._layouts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(f"a gemmill.{type(self).__qualname__}", state, LAYER_VERSION)
        super().__setstate__(state["module"])  # type: ignore[no-untyped-call]
        self._layouts, self._packing = state["layouts"], ("", "", "")
        if "requested_activations" not in vars(self):
            self.requested_activations, self.weight_zero = vars(self).pop("activations"), None
        if state["version"] == 1:
            self.name, self.weight_dtype = "", usual_dtype(self.packed, self.bias)
        self._hold(self.packed)
        if not is_reading_legacy_file():
            self._prepare()

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        if self.packed.packed_for:
            for name, tensor in _to_buffers(self.quantized).items():
                if tensor is None:
                    state.pop(prefix + name, None)
                else:
                    state[prefix + name] = tensor

    def _in_own_form(self, state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
        """save_pretrained writes some formats under other names, or with a flat scale."""
        layer = Stored(dict(state), prefix)
        is_flat = "weight_scale" in layer and layer["weight_scale"].dim() == 1
        is_in_scheme = is_flat or "weight_packed" in layer or "weight_scale_inv" in layer
        if not is_in_scheme or self.weight_scale is None:
            return state
        q = take_as(layer, self.format)
        own = _to_buffers(q) | {MARK: make_mark(q, self.activations)}
        return {**layer.tensors} | {prefix + n: each for n, each in own.items() if each is not None}

    def _check_state(self, state: dict[str, Tensor], prefix: str, metadata: Any) -> None:
        """PyTorch would convert weights of any dtype, and take them for codes."""
        name, ours = f"{prefix}weight", (self.format, *self._layouts)
        check_version(name, {"version": 1, **metadata}, LAYER_VERSION)
        if name not in state:
            return
        own, is_fp4 = self.quantized, FORMATS[self.format].element == "e2m1"
        if prefix + MARK in state:
            mark = read_mark(prefix + MARK, state[prefix + MARK])
            theirs, shape = layout_of(mark), tuple(mark["shape"])
        else:  # Version 1 has its marks in the metadata, and no shape.
            theirs, shape = tuple(metadata.get("layouts", ours)), own.shape
        if theirs != ours:
            raise ValueError(f"{name} was saved as {theirs}, but the layer holds {ours}")
        if shape != own.shape:  # With two codes a byte, the tensors' shapes may still agree.
            raise ValueError(f"{name} has the shape {shape}, but the layer's has {own.shape}")
        if state[name].dtype not in (own.codes.dtype, _FP4 if is_fp4 else None):
            raise ValueError(
                f"{name} has the dtype {state[name].dtype}, but the layer holds codes of "
                f"{own.codes.dtype}; load a model's weights before converting it"
            )
        for part in _PARTS:
            held, given = getattr(own, part), state.get(f"{name}_{part}")
            if held is not None and (given is None or given.element_size() != held.element_size()):
                raise ValueError(f"{name} needs {name}_{part} beside it, of {held.dtype}")

    def _load_unpacked(
        self, state: dict[str, Tensor], prefix: str, metadata: Any, *rest: Any
    ) -> None:
        name, state = f"{prefix}weight", dict(state)
        if MARK in self._buffers:
            # The state's mark may be absent, or name other activations.
            state[prefix + MARK] = self.get_buffer(MARK)
            if name in state and state[name].dim() == 2:  # Version 1.
                state[name] = state[name][None]
        if name in state and state[name].dtype == _FP4:
            state[name] = state[name].view(self._codes.dtype)
        given = state.get(f"{name}_scale")
        if given is not None and self.weight_scale is not None:
            self._set_buffers(weight_scale=_retyped(self.weight_scale, given, self.format))
        super()._load_from_state_dict(state, prefix, metadata, *rest)

    def _load_from_state_dict(
        self, state: dict[str, Tensor], prefix: str, metadata: Any, *rest: Any
    ) -> None:
        *_, errors = rest
        try:
            state = self._in_own_form(state, prefix)
            self._check_state(state, prefix, metadata)
        except ValueError as refusal:
            errors.append(str(refusal))
            return
        old = self.packed
        self._unpack()
        self._load_unpacked(state, prefix, metadata, *rest)
        if old.packed_for and not any(prefix + name in state for name in _to_buffers(old)):
            return self._hold(old)
        self._prepare()
        if old.packed_for and not metadata.get("assign_to_params_buffers"):
            self._move_into(old)

    def _move_into(self, old: Quantized) -> None:
        """Reuses the packed tensors of `old` if their layout fits, since a CUDA graph may have
        their addresses."""
        new = self.packed
        if (new.tag, new.scale_tag) != (old.tag, old.scale_tag):
            return
        for name, tensor in _to_buffers(old).items():
            if tensor is not None:
                tensor.copy_(self._buffers[name])  # type: ignore[arg-type]
        self._hold(old)
