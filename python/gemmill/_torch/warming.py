"""Compiling ahead of time every kernel that a model will launch."""

import operator
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .. import _contexts, _tools
from .._library import spell
from .._progress import show_progress
from .choosing import some
from .experts import Experts
from .hf.experts import describe_experts, find_top_k
from .hf.fused import Fused
from .hf.norms import FusedNorm
from .launch import LARGEST_EXTENT, band
from .modules import Linear
from .rehearsing import Needs, rehearsal
from .stored import StoredWeight

_Call = Callable[[int], object]  # It runs something on that many tokens.


def _check_tokens(tokens: int | tuple[int, int]) -> tuple[int, int]:
    ends = tokens if isinstance(tokens, tuple | list) else (tokens, tokens)
    try:
        low, high = map(operator.index, ends)
    except (TypeError, ValueError):
        raise TypeError(
            f"tokens is {tokens!r}, but must be a count, or the least and the most, as (1, 4096)"
        ) from None
    if not 1 <= low <= high <= LARGEST_EXTENT:
        raise ValueError(f"tokens is {tokens!r}, but must rise, from 1 to at most {LARGEST_EXTENT}")
    return low, high


def _samples(low: int, high: int) -> Iterator[int]:
    """Both ends of each band's part of the range. A layer may take another path in between."""
    while low <= high:
        end = min(band(low)[1], high)
        yield from sorted({low, end})
        low = end + 1


def _input_for(weights: StoredWeight) -> Tensor:
    """One token."""
    return weights.packed.codes.new_zeros(1, weights.in_features, dtype=weights.weight_dtype)


def _experts_input(module: nn.Module) -> Tensor | None:
    """One token, if the module is a layer of experts that runs our kernels."""
    if isinstance(module, Experts):
        return _input_for(module.gate_up)
    chosen = getattr(getattr(module, "config", None), "_experts_implementation", None)
    if chosen == "gemmill" and (layout := describe_experts(module)):
        gate_up, _ = layout.weights(module)
        return gate_up.new_zeros(1, gate_up.shape[-1])
    return None


def _call_dense(forward: Callable[[Tensor], object], token: Tensor, tokens: int) -> None:
    forward(token.repeat(tokens, 1))


def _call_experts(layer: nn.Module, top_k: int, token: Tensor, tokens: int) -> None:
    index = token.new_zeros(tokens, top_k, dtype=torch.int64)
    for dtype in {token.dtype, torch.float32}:  # Routers give weights in either.
        layer.forward(token.repeat(tokens, 1), index, index.to(dtype))


def _list_calls(model: nn.Module) -> list[_Call]:
    """They run each of our layers as the model would, but none of its hooks."""
    calls: list[_Call] = []
    fused: set[Linear] = set()
    unknown = []
    for name, module in model.named_modules():
        if isinstance(module, Fused) and (layers := module.fused_layers()):
            fused.update(layers)
            forward = partial(module.run_fused, layers)
            calls.append(partial(_call_dense, forward, _input_for(layers[0])))
        elif isinstance(module, Linear) and module not in fused:
            calls.append(partial(_call_dense, module.forward, _input_for(module)))
        elif isinstance(module, FusedNorm):
            weight: Any = module.weight
            infer = torch.no_grad()(module.forward)  # Its weight may have been unfrozen.
            calls.append(partial(_call_dense, infer, weight.new_zeros(1, len(weight))))
        elif (token := _experts_input(module)) is not None:
            if top_k := find_top_k(model, name):
                calls.append(partial(_call_experts, module, top_k, token))
            else:
                unknown.append(name or "the model")
    if unknown:
        warnings.warn(
            f"warm_up leaves out {some(unknown)}: nothing says how many experts a token visits; "
            "give it a function that runs the model on a count of tokens",
            stacklevel=4,
        )
    elif not calls:
        raise ValueError("model has none of gemmill's layers for inference; convert it first")
    return calls


def list_needs(model: nn.Module | _Call, low: int, high: int) -> Needs:
    """The plans that it takes, for that range of tokens."""
    if not callable(model):
        raise TypeError(f"model is a {type(model).__name__}, but must be a module or a function")
    calls = _list_calls(model) if isinstance(model, nn.Module) else [model]
    with rehearsal() as needs:
        for count in _samples(low, high):
            for call in calls:
                call(count)
    return needs


def _list_searches(needs: Needs) -> list[dict[str, Any]]:
    """A problem has a plan for each band, but is tuned once, on the range that its calls span."""
    searches: dict[str, dict[str, Any]] = {}
    for need, requests in needs.items():
        where = {"device": need.device, "sms": need.sm_limit or _contexts.sms()}
        for request in requests:
            keys: dict[str, Any] = request.keys | where
            if "prologue" in keys and not request.banded:
                continue  # Tuning would give some counts of rows a kernel with other bits.
            if not request.ranged:
                searches[spell(keys)] = keys
                continue
            extent = keys.pop(request.ranged)
            search = searches.setdefault(spell(keys), keys)
            ends = extent, *search.get(request.ranged, ())
            search[request.ranged] = min(ends), max(ends)
    return [*searches.values()]


def _tune(searches: list[dict[str, Any]]) -> None:
    for done, keys in enumerate(searches):
        show_progress("gemmill: tuning", done, len(searches))
        _tools.tune(**keys)
    show_progress("gemmill: tuning", len(searches), len(searches))


def warm_up(
    model: nn.Module | _Call, tokens: int | tuple[int, int] = (1, 4096), tune: bool = False
) -> None:
    """Compiles and loads, on all cores, what a converted model launches for those token counts.

    Later calls then compile nothing, and can be captured in a graph. With `tune`, it first searches
    for the fastest kernels. In place of a model, it takes a function of the count of tokens, which
    it calls several times while every op of ours returns zeros.
    """
    low, high = _check_tokens(tokens)
    needs = list_needs(model, low, high)
    if tune and needs:
        _tune(_list_searches(needs))
    for owner in dict.fromkeys(need[:2] for need in needs):
        _contexts.prepare(*owner, [need.problem for need in needs if need[:2] == owner])
