"""The projections of all experts. The three grouped GEMMs of each run in a recipe."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..casts import cast, cast_both
from ..formats import has_fast_accum
from ..gradients import refuse_second_derivative
from ..grouped_gemm import grouped_mm
from ..internals import take_saved
from ..quantized import Quantized
from .operands import parts_of
from .projection import trains
from .recipes import Recipe
from .routing import Casts, Routing, as_padded, cast_rows, cast_swiglu_rows, combine


class _Options(NamedTuple):
    recipe: Recipe
    from_tokens: bool  # It takes tokens and gives rows, or else takes rows and gives tokens.
    is_transposed: bool  # The weights are [E, K, N].
    needs_dx: bool
    needs_dw: bool


def _cast_weights(w: Tensor, recipe: Recipe, transpose: bool) -> Quantized:
    return cast(w.detach(), recipe.weight, pow2=recipe.pow2, transpose=transpose, stacked=True)


def _operands(w: Tensor, rows: int, options: _Options) -> tuple[Quantized, Quantized | None]:
    """The casts for y and, if it is worth saving, for dx.

    One read of the weights then makes both. But FSDP cannot shard a saved cast, so it is saved only
    if it takes no more memory than the projection's rows do in 16 bits.
    """
    recipe, (_, n, k) = options.recipe, w.shape
    if not options.needs_dx or w.numel() > 2 * rows * (n + k):
        return _cast_weights(w, recipe, options.is_transposed), None
    stored, transposed = cast_both(w.detach(), recipe.weight, pow2=recipe.pow2, stacked=True)
    return (transposed, stored) if options.is_transposed else (stored, transposed)


def _sum_by_expert(rows: Tensor, offsets: Tensor) -> Tensor:
    """As a GEMM, which needs no atomics."""
    places = torch.arange(rows.shape[0], dtype=offsets.dtype, device=rows.device)
    begins = torch.nn.functional.pad(offsets, (1, -1))
    members = (places >= begins[:, None]) & (places < offsets[:, None])
    return members.to(rows.dtype) @ rows.where(places[:, None] < offsets[-1], 0)


def _cast_input(x: Tensor, routing: Routing, options: _Options) -> Casts:
    recipe, from_tokens, _, _, needs_dw = options
    sources = routing.sources if from_tokens else None
    how = recipe.activation, recipe.pow2
    return cast_rows(x, routing.offsets, sources, *how, transposed=needs_dw and not from_tokens)


def _cast_gradient(dy: Tensor, routing: Routing, options: _Options) -> Casts:
    recipe, from_tokens, _, needs_dx, needs_dw = options
    sources = None if from_tokens else routing.sources
    how = recipe.gradient, recipe.pow2
    return cast_rows(dy, routing.offsets, sources, *how, rowwise=needs_dx, transposed=needs_dw)


def _forward(
    casts: Casts,
    tokens: Tensor | None,
    w: Tensor,
    bias: Tensor | None,
    routing: Routing,
    options: _Options,
    dtype: torch.dtype,
) -> tuple[Tensor, list[Tensor | None]]:
    """The result, from the input's casts, and what to save for `_backward`. It empties `casts`.

    Tokens are saved as they are, since the cast of their rows would be k times as long.
    """
    x_t, x_q = casts.pop(), casts.pop()
    assert x_q is not None
    w_q, w_t = _operands(w, routing.sources.shape[0], options)
    fast = has_fast_accum(options.recipe.activation, False)
    y = grouped_mm(x_q, w_q, routing.offsets, bias, dtype, use_fast_accum=fast)
    del x_q, w_q
    for_dw = (tokens, None) if options.from_tokens and options.needs_dw else parts_of(x_t)
    saved = [*for_dw, *parts_of(w_t), w]
    return y if options.from_tokens else combine(y, routing.positions), saved


def _backward(
    casts: Casts, saved: list[Any], routing: Routing, options: _Options, dtype: torch.dtype
) -> tuple[Tensor | None, Tensor | None]:
    """dx and dw, from the casts of dy. It empties `casts`, and pops what `_forward` gave from the
    end of `saved`, so that each is freed once it has been used."""
    recipe, from_tokens, is_transposed, _, _ = options
    offsets, positions, sources = routing
    dy_t, dy_q = casts.pop(), casts.pop()
    w, w_scale, w_codes, x_scale, x = [saved.pop() for _ in range(5)]
    dx = dw = None
    if dy_q is not None:
        if w_codes is None:
            w_t = _cast_weights(w, recipe, not is_transposed)
        else:
            shape = tuple((w if is_transposed else w.mT).shape)
            w_t = Quantized(recipe.weight, shape, w_codes, w_scale, stacked=True)
        dx = grouped_mm(dy_q, w_t, offsets, out_dtype=dtype)
        del dy_q, w_t, w_codes, w_scale
        dx = combine(dx, positions) if from_tokens else dx
    if dy_t is not None:
        if from_tokens:
            how = recipe.activation, recipe.pow2
            _, x_t = cast_rows(x, offsets, sources, *how, rowwise=False, transposed=True)
        else:
            assert dy_t.offs is not None
            x_t = as_padded(recipe.activation, x, x_scale, dy_t.offs)
        assert x_t is not None
        a, b = (x_t, dy_t) if is_transposed else (dy_t, x_t)
        dw = grouped_mm(a, b, out_dtype=w.dtype)
    return dx, dw


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        offsets: Tensor,
        positions: Tensor,
        sources: Tensor,
        options: _Options,
    ) -> Tensor:
        routing = Routing(offsets, positions, sources)
        y, saved = _forward(_cast_input(x, routing, options), x, w, bias, routing, options, x.dtype)
        ctx.options = options
        ctx.save_for_backward(*routing, *saved)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        options, saved = ctx.options, take_saved(ctx)
        routing = Routing(*saved[:3])
        dx, dw = _backward(_cast_gradient(dy, routing, options), saved, routing, options, dy.dtype)
        dbias = _sum_by_expert(dy, routing.offsets) if ctx.needs_input_grad[2] else None
        return dx, dw, dbias, None, None, None, None


class _SwiGluExperts(torch.autograd.Function):
    """Both projections. SwiGLU's result, and the gradient of its input, exist only as casts."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        gate_up: Tensor,
        down: Tensor,
        shares: Tensor | None,
        offsets: Tensor,
        positions: Tensor,
        sources: Tensor,
        first: _Options,
        second: _Options,
    ) -> Tensor:
        routing, recipe = Routing(offsets, positions, sources), first.recipe
        casts = _cast_input(x, routing, first)
        halves, for_gate_up = _forward(casts, x, gate_up, None, routing, first, x.dtype)
        casts, _ = cast_swiglu_rows(
            halves,
            offsets,
            shares,
            None,
            recipe.activation,
            recipe.pow2,
            transposed=second.needs_dw,
        )
        for_swiglu = [shares, halves if second.needs_dx else None]
        del halves
        y, for_down = _forward(casts, None, down, None, routing, second, x.dtype)
        ctx.options = first, second
        ctx.save_for_backward(*routing, *for_gate_up, *for_swiglu, *for_down)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        (first, second), saved = ctx.options, take_saved(ctx)
        routing, recipe = Routing(*saved[:3]), first.recipe
        casts = _cast_gradient(dy, routing, second)
        drows, ddown = _backward(casts, saved, routing, second, dy.dtype)
        dx = dgate_up = dshares = None
        if drows is not None:
            halves, shares = saved.pop(), saved.pop()
            casts, dshares = cast_swiglu_rows(
                *(halves, routing.offsets, shares, drows, recipe.gradient, recipe.pow2),
                rowwise=first.needs_dx,
                transposed=first.needs_dw,
            )
            del halves, drows
            dx, dgate_up = _backward(casts, saved, routing, first, dy.dtype)
        return dx, dgate_up, ddown, dshares if ctx.needs_input_grad[3] else None, *[None] * 5


