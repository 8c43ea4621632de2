"""A layer of experts, for inference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .expert_weights import (
    ExpertWeights,
    can_reorder_rows,
    check_bias,
    quantize_stack,
    separate_gate,
)
from .formats import HALF, check_pair, is_4_bit
from .gradients import needs_gradient, refuse_gradient
from .moe import Settings, gate_up_shape, make_settings, moe
from .quantized import Quantized
from .shortcut import shortcut
from .stored import from_buffers, usual_dtype
from .training.frozen_experts import FrozenExperts
from .weights import pack_named


def _forward(
    input: Tensor,
    index: Tensor,
    weights: Tensor,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    activations: str | None,
    fast: bool,
    settings: tuple[Any, ...],
    *stored: Any,
) -> list[Tensor]:
    half = len(stored) // 2
    layers = from_buffers(*stored[:half]), from_buffers(*stored[half:])
    biases = gate_up_bias, down_bias
    return [moe(input, index, weights, layers, biases, activations, fast, settings)]


def _describe_format(q: Quantized) -> str:
    if q.scale is not None and q.scale.dtype in HALF:
        return f"{q.format} with scales of {q.scale.dtype}"
    return q.format


def _check_weights(
    gate_up: Quantized, down: Quantized, activations: str | None, settings: Settings
) -> None:
    """Has the library refuse, before any work, what has no kernel."""
    first, second = _describe_format(gate_up), _describe_format(down)
    if first != second:
        raise ValueError(f"gate_up is {first}, but down is {second}; they must be alike")
    if activations:
        check_pair(activations, down.format)
    out = "fp16" if (activations or down.format) == "fp16" else "bf16"
    formats = {"a": activations, "b": down.format, "out": out, "packed": is_4_bit(down.format)}
    wanted = gate_up_shape(down.shape, settings, **formats)
    if gate_up.shape != wanted:
        raise ValueError(
            f"gate_up has the shape {gate_up.shape}, but with {settings.activation} and a down of "
            f"{down.shape} it must have {wanted}"
        )


def adapter_refusal(path: str) -> ValueError:
    return ValueError(
        f"there is an adapter for {path}, but quantized experts take none; merge it into the "
        'original model, or convert with exclude=["*.experts"]'
    )


class Experts(nn.Module):
    """Sends each token to its experts, and sums their results, times the router's weights.

    An expert computes down(activation(gate_up(x))). docs/python.md describes the keywords.
    """

    Weights = ExpertWeights

    def __init__(
        self,
        gate_up: Tensor | Quantized,
        down: Tensor | Quantized,
        format: str | None = None,
        activations: str | None = None,
        *,
        gate_up_bias: Tensor | None = None,
        down_bias: Tensor | None = None,
        activation: str = "swiglu",
        swiglu_limit: float | None = None,
        swiglu_alpha: float | None = None,
        swiglu_beta: float | None = None,
        interleaved: bool = False,
        weight_input: bool = False,
        first_expert: int = 0,
        use_fast_accum: bool = False,
        dtype: torch.dtype | None = None,
        name: str = "",
    ) -> None:
        """`gate_up` is [E, 2I, H], with the gate's rows first, and `down` is [E, H, I]."""
        super().__init__()
        settings = make_settings(
            *(activation, swiglu_limit, swiglu_alpha, swiglu_beta),
            *(interleaved, weight_input, first_expert),
        )
        activations = activations or None
        if not activations and isinstance(down, Quantized) and down.packed_for.startswith("fp8"):
            activations = down.packed_for
        first, second = (
            quantize_stack("gate_up", gate_up, format),
            quantize_stack("down", down, format),
        )
        _check_weights(first, second, activations, settings)
        check_bias("gate_up_bias", gate_up_bias, first)
        check_bias("down_bias", down_bias, second)
        if gate_up_bias is not None and down_bias is None:  # The kernels take both or neither.
            down_bias = gate_up_bias.new_zeros(second.shape[:2])
        elif down_bias is not None and gate_up_bias is None:
            gate_up_bias = down_bias.new_zeros(first.shape[:2])

        # Hopper pairs interleaved rows only in its slower tiles.
        if interleaved and can_reorder_rows(first):
            first, gate_up_bias = separate_gate(first, gate_up_bias)
            settings = settings._replace(interleaved=False)
        dtype = dtype or (
            down.dtype if isinstance(down, Tensor) else usual_dtype(second, down_bias)
        )
        prefix = f"{name}." if name else ""
        self.gate_up = ExpertWeights(first, gate_up_bias, activations, dtype, f"{prefix}gate_up")
        self.down = ExpertWeights(second, down_bias, activations, dtype, f"{prefix}down")
        self.name, self.use_fast_accum, self._settings = name, use_fast_accum, tuple(settings)
        self.register_load_state_dict_post_hook(self._after_loading)  # type: ignore[no-untyped-call]
        self._agree()

    @property
    def format(self) -> str:
        return self.down.format

    @property
    def activations(self) -> str:
        """The format that it casts its input to. `pack` may have overruled the request."""
        return self.down.activations

    def extra_repr(self) -> str:
        return f"{self.down.num_experts} experts, {self._settings[0]}"

    def forward(self, input: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        """`input` is [..., H], and the other two [..., k]. The result is like `input`."""
        gate_up, down = self.gate_up, self.down
        arguments = (
            *(input, top_k_index, top_k_weights, gate_up.bias, down.bias),
            *(down._input_format, self.use_fast_accum, self._settings),
            *gate_up._weight_arguments(),
            *down._weight_arguments(),
        )
        if needs_gradient(input, top_k_weights):
            result = FrozenExperts.apply(_forward, *arguments)  # type: ignore[no-untyped-call]
            return refuse_gradient(result, gate_up.bias, down.bias)
        return shortcut(_forward, *arguments)[0]

    def _agree(self) -> None:
        """If FP8 cannot hold one of the weights, both take bf16 activations."""
        for each, other in (self.gate_up, self.down), (self.down, self.gate_up):
            if each.packed.packed_for.startswith("fp8") and other.packed.packed_for == "bf16":
                each._hold(pack_named(each.name, each.quantized, "bf16"))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self._agree()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._agree()

    def _load_from_state_dict(
        self, state: dict[str, Tensor], prefix: str, metadata: Any, *rest: Any
    ) -> None:
        """It runs before those of the two weights, and _after_loading after them."""
        # peft loads with strict=False, and would go on without these.
        if any(name.startswith(prefix) and "lora_" in name[len(prefix) :] for name in state):
            raise adapter_refusal(prefix[:-1])
        in_place = not metadata.get("assign_to_params_buffers")
        self._replaced = {each: each.packed for each in (self.gate_up, self.down) if in_place}
        super()._load_from_state_dict(state, prefix, metadata, *rest)

    @classmethod
    def _after_loading(cls, layer: "Experts", _: object) -> None:
        """A layer that is saved whole refers to this by name."""
        layer._agree()
        for each, old in vars(layer).pop("_replaced").items():
            if old.packed_for and old.codes.data_ptr() != each.packed.codes.data_ptr():
                each._move_into(old)
