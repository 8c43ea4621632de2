"""Between tokens and rows. Each pair of a token and a slot is a row, and rows are sorted by expert.

Pairs that go to no expert here leave spare rows at the end. No op writes or reads those.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..cast_op import cast_results, describe_cast, with_offsets
from ..formats import TensorSpec, wide_name
from ..launch import LARGEST_EXTENT, Operand, Request, run
from ..prologue_op import cast_shape
from ..quantized import Quantized, row_major
from ..registry import register
from ..shortcut import shortcut
from .operands import as_operand, orientation_of

# The rowwise and the transposed cast of some rows, as far as they are needed.
Casts = list[Quantized | None]


class Routing(NamedTuple):
    offsets: Tensor  # [E]: where each expert's rows end
    positions: Tensor  # [T, k]: the row of each pair, or -1
    sources: Tensor  # [T * k]: the token of each row


def _request(keys: dict[str, object], operands: list[Operand], top_k: int) -> Request:
    return Request(keys | {"top_k": top_k}, operands, "rows", False, LARGEST_EXTENT // top_k)


def _describe_sort(x: Tensor, index: Tensor, experts: int, first_expert: int) -> Request:
    keys = {"op": "route", "rows": len(x), "cols": x.shape[1], "experts": experts}
    keys |= {"first_expert": first_expert, "index_dtype": str(index.dtype).removeprefix("torch.")}
    operands = [Operand("x", "input", x), Operand("top_k_index", "top_k_index", index)]
    return _request(keys, operands, index.shape[1])


def _sort(index: Tensor, experts: int, first_expert: int) -> list[Tensor]:
    """The casts gather the tokens themselves, so the operation route gets narrow ones to copy."""
    narrow = index.new_empty(len(index), 8, dtype=torch.bfloat16)
    _, offsets, positions, *_ = run(
        _describe_sort, (narrow, row_major(index)), experts, first_expert
    )
    return [offsets.view(experts), positions]


def _fake_sort(index: Tensor, experts: int, _: int) -> list[Tensor]:
    return [index.new_empty(shape, dtype=torch.int32) for shape in ((experts,), index.shape)]


_sort_op = register(
    "training_sort(Tensor top_k_index, int experts, int first_expert) -> Tensor[]",
    _sort,
    _fake_sort,
)


def route(index: Tensor, experts: int, first_expert: int) -> tuple[Routing, Routing]:
    """The routing of the tokens; and the same with each pair as a token of its own."""
    offsets, positions = _sort_op(index, experts, first_expert)
    pairs = positions.new_zeros(index.numel() + 1)  # The last takes those at the position -1.
    pairs[positions.flatten()] = torch.arange(index.numel(), dtype=pairs.dtype, device=pairs.device)
    pairs = pairs[:-1]
    of_tokens = Routing(offsets, positions, pairs // index.shape[1])
    return of_tokens, Routing(offsets, positions.view(-1, 1), pairs)


class _InRowOrder(torch.autograd.Function):
    """Its gradient is a gather too. So it needs no atomics, and leaves the spare rows out."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, positions: Tensor, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(positions)
        return values[pairs]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (positions,) = ctx.saved_tensors
        return gradient[positions].where(positions >= 0, 0), None, None


def in_row_order(values: Tensor, of_pairs: Routing) -> Tensor:
    """A vector with each row's value, from a matrix with each pair's."""
    indices = of_pairs.positions.flatten(), of_pairs.sources
    rows: Tensor = _InRowOrder.apply(values.flatten(), *indices)  # type: ignore[no-untyped-call]
    return rows


def _describe_combine(rows: Tensor, positions: Tensor) -> Request:
    tokens, top_k = positions.shape
    keys = {"op": "combine", "rows": tokens, "cols": rows.shape[1], "weight_input": True}
    operands = [Operand("x", "rows", rows), Operand("positions", "positions", positions)]
    return _request(keys | {"out": wide_name("rows", rows.dtype)}, operands, top_k)


# The plain sum of each token's rows.
combine = register(
    "training_combine(Tensor rows, Tensor positions) -> Tensor",
    lambda *tensors: run(_describe_combine, tensors)[0],
    lambda rows, positions: rows.new_empty(positions.shape[0], rows.shape[1]),
)