def _stored(
    w: Tensor, recipe: Recipe, from_tokens: bool, needs_dx: bool
) -> tuple[Tensor, _Options]:
    """The weights as they lie in memory, and the options of their projection."""
    is_transposed = not w.is_contiguous() and w.mT.is_contiguous()
    options = _Options(recipe, from_tokens, is_transposed, needs_dx, trains(w))
    return w.mT if is_transposed else w.contiguous(), options


def _project(
    x: Tensor, w: Tensor, bias: Tensor | None, routing: Routing, recipe: Recipe, from_tokens: bool
) -> Tensor:
    w, options = _stored(w, recipe, from_tokens, trains(x))
    y: Tensor = _Project.apply(x, w, bias, *routing, options)  # type: ignore[no-untyped-call]
    return y


def tokens_to_rows(
    x: Tensor, w: Tensor, bias: Tensor | None, routing: Routing, recipe: Recipe
) -> Tensor:
    """Each row is its token times its expert's part of w, which is [E, N, K], plus any bias."""
    return _project(x, w, None if bias is None else bias.to(x.dtype), routing, recipe, True)


def rows_to_tokens(rows: Tensor, w: Tensor, routing: Routing, recipe: Recipe) -> Tensor:
    """Each token is the sum of its rows, each times its expert's part of w."""
    return _project(rows, w, None, routing, recipe, False)


def through_swiglu(
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    shares: Tensor | None,
    routing: Routing,
    recipe: Recipe,
) -> Tensor:
    """`tokens_to_rows`, SwiGLU times each row's share, and `rows_to_tokens`."""
    gate_up, first = _stored(gate_up, recipe, True, trains(x))
    down, second = _stored(down, recipe, False, first.needs_dx or first.needs_dw or trains(shares))
    arguments = x, gate_up, down, shares, *routing, first, second
    y: Tensor = _SwiGluExperts.apply(*arguments)  # type: ignore[no-untyped-call]
    return y