def _describe_cast(
    x: Tensor, offsets: Tensor, sources: Tensor | None, format: str, orientation: str, pow2: bool
) -> Request:
    request = describe_cast(x, None, format, "plain", orientation, None, pow2, None)
    request = with_offsets(request, "offsets", offsets)
    if sources is not None:
        request.keys.update(rows=len(sources), gather=len(sources) // len(x) if len(x) else 1)
        request.operands.append(Operand("sources", "sources", sources.unsqueeze(0)))
    return request._replace(banded=False)


def _cast_results(offsets: Tensor, format: str, orientation: str) -> list[TensorSpec]:
    return cast_results(format, "plain", orientation, False, groups=len(offsets))


def _run_cast(x: Tensor, offsets: Tensor, sources: Tensor | None, *options: Any) -> list[Tensor]:
    written = run(_describe_cast, (row_major(x), offsets, sources), *options)
    return written[: len(_cast_results(offsets, *options[:2]))]


def _fake_cast(x: Tensor, offsets: Tensor, sources: Tensor | None, *options: Any) -> list[Tensor]:
    rows = (x if sources is None else sources).shape[0]
    return [each.new_empty(x, rows, x.shape[1]) for each in _cast_results(offsets, *options[:2])]


_cast_op = register(
    "training_cast_rows(Tensor x, Tensor offsets, Tensor? sources, str format, str orientation, "
    "bool pow2) -> Tensor[]",
    _run_cast,
    _fake_cast,
)


def _describe_swiglu(
    gate: Tensor, up: Tensor, offsets: Tensor, shares: Tensor | None, dy: Tensor | None, *how: Any
) -> Request:
    request = _describe_cast(gate, offsets, None, *how)
    keys, operands = request.keys, request.operands
    keys["prologue"] = "swiglu"
    operands.insert(1, Operand("up", "up", up))
    if shares is not None:
        keys["row_weight"] = True
        operands.append(Operand("row_weight", "shares", shares.unsqueeze(0)))
    if dy is not None:
        keys |= {"backward": True, "cols": cast_shape(gate, up, dy)[1]}
        operands.append(Operand("dy", "dy", dy))
    return request


def _run_swiglu(
    gate: Tensor, up: Tensor, offsets: Tensor, shares: Tensor | None, dy: Tensor | None, *how: Any
) -> list[Tensor]:
    written = run(_describe_swiglu, (gate, up, offsets, shares, dy), *how)
    dshares = [] if shares is None or dy is None else [written.pop(0).squeeze(0)]
    return dshares + written[: len(_cast_results(offsets, *how[:2]))]


def _fake_swiglu(
    gate: Tensor, up: Tensor, offsets: Tensor, shares: Tensor | None, dy: Tensor | None, *how: Any
) -> list[Tensor]:
    shape = cast_shape(gate, up, dy)
    dshares = [] if shares is None or dy is None else [gate.new_empty(shape[0], dtype=torch.float)]
    return dshares + [each.new_empty(gate, *shape) for each in _cast_results(offsets, *how[:2])]


_swiglu_op = register(
    "training_cast_swiglu(Tensor gate, Tensor up, Tensor offsets, Tensor? shares, Tensor? dy, "
    "str format, str orientation, bool pow2) -> Tensor[]",
    _run_swiglu,
    _fake_swiglu,
)


def as_padded(format: str, codes: Tensor, scale: Tensor, ends: Tensor) -> Quantized:
    """A transposed cast of rows, in which each expert's are padded to those ends."""
    return Quantized(format, tuple(codes.shape), codes, scale, offs=ends.flatten())


def _as_casts(format: str, parts: list[Tensor], rowwise: bool, transposed: bool) -> Casts:
    return [
        as_operand(format, parts[0], parts[1]) if rowwise else None,
        as_padded(format, *parts[-3:]) if transposed else None,
    ]


def cast_rows(
    x: Tensor,
    offsets: Tensor,
    sources: Tensor | None,
    format: str,
    pow2: bool,
    *,
    rowwise: bool = True,
    transposed: bool = False,
) -> Casts:
    """As `cast_operand`. With `sources`, x has tokens, and their rows never exist uncast."""
    if not rowwise and not transposed:
        return [None, None]
    orientation = orientation_of(rowwise, transposed)
    parts = shortcut(_cast_op, x, offsets, sources, format, orientation, pow2)
    return _as_casts(format, parts, rowwise, transposed)


def cast_swiglu_rows(
    x: Tensor,
    offsets: Tensor,
    shares: Tensor | None,
    dy: Tensor | None,
    format: str,
    pow2: bool,
    *,
    rowwise: bool = True,
    transposed: bool = False,
) -> tuple[Casts, Tensor | None]:
    """The casts of SwiGLU of the two halves of x, times each row's share, which never exists
    uncast. With `dy` they are those of the gradient of x, and that of any shares follows in fp32.
    """
    orientation = orientation_of(rowwise, transposed)
    parts = shortcut(_swiglu_op, *x.chunk(2, 1), offsets, shares, dy, format, orientation, pow2)
    dshares, parts = (None, parts) if shares is None or dy is None else (parts[0], parts[1:])
    return _as_casts(format, parts, rowwise, transposed), dshares
